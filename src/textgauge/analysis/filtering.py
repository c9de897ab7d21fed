"""The results of a policy: its decision on each row, and the totals."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, TypedDict, get_args

from textgauge.core.result import Displayed
from textgauge.core.version import __version__
from textgauge.rows.column_names import make_room

DecisionKind = Literal["accept", "reject", "undecided"]
INPUT_STAGE = "input"
"""The stage of a record that is no row, or that stands for a failed request."""
TRUNCATED_STAGE = "truncated"
"""The stage of an answer that a limit cut off, and that no metric rejected."""


@dataclass(frozen=True, kw_only=True)
class Decision:
    """What became of one row. It is true only if the row may pass."""

    id: str
    decision: DecisionKind
    stage: str
    """The name of the metric that settled it, or of the last that tried."""
    reason: str
    scores: Mapping[str, float | None]
    """A score is None where the row is unscored, or was settled before that metric's turn."""
    notes: tuple[str, ...] = ()
    escalated: bool = False
    """Whether it was sent on to the LLM."""
    unscored: bool = False
    """Whether it is undecided because a metric, or the LLM, could not score it."""
    row: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The input's record."""

    @property
    def accepted(self) -> bool:
        return self.decision == "accept"

    def __bool__(self) -> bool:
        return self.accepted

    def record(self) -> dict[str, Any]:
        """Return the input's columns, the scores and the decision. A column in their way becomes `original.NAME`."""
        found = {"decision": self.decision, "stage": self.stage, "reason": self.reason, "notes": list(self.notes)}
        added: dict[str, Any] = {**self.scores, **found}
        moved = make_room(list(self.row), added)
        return {moved.get(name, name): value for name, value in self.row.items()} | added


class FilterSummary(TypedDict):
    """How many rows a policy decided each way."""

    rows: int
    accept: int
    reject: int
    undecided: int
    stages: dict[str, dict[str, int]]
    """For each stage, how many rows it accepted, rejected and left undecided."""
    escalated: int
    share_escalated: float
    calls_saved: int
    """The rows that metrics settled, each of which an LLM alone would have had to judge."""
    signatures: dict[str, str]
    version: str
    usage: NotRequired[dict[str, dict[str, int]]]
    """The calls and tokens of the policy's LLM, if it has one."""
    warnings: list[str]


class DecisionCounts:
    """The running totals behind a `FilterSummary`."""

    def __init__(self, totals: Mapping[str, int] | None = None) -> None:
        self.totals = Counter(totals or {})
        """The counts are flat, so that a filter can store them with its progress."""

    def add(self, decisions: Sequence[Decision]) -> None:
        for one in decisions:
            self.totals.update(["rows", one.decision, f"{one.decision}:{one.stage}"])
            self.totals["escalated"] += one.escalated
            self.totals["local"] += not one.escalated and one.decision != "undecided"
            self.totals["unscored"] += one.unscored

    @property
    def unreadable(self) -> int:
        return self.totals[f"undecided:{INPUT_STAGE}"]

    def summary(
        self,
        signatures: Mapping[str, str],
        warnings: Iterable[str],
        usage: Mapping[str, Mapping[str, int]] | None = None,
    ) -> FilterSummary:
        """`signatures` and `usage` are by the metric's name."""
        totals = self.totals
        stages: dict[str, dict[str, int]] = {}
        for key, rows in totals.items():
            kind, _, stage = key.partition(":")
            if stage:
                stages.setdefault(stage, dict.fromkeys(get_args(DecisionKind), 0))[kind] = rows
        summary: FilterSummary = {
            "rows": totals["rows"],
            "accept": totals["accept"],
            "reject": totals["reject"],
            "undecided": totals["undecided"],
            "stages": stages,
            "escalated": totals["escalated"],
            "share_escalated": totals["escalated"] / totals["rows"] if totals["rows"] else 0.0,
            "calls_saved": totals["local"],
            "signatures": dict(signatures),
            "version": __version__,
            "warnings": list(warnings),
        }
        if usage:
            summary["usage"] = {label: dict(counts) for label, counts in usage.items()}
        return summary


@dataclass(frozen=True, repr=False)
class FilterResult(Displayed):
    """What `filter` did. The rows themselves are in its two files."""

    summary: FilterSummary
    """What `filter --format json` prints."""
