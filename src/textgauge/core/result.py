"""What scoring gives back: each row's scores and their summary, and the bases that make any result show itself."""

import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NotRequired, Protocol, TypedDict, cast

import numpy as np
from numpy.typing import NDArray

from textgauge.core.errors import InputError, choices, require
from textgauge.core.metric import Floats, Metric, Score
from textgauge.core.rows import Row

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

_INTERNAL = ("rows", "signatures", "statistics", "slices", "keys", "cluster", "clusters", "input_frame", "definitions")
"""The members of `Result` that are for textgauge's own jobs."""
_NOT_PICKLED = ("rows", "signatures", "statistics", "keys", "clusters", "input_frame")


class ScoreSummary(TypedDict):
    """A score over a set of rows, with its 95% interval. Only the whole run's has a signature."""

    value: float | None
    low: float | None
    high: float | None
    unscored: int
    signature: NotRequired[str]


class SliceSummary(TypedDict):
    """The scores of a set of rows. `clusters` counts its independent units, where some hold several rows."""

    rows: int
    scores: dict[str, ScoreSummary]
    clusters: NotRequired[int]
    causes: NotRequired[dict[str, dict[str, int]]]
    """For each metric that gives causes, as `rag` does: how many rows have each."""


class Summary(SliceSummary):
    """What `textgauge score --format json` prints."""

    warnings: list[str]
    version: str
    by: NotRequired[dict[str, dict[str, SliceSummary]]]
    cluster: NotRequired[str]
    missing: NotRequired[list[str]]
    verdict: NotRequired[str | None]
    gates: NotRequired[list[Any]]
    """Each is an `analysis.gates.GateEntry`."""
    samples: NotRequired[dict[str, Any]]
    """With `pass_at`: a `SliceSummary` of the questions, its `by`, and the `fewest` and `most` samples of one."""
    auto: NotRequired[dict[str, str]]
    """The metrics that `"auto"` chose, each with its reason."""
    usage: NotRequired[dict[str, dict[str, int]]]


class Rows(Protocol):
    """The rows that were scored: an input that was read, or a stored run."""

    @property
    def name(self) -> str: ...

    @property
    def columns(self) -> Sequence[str]:
        """The names of the other columns."""

    def __iter__(self) -> Iterator[Row]: ...


class Displayed:
    """A result that prints as the command's tables, and shows as HTML in a notebook. A dataclass needs repr=False.

    Its methods hold the only imports from `core` upwards, made on first use.
    """

    def __repr__(self) -> str:
        from textgauge.render import results

        return results.as_text(self)

    def _repr_html_(self) -> str:
        from textgauge.render import results

        return results.as_html(self)


class Plotted(Displayed):
    """A result that also has charts."""

    def plot(self) -> "Figure":
        """Draw each score's value, change or agreement with its interval. It needs the extra `plot`."""
        from textgauge.render import results

        return cast("Figure", results.plot(self))


@dataclass(kw_only=True, eq=False, repr=False)
class Result(Plotted):
    """Each row's scores, in input order, and their summary. `result["chrf"]` is one score for every row."""

    ids: Sequence[str]
    notes: Sequence[tuple[str, ...]]
    """For each row, what the reader should know of its scores: that it was empty, cut or left unscored."""
    reasons: Mapping[str, Sequence[str | None]]
    """For each metric that puts its reason into words, as `llm` does: each row's, or None."""
    summary: Summary
    """Corpus values, 95% intervals, gates, signatures and warnings."""

    _values: Mapping[str, Floats]
    rows: Rows
    signatures: Mapping[Metric, str]
    statistics: Mapping[Metric, Floats]
    """For each metric, [row, statistic], NaN where the row is unscored."""
    slices: Mapping[str, Sequence[str]]
    """For each column that the summary is sliced by, each row's label."""
    keys: NDArray[np.int64]
    """Hashes of each row's id and of what its candidate answers, from `row_keys`."""
    cluster: str | None
    """The column that gave the clusters, or None where each item is one."""
    clusters: NDArray[np.int64]
    """A number for each row. Rows with the same number are not independent."""
    input_frame: Callable[[], "pandas.DataFrame"] | None = None
    """Gives the table or the data file that was scored."""
    causes: Mapping[str, Sequence[str | None]] = field(init=False)
    """For each metric that says why a row passed or failed, as `rag` does: each row's cause, or None."""

    def __post_init__(self) -> None:
        self.causes = {
            metric.label: [None if math.isnan(i) else metric.causes[int(i)] for i in statistics[:, -1].tolist()]
            for metric, statistics in self.statistics.items()
            if metric.causes
        }

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the scores, such as `bertscore.f1`."""
        return tuple(self._values)

    def __getitem__(self, name: str) -> Floats:
        """One score for every row, NaN where the row is unscored."""
        if name not in self._values:
            raise KeyError(f"There is no score {name!r}. {choices(str(name), self._values)}")
        return self._values[name]

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __len__(self) -> int:
        return len(self.ids)

    def records(self) -> Iterator[dict[str, Any]]:
        """One dict a row, with None where it is unscored: what `--format jsonl` prints."""
        slices, reasons = self._slice_columns(), self._reason_columns()
        for i, row_id in enumerate(self.ids):
            yield {
                "id": row_id,
                **{column: labels[i] for column, labels in slices.items()},
                **{name: None if math.isnan(v[i]) else float(v[i]) for name, v in self._values.items()},
                **{column: texts[i] for column, texts in reasons.items()},
                "notes": list(self.notes[i]),
            }

    def to_pandas(self) -> "pandas.DataFrame":
        """The scores as a table. A table or a data file that was scored keeps its own columns, and its index.

        A column of its own that has the name of one that is added becomes `original.NAME`.
        """
        frame = require("pandas", extra="pandas").DataFrame
        added = {**self._values, **self._reason_columns(), "notes": list(map(list, self.notes))}
        if self.input_frame is None:
            return frame({"id": self.ids, **self._slice_columns(), **added})
        own = self.input_frame()
        return own.rename(columns={name: _free_name(name, own.columns) for name in added}).assign(**added)

    def definitions(self) -> dict[str, tuple[Metric, int, Score]]:
        """For each score's name: its metric, its place among that metric's scores, and its range and direction."""
        return definitions(self.signatures)

    def _reason_columns(self) -> dict[str, Sequence[str | None]]:
        causes = {f"{label}.cause": texts for label, texts in self.causes.items()}
        return causes | {f"{label}.reason": texts for label, texts in self.reasons.items()}

    def _slice_columns(self) -> dict[str, Sequence[str]]:
        taken = {"id", "notes", *self._values, *self._reason_columns()}
        return {f"by.{column}" if column in taken else column: labels for column, labels in self.slices.items()}

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if name not in _INTERNAL]

    def __getstate__(self) -> dict[str, Any]:
        # The rows may lie in a temporary file, and a metric may hold a lambda. Neither can go to another process.
        return {name: value for name, value in vars(self).items() if name not in _NOT_PICKLED}


def _free_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name = f"original.{name}"
    return name


def require_rows(result: Result) -> Result:
    """Return the result if it still has its rows, for a job that goes on from them."""
    if "rows" not in vars(result):
        raise InputError(
            "A result that was pickled or copied has lost its rows. Store it with tg.score(..., out=FOLDER), and "
            "pass that folder."
        )
    return result


def definitions(metrics: Iterable[Metric]) -> dict[str, tuple[Metric, int, Score]]:
    """For each score's name: its metric, its place among that metric's scores, and its range and direction."""
    return {
        name: (metric, place, score)
        for metric in metrics
        for place, (name, score) in enumerate(zip(metric.score_names, metric.scores, strict=True))
    }
