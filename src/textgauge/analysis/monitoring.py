"""The results of a monitor: the news of one pass over the logs, and all that its store holds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypedDict

from textgauge.analysis.row_labels import label
from textgauge.core.errors import SettingsError
from textgauge.core.result import Displayed, Result
from textgauge.core.rows import Row
from textgauge.core.spelling import option
from textgauge.rows import column_value
from textgauge.rows.column_names import field_of

ACCEPTED, UNSCORED, UNREADABLE, DRIFT = "accepted", "unscored", "unreadable", "drift"
FAULTS = (UNSCORED, UNREADABLE)
OWN_SCORES = {
    ACCEPTED: "The share of rows that the policy accepts.",
    UNSCORED: "The share of rows that a metric could not score.",
    UNREADABLE: "The share of the logs' records that could not be read as a row.",
    DRIFT: "How far an output is from the nearest outputs of the baseline: 1 less the mean cosine of their embeddings.",
}
"""What each score means that only a monitor has."""
OWN_COLUMN = "monitor"
"""The column that a monitor adds to each stored row: its `window`, its `time`, and its `log` as FILE:LINE."""
WHOLE = ("", "")
"""The column and the label of the slice that has every row."""

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_LONGEST_LABEL = 200


class WindowSize(NamedTuple):
    """A number of rows, or of seconds. A window's key is the number of such windows before it."""

    size: int
    timed: bool

    @classmethod
    def of(cls, text: str) -> "WindowSize":
        found = re.fullmatch(r"([1-9]\d{0,8})([smhd]?)", text.strip().lower(), re.ASCII)
        if not found or int(found[1]) * _SECONDS.get(found[2], 0) > 366 * _SECONDS["d"]:
            raise SettingsError(
                f"Cannot use {option('window', text)}. Give a number of rows, or a time such as 15m, 1h or 7d."
            )
        return cls(int(found[1]) * _SECONDS.get(found[2], 1), bool(found[2]))

    def __str__(self) -> str:
        unit = next(unit for unit in "dhms" if self.size % _SECONDS[unit] == 0)
        return f"{self.size // _SECONDS[unit]}{unit}" if self.timed else str(self.size)

    def name(self, key: int) -> str:
        """Name a window by its start, or by its number from 1."""
        return iso_time(key * self.size) if self.timed else str(key + 1)


class Series(NamedTuple):
    """One score in one slice, or by default in all rows."""

    score: str
    sliced_by: str = ""
    slice: str = ""

    @classmethod
    def of_alert(cls, alert: Mapping[str, Any]) -> "Series":
        return cls(alert["score"], alert["sliced_by"] or "", alert["slice"] or "")

    def __str__(self) -> str:
        return f"{self.score} for {self.sliced_by}={self.slice}" if self.sliced_by else self.score


class Point(NamedTuple):
    """The mean of a series in one window."""

    key: int
    rows: int
    value: float
    margin: float
    """Half the width of a 95% interval, or NaN for one row."""


class AlertRow(TypedDict):
    """One of the worst rows that an alert names."""

    id: str
    log: str
    """Where it was logged, as FILE:LINE."""
    row: int
    """Its number in the store, from 1."""
    value: float


class Alert(TypedDict):
    """A score's change for the worse, as the JSON summary and the webhook give it."""

    message: str
    id: int
    score: str
    sliced_by: str | None
    slice: str | None
    first_window: str
    window: str
    start: str | None
    end: str | None
    rows: int
    baseline: float
    value: float
    delta: float
    low: float
    high: float
    p: float
    max_drop: float
    worst: list[AlertRow]


class PastAlert(Alert):
    """An alert, with what has become of it."""

    key: int
    """The key of the window that raised it."""
    ended: int | None
    """The key of the window in which it ended."""
    lapsed: bool
    """Whether it ended for lack of scored rows, and not because the score recovered."""


class NewestScore(TypedDict):
    """A score's mean in the newest window, beside the baseline's."""

    baseline: float
    window: str | None
    value: float | None
    rows: int
    max_drop: float


class MonitorSummary(TypedDict):
    """The news of one pass. Its counts are since the last summary, except `total_rows`."""

    alerting: bool
    rows: int
    total_rows: int
    windows: int
    unreadable: int
    unscored: int
    late: int
    untimed: int
    scores: dict[str, NewestScore]
    alerts: list[Alert]
    open_alerts: list[Alert]
    inconclusive: list[str]
    warnings: list[str]
    version: str


@dataclass(frozen=True, repr=False)
class MonitorResult(Displayed):
    """What one pass over the logs found."""

    summary: MonitorSummary
    """What `monitor --format json` prints."""

    @property
    def alerting(self) -> bool:
        """Whether there is a new alert, or new rows have left an earlier one open. The command then exits with 1."""
        return self.summary["alerting"]

    @property
    def alerts(self) -> list[Alert]:
        """The alerts that no earlier pass has given."""
        return self.summary["alerts"]

    @property
    def inconclusive(self) -> list[str]:
        """The reasons, if any, why the lack of an alert does not show that all is well."""
        return self.summary["inconclusive"]


@dataclass(frozen=True, kw_only=True)
class MonitorHistory:
    """All that a store holds, for a report or an export."""

    rows: Result
    manifest: Mapping[str, Any]
    window: WindowSize
    closed: int
    """The key of the last window that is complete."""
    times: Mapping[int, tuple[float | None, float | None]]
    """For each window's key, the times of its earliest and latest row."""
    points: Mapping[Series, Sequence[Point]]
    baselines: Mapping[Series, float]
    newest: Mapping[str, NewestScore]
    alerts: Sequence[PastAlert]
    inconclusive: Sequence[str]
    """Why the lack of an open alert is not good news."""


def iso_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def slice_of(row: Row, column: str) -> str:
    """Return the label of the row's slice by that column, or by the field of that name."""
    value = column_value(row.columns, column)
    return label(getattr(row, field) if value is None and (field := field_of(column)) else value)[:_LONGEST_LABEL]
