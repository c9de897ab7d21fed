"""A metric as a reward function for TRL."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from textgauge.analysis.primary_score import named_score
from textgauge.core.errors import InputError, SettingsError, TextgaugeWarning
from textgauge.core.rows import Row
from textgauge.core.runtime import Precision
from textgauge.integrations._fields import with_outputs
from textgauge.jobs.options import ScoringOptions, runtime_of
from textgauge.jobs.score.evaluation import score_rows
from textgauge.metrics.registry import MetricLike, as_metrics
from textgauge.rows import read_data
from textgauge.rows.chat import as_turns, split_chat
from textgauge.rows.column_roles import assign_roles, requested_columns
from textgauge.rows.origin import Origin

# Lists with an item for each completion that are not columns of the dataset.
_TRAINERS_OWN = ("completion_ids", "environments")


class Reward:
    """One score as a reward: `GRPOTrainer(..., reward_funcs=Reward("judge"))`. It holds no model, so it pickles.

    Higher is always better: a score such as WER is negated. A row without a text that the metric needs gets None.
    No other completion gains by being unscored: where 0 is not the lowest reward, it gets less than any that is scored.

    Args:
        metric: A spec, a metric object or a function, as for `tg.score`.
        score: Which of its scores, such as `rouge.2`. By default its only one, its F1 or its ROUGE-L.
        fields: The dataset's column for a field, as in `{"references": "solution"}`, if its name is not a known one.
        keep_reasoning, lang, device, precision, threads: As for `tg.score`.
    """

    def __init__(
        self,
        metric: MetricLike,
        *,
        score: str | None = None,
        fields: Mapping[str, str] | None = None,
        keep_reasoning: bool = False,
        lang: str | None = None,
        device: Any = "auto",
        precision: Precision = "fp32",
        threads: int | None = None,
    ) -> None:
        metrics = as_metrics(metric)
        if len(metrics) != 1:
            raise SettingsError("A Reward has one metric. Make one for each, and weigh them with reward_weights.")
        (self._metric,) = metrics
        self._score = named_score(score or self._metric.label, metrics, "score")
        self._higher_is_better = self._metric.scores[self._metric.score_names.index(self._score)].higher_is_better
        self._lowest: float | None = None
        """The lowest reward in the latest batch that had one. A process may get only a prompt's unscored rows."""
        self._fields, self._keep_reasoning = dict(fields or {}), keep_reasoning
        self._options = ScoringOptions(device=device, precision=precision, threads=threads, lang=lang)
        runtime_of(self._options)  # A mistake should show now, and not at the first step.
        self.__name__ = self._score if self._higher_is_better else f"minus_{self._score}"
        """What TRL logs the reward under."""

    def __call__(
        self, prompts: Sequence[Any] | None = None, completions: Sequence[Any] = (), **columns: Any
    ) -> list[float | None]:
        """A reward for each completion, which is a text or a list of chat messages."""
        if not (count := len(completions)):
            return []
        lists = {
            key: value
            for key, value in columns.items()
            if isinstance(value, list | tuple) and len(value) == count and key not in _TRAINERS_OWN
        }
        # The completions of one prompt share its id, so they are numbered instead.
        numbered, texts = lists | {"[id]": range(1, count + 1)}, list(map(_text, completions))
        table, fields = with_outputs(numbered, prompts or [None] * count, texts, {"id": "[id]", **self._fields})
        data = read_data(table, columns=fields, keep_reasoning=self._keep_reasoning, name="the batch")
        # In a dataset of several tasks, a whole batch may belong to another.
        if not data.fields.issuperset(self._metric.needs):
            self._require_columns(list(table), fields, list(lists))
            return [None] * count
        result = score_rows(data, [self._metric], self._options)
        # Unlike tg.score, it warns without the rows' ids, so that Python shows each warning once and not at every step.
        notes = {note for some in result.notes for note in some}
        for message in result.summary["warnings"]:
            plain = next((note for note in notes if message.startswith(f"{note} (")), message)
            warnings.warn(plain, TextgaugeWarning, stacklevel=2)
        values = result[self._score] if self._higher_is_better else 0 - result[self._score]
        self._lowest = min(filter(math.isfinite, values.tolist()), default=self._lowest)
        return [
            value if math.isfinite(value) else self._unscored(row)
            for value, row in zip(values.tolist(), data, strict=True)
        ]

    def _require_columns(self, names: Sequence[str], fields: Mapping[str, str], given: Sequence[str]) -> None:
        origin = Origin("the batch")
        found = assign_roles(names, requested_columns(fields, origin), origin).paths
        if absent := [field for field in self._metric.needs if field not in found]:
            raise InputError(
                f"{self._metric.label} needs {absent[0]}, and the dataset's columns are: {', '.join(given) or 'none'}. "
                f"Name the one that holds it, as in Reward(..., fields={{{absent[0]!r}: 'solution'}})."
            )

    def _unscored(self, row: Row) -> float | None:
        """An unscored row's reward. TRL adds up None as 0, which is the best that a negated score can be."""
        another_task = any(getattr(row, field) in (None, ()) for field in self._metric.needs)
        if another_task or self._lowest is None or (self._higher_is_better and self._lowest >= 0):
            return None
        return self._lowest - 1


def _text(completion: object) -> object:
    turns = as_turns(completion) if isinstance(completion, list) else None
    return completion if turns is None else split_chat(turns)[1]
