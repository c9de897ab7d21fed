"""A result with all that stands behind it, for the workflows that go on from one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from textgauge.core.metric import Floats, Metric, Score
from textgauge.core.result import Result
from textgauge.core.rows import Row

_PRIVATE = ("rows", "signatures", "statistics", "slices", "keys", "cluster", "clusters", "definitions")


class Rows(Protocol):
    """The rows that were scored: an input that was read, or a stored run."""

    @property
    def name(self) -> str: ...

    @property
    def columns(self) -> Sequence[str]:
        """The names of the other columns."""

    def __iter__(self) -> Iterator[Row]: ...


class Scored(Result):
    """What `evaluate` and `load_run` give. Only the members of `Result` are public."""

    def __init__(
        self,
        *,
        rows: Rows,
        signatures: Mapping[Metric, str],
        statistics: Mapping[Metric, Floats],
        slices: Mapping[str, Sequence[str]],
        keys: NDArray[np.int64],
        cluster: str | None,
        clusters: NDArray[np.int64],
        **result: Any,
    ) -> None:
        super().__init__(slices=slices, **result)
        self.slices = slices
        """For each column that the summary is sliced by, each row's label."""
        self.rows = rows
        self.signatures = signatures
        self.statistics = statistics
        """For each metric, [row, statistic], NaN where the row is unscored."""
        self.keys = keys
        """Hashes of each row's id and of what its candidate answers, from `row_keys`."""
        self.cluster = cluster
        """The column that gave the clusters, or None where each item is one."""
        self.clusters = clusters
        """A number for each row. Rows with the same number are not independent."""

    def definitions(self) -> dict[str, tuple[Metric, int, Score]]:
        """For each score's name: its metric, its place among that metric's scores, and its range and direction."""
        return definitions(self.signatures)

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if name not in _PRIVATE]

    def __reduce__(self) -> tuple[Any, ...]:
        # The rows may lie in a temporary file, which another process cannot have.
        plain = {key: value for key, value in vars(self).items() if key not in _PRIVATE}
        return object.__new__, (Result,), plain


def definitions(metrics: Iterable[Metric]) -> dict[str, tuple[Metric, int, Score]]:
    return {
        name: (metric, place, score)
        for metric in metrics
        for place, (name, score) in enumerate(zip(metric.score_names, metric.scores, strict=True))
    }
