"""The result of `compare`: its summary, and the paired rows behind it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NotRequired, TypedDict

import numpy as np

from textgauge.analysis.clusters import item_clusters
from textgauge.analysis.gates import GateEntry, GateVerdict
from textgauge.analysis.row_labels import fields
from textgauge.core.errors import require
from textgauge.core.metric import Floats, Metric
from textgauge.core.result import Plotted, Result, Rows
from textgauge.stats.interval import Integers, Mask

if TYPE_CHECKING:
    import pandas

Direction = Literal["better", "worse"]

_FRAME_COLUMNS = ("system", "score", "base", "new", "delta", "low", "high", "p", "change")


class RowCounts(TypedDict):
    """A number of rows on each side."""

    base: int
    new: int


class Difference(TypedDict):
    """A score on both sides, and new minus base with its interval. None stands for what the rows cannot tell."""

    delta: float | None
    low: float | None
    high: float | None
    p: float | None
    base: float | None
    new: float | None
    rows: RowCounts
    clusters: int | None
    change: Direction | None


class SliceDifference(Difference):
    """The difference over the rows that have one value of a column."""

    column: str
    value: str


class ComparedRow(TypedDict):
    """One row's scores and texts. In an unpaired comparison it has no base."""

    base: float | None
    new: float | None
    delta: float | None
    id: str
    question: str | None
    references: list[str]
    source: str | None
    base_candidate: str | None
    new_candidate: str | None


class FlippedRow(ComparedRow):
    """A row that went from pass to fail."""

    reason: str | None
    """Why it fails now, where the metric tells."""


class Flips(TypedDict):
    """How many rows went from pass to fail and from fail to pass, and the first hundred that now fail."""

    to_fail: int
    to_pass: int
    rows: list[FlippedRow]


class ScoreDifference(Difference):
    """How one score of one system differs from the base's."""

    system: str
    score: str
    higher_is_better: bool
    signature: str
    quantiles: dict[str, dict[str, float] | None]
    """The quantiles of the rows' scores, for `base` and `new`."""
    shift: dict[str, int] | None
    """How many pairs are `better`, the `same` and `worse`. For a score with a verdict, these count verdicts."""
    slices: list[SliceDifference]
    worst: list[ComparedRow]
    unscored: RowCounts
    flips: NotRequired[Flips]
    """Only a score that `max_flips` gates has this."""


class RankEntry(TypedDict):
    """A system's place by one score, and the range of places that the rows leave open."""

    score: str
    system: str
    value: float | None
    rows: int
    rank: int
    best_rank: int
    worst_rank: int
    better_than: list[str]


class PreferenceRate(TypedDict):
    """The share of pairs that a system won, where a tie counts half."""

    rate: float | None
    low: float | None
    high: float | None
    p: float | None
    change: Direction | None


class PreferenceEntry(PreferenceRate):
    """How often an LLM preferred a system's candidates to the base's."""

    system: str
    wins: int
    ties: int
    losses: int
    inconsistent: int
    unscored: int
    signature: str
    worst: list[dict[str, str | None]]


class UnmatchedRows(TypedDict):
    """How many rows the other side lacks, and the first hundred of their ids."""

    rows: int
    ids: list[str]


class SystemRows(TypedDict):
    """How one system's rows were matched with the base's."""

    rows: RowCounts
    pairs: int | None
    only_in_base: UnmatchedRows
    only_in_new: UnmatchedRows


class ComparisonSummary(TypedDict):
    """What `compare` prints as JSON."""

    verdict: GateVerdict | None
    gates: list[GateEntry]
    base: str
    paired: bool
    cluster: str | None
    confidence: float
    systems: dict[str, SystemRows]
    comparisons: list[ScoreDifference]
    causes: NotRequired[dict[str, dict[str, dict[str, int]]]]
    """For each metric that gives causes, and each system from the base on: how many of its rows have each."""
    ranking: NotRequired[list[RankEntry]]
    preferences: NotRequired[list[PreferenceEntry]]
    usage: NotRequired[dict[str, dict[str, int]]]
    warnings: list[str]
    version: str


@dataclass(kw_only=True, eq=False)
class Side:
    """One system's rows in a comparison. Each sequence has an item for each of them."""

    name: str
    input: str
    """The name of the input that holds the system."""
    rows: Rows
    """All the rows of that input."""
    places: Integers
    """The positions of this system's rows in the input."""
    ids: Sequence[str]
    keys: Integers
    """The hashes that `row_keys` gives."""
    slices: Mapping[str, Sequence[str]]
    """Each row's label, for each column to slice by that the input has."""
    clusters: Integers | None
    """Each row's cluster by the column that the user named, if the input has it."""
    result: Result = field(init=False, repr=False)
    """The input's scores. They are set late, since sides are paired and checked before anything is scored."""

    @cached_property
    def items(self) -> Integers:
        """The default clusters: rows that answer the same task share a number."""
        return item_clusters(self.keys)

    @cached_property
    def candidates(self) -> Integers:
        """A hash of each candidate, before any reasoning was removed."""
        texts = (original[0] if original else text for text, original in fields(self.rows, ["candidate", "original"]))
        return np.fromiter(map(hash, texts), np.int64)[self.places]

    def values(self, score: str) -> Floats:
        """Each row's value of a score, NaN where it is unscored."""
        return self.result[score][self.places]

    def own(self, metric: Metric) -> Metric:
        """The result's metric of the same label, whose settings may have been filled in from the rows."""
        return next(own for own in self.result.signatures if own.label == metric.label)

    def statistics(self, metric: Metric, rows: Integers | slice = slice(None)) -> Floats:
        """[row, statistic] for the rows at those positions in the side, or for all."""
        return self.result.statistics[self.own(metric)][self.places[rows]]


@dataclass(frozen=True)
class SideRows:
    """The rows of one side that are being compared."""

    side: Side
    rows: Integers
    """Their positions in the side."""
    clusters: Integers
    """The cluster of each. Rows of different clusters are taken to be independent."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def places(self) -> Integers:
        """Their positions in the side's input."""
        return self.side.places[self.rows]

    @cached_property
    def left_out(self) -> list[str]:
        """The ids of the side's other rows."""
        others = np.flatnonzero(np.bincount(self.rows, minlength=len(self.side.ids)) == 0)
        return [self.side.ids[i] for i in others.tolist()]

    def values(self, score: str) -> Floats:
        return self.side.result[score][self.places]

    def statistics(self, metric: Metric) -> Floats:
        return self.side.statistics(metric, self.rows)

    def only(self, kept: Integers | Mask) -> "SideRows":
        return SideRows(self.side, self.rows[kept], self.clusters[kept])


@dataclass(frozen=True, kw_only=True)
class Pairing:
    """The rows of the base and of one other system to compare."""

    before: SideRows
    after: SideRows
    paired: bool
    """Whether the rows at the same index of `before` and `after` have the same id."""
    clustered: bool
    slices: Mapping[tuple[str, str], tuple[Integers, Integers]] = field(default_factory=dict)
    """For each column and label, the slice's indexes into `before` and into `after`."""
    warnings: Sequence[str] = ()

    @property
    def base(self) -> Side:
        return self.before.side

    @property
    def new(self) -> Side:
        return self.after.side

    def only(self, before: Integers | Mask, after: Integers | Mask) -> "Pairing":
        """The pairing of some of the rows of each side, without slices."""
        return replace(self, before=self.before.only(before), after=self.after.only(after), slices={})

    def where(self, test: Callable[[SideRows], Mask]) -> "Pairing":
        """The pairing of the rows that pass a test. A pair is kept only if both its rows do."""
        before, after = test(self.before), test(self.after)
        return self.only(before & after, before & after) if self.paired else self.only(before, after)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Plotted):
    """How each system's scores differ from the base's, and what the gates decide."""

    summary: ComparisonSummary
    _pairings: Sequence[Pairing] = ()
    """Each system's rows beside the base's, with their scores. It is empty in a copy, which has only the summary."""

    @property
    def verdict(self) -> GateVerdict | None:
        """`pass`, `fail` or `inconclusive`. With no gate nothing was checked, and it is None."""
        return self.summary["verdict"]

    def to_pandas(self) -> "pandas.DataFrame":
        """One row for each system and score."""
        return require("pandas", extra="pandas").DataFrame(self.summary["comparisons"], columns=_FRAME_COLUMNS)

    def __reduce__(self) -> tuple[Any, ...]:
        # The rows may lie in a temporary file, which another process cannot read.
        return Comparison, (self.summary,)
