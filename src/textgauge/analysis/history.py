"""The result of `history`: runs in time order, and the runs at which each score moved."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

from textgauge.analysis.comparison import Direction
from textgauge.core.errors import require
from textgauge.core.result import Plotted

if TYPE_CHECKING:
    import pandas


class RunEntry(TypedDict):
    """When and from what a run was made."""

    name: str
    started: str
    finished: str
    commit: str | None
    """The git commit that was checked out when the run began, if there was one."""
    tags: dict[str, str]
    rows: int


class ScoreAtRun(TypedDict):
    """One score of one run with its 95% interval, and its change since an earlier run."""

    run: str
    value: float | None
    low: float | None
    high: float | None
    signature: str
    since: str | None
    """The run that the change is measured from. None for the first run, and after a change of signature."""
    delta: float | None
    delta_low: float | None
    delta_high: float | None
    p: float | None
    change: Direction | None
    """Set only where the score clearly moved at this run."""


class ScoreHistory(TypedDict):
    """One score in each run that has it, and the names of the runs at which it clearly moved."""

    higher_is_better: bool
    signature: str
    """The signature in the newest run."""
    points: list[ScoreAtRun]
    moved_at: list[str]


class HistorySummary(TypedDict):
    """A history as JSON."""

    runs: list[RunEntry]
    scores: dict[str, ScoreHistory]
    confidence: float
    """The confidence with which all of one score's moves are real."""
    warnings: list[str]
    version: str


@dataclass(frozen=True, eq=False, repr=False)
class History(Plotted):
    """Runs in time order, each score with its interval, and the runs at which it really moved."""

    summary: HistorySummary
    """The history as plain data, which the command prints as JSON."""

    def to_pandas(self) -> "pandas.DataFrame":
        """One row for each score and run, with the run's time, commit and tags."""
        runs = {
            run["name"]: {"finished": run["finished"], "commit": run["commit"], "rows": run["rows"]}
            | {f"tag.{key}": value for key, value in run["tags"].items()}
            for run in self.summary["runs"]
        }
        records = [
            {"score": score, **point, **runs[point["run"]]}
            for score, entry in self.summary["scores"].items()
            for point in entry["points"]
        ]
        return require("pandas", extra="pandas").DataFrame(records)
