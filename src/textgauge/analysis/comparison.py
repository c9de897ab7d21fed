"""The result of `compare`: its summary, and the paired rows behind it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NotRequired, TypedDict

import numpy as np

from textgauge.analysis.clusters import item_clusters
from textgauge.analysis.gates import GateEntry, GateVerdict
from textgauge.analysis.row_labels import fields
from textgauge.core.display import Plotted
from textgauge.core.extras import require
from textgauge.core.result import Result, Rows
from textgauge.stats.interval import Integers

if TYPE_CHECKING:
    import pandas

Direction = Literal["better", "worse"]

CONTEXT = ("references", "question", "source")
"""The fields that say which task a candidate answers, from the most telling to the least."""
_FRAME_COLUMNS = ("system", "score", "base", "new", "delta", "low", "high", "p", "change")


class RowCounts(TypedDict):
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
    """Of the rows' scores, for `base` and `new`."""
    shift: dict[str, int] | None
    """How many pairs are `better`, the `same` and `worse`. For a score with a verdict, these count verdicts."""
    slices: list[SliceDifference]
    worst: list[ComparedRow]
    unscored: RowCounts
    flips: NotRequired[Flips]
    """Only for a score that `max_flips` gates."""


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
    rows: int
    ids: list[str]


class SystemRows(TypedDict):
    rows: RowCounts
    pairs: int | None
    only_in_base: UnmatchedRows
    only_in_new: UnmatchedRows


class ComparisonSummary(TypedDict):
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


@dataclass(frozen=True, kw_only=True)
class Side:
    """One system's rows. Each sequence has an item for each of them."""

    name: str
    input: str
    """The name of the input that holds the system."""
    rows: Rows
    """All the rows of that input."""
    places: Integers
    """The positions of this system's rows in the input."""
    ids: Sequence[str]
    keys: Integers
    """From `row_keys`."""
    slices: Mapping[str, Sequence[str]]
    """Each row's label, for each column to slice by that the input has."""
    clusters: Integers | None
    """By the column that the user named, if the input has it."""

    @property
    def context(self) -> Integers:
        """[row, field]: a hash of each field of `CONTEXT`, or 0 where the row has none."""
        return self.keys[:, 1 : 1 + len(CONTEXT)]

    @cached_property
    def items(self) -> Integers:
        """The default clusters: rows that answer the same task share a number."""
        return item_clusters(self.keys)

    @cached_property
    def candidates(self) -> Integers:
        """A hash of each candidate, before any reasoning was removed."""
        texts = (original[0] if original else text for text, original in fields(self.rows, ["candidate", "original"]))
        return np.fromiter(map(hash, texts), np.int64)[self.places]


@dataclass(frozen=True, kw_only=True)
class Pairing:
    """The rows of the base and of one other system to compare. Each pair of arrays is the base's, then the other's."""

    base: Side
    new: Side
    paired: bool
    rows: tuple[Integers, Integers]
    """Positions in each side. If `paired`, the rows at the same index have the same id."""
    units: tuple[Integers, Integers]
    """The cluster of each of `rows`. Rows of different clusters are taken to be independent."""
    clustered: bool
    slices: Mapping[str, Mapping[str, tuple[Integers, Integers]]]
    """Indexes into `rows`, by column and label."""
    left_out: tuple[Sequence[str], Sequence[str]] = ((), ())
    """The ids that only one side has."""
    warnings: Sequence[str] = ()

    def same_texts(self, pairs: Integers) -> bool:
        """Whether these pairs have the same candidates on both sides."""
        return np.array_equal(self.base.candidates[self.rows[0][pairs]], self.new.candidates[self.rows[1][pairs]])


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Plotted):
    """How each system's scores differ from the base's, and what the gates decide."""

    summary: ComparisonSummary
    """What `compare --format json` prints."""
    _results: Mapping[str, Result] = field(default_factory=dict)
    """Each input's scores, by its name. Like `_pairings`, it is empty in a copy, which has only the summary."""
    _pairings: Sequence[Pairing] = ()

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
