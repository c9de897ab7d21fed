"""The public base of metrics. Other packages rely on it, so that the protocol beneath it can still change."""

import math
import re
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

from textgauge.core.errors import SettingsError
from textgauge.core.metric import Metric, Outcome, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.metrics.rowwise_scorer import RowScorer


@dataclass(frozen=True, kw_only=True)
class RowMetric(Metric):
    """A metric that measures each row apart from the others.

    A subclass is a frozen dataclass whose fields are made by `setting`. It sets `kind` and writes `measure`. It may
    also set `needs`, `scores`, `revision`, `cacheable` and `parallel`, and pool its rows with `width` and `aggregate`.
    """

    parallel: ClassVar[bool] = False
    """Whether worker processes may share the rows. A row may then be measured twice."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", getattr(self, "kind", "")):
            raise SettingsError(f'{type(self).__name__} needs a name in lower case, as in kind = "my_metric".')
        super().__post_init__()

    @abstractmethod
    def measure(self, row: Row) -> Outcome:
        """The statistics of a row that has all that the metric `needs`."""

    def reads(self, row: Row) -> object:
        # Nothing tells which fields `measure` looks at.
        return row.candidate, row.references, row.question, row.source, row.columns

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        return RowScorer(self, self._checked, runtime if self.parallel else None)

    def _checked(self, row: Row) -> Outcome:
        try:
            outcome = self.measure(row)
        except Exception as error:
            error.add_note(f"The metric {self.label} raised this on the row with id {row.id}.")
            raise
        try:
            statistics = None if outcome.statistics is None else tuple(map(float, outcome.statistics))
            if isinstance(outcome.notes, str) or (statistics is not None and len(statistics) != self.width):
                raise ValueError(outcome)
        except (AttributeError, TypeError, ValueError):
            raise SettingsError(
                f"{type(self).__name__}.measure returned {outcome!r:.100} for the row with id {row.id}. Return an "
                f"Outcome of {self.width} number(s) in a tuple, or of None, and any notes in another tuple."
            ) from None
        if statistics and not all(map(math.isfinite, statistics)):
            return Outcome(None, (*outcome.notes, "unscored: the metric gave no finite number"))
        return replace(outcome, statistics=statistics, notes=tuple(outcome.notes))
