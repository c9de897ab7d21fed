"""The tables that a monitor's store adds to an export."""

import math
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime
from typing import Any

import pyarrow as pa

from textgauge.analysis.monitoring import OWN_COLUMN, MonitorHistory
from textgauge.analysis.row_labels import fields
from textgauge.jobs.export.user_columns import utc

_KEY, _TEXT, _NUMBER, _TIME = pa.int64(), pa.string(), pa.float64(), pa.timestamp("us")
_PLACE = [("sliced_by", _TEXT), ("slice", _TEXT), ("window", _TEXT), ("first_utc", _TIME), ("last_utc", _TIME)]
_FIGURES = [("low", _NUMBER), ("high", _NUMBER), ("baseline", _NUMBER), ("row_count", _KEY)]
WINDOWS = [*_PLACE, ("value", _NUMBER), *_FIGURES, ("closed", pa.bool_())]
ALERTS = [("alert", _KEY), *_PLACE, ("first_window", _TEXT), ("ended_in", _TEXT), ("delta", _NUMBER), *_FIGURES]
ALERTS += [("p", _NUMBER), ("max_drop", _NUMBER), ("worst_ids", _TEXT), ("message", _TEXT)]

Dated = tuple[str, date | None, list[Any]]
"""A row of a table, preceded by its score and its day, from which its keys are made."""


def row_days(history: MonitorHistory) -> Iterator[date | None]:
    for (columns,) in fields(history.rows.rows, ["columns"]):
        yield (logged := columns[OWN_COLUMN]["time"]) and date.fromisoformat(logged[:10])


def window_rows(history: MonitorHistory) -> Iterator[Dated]:
    for series, points in history.points.items():
        for key, rows, value, margin in points:
            first, last = (at and datetime.fromtimestamp(at, UTC).replace(tzinfo=None) for at in history.times[key])
            place = [series.sliced_by or None, series.slice or None, history.window.name(key), first, last]
            ends = [None, None] if math.isnan(margin) else [value - margin, value + margin]
            figures = [value, *ends, history.baselines[series], rows, key <= history.closed]
            yield series.score, last.date() if last else None, [*place, *figures]


def alert_rows(history: MonitorHistory) -> Iterator[Dated]:
    for alert in history.alerts:
        first, last = (utc(time) if time else None for time in (alert["start"], alert["end"]))
        ended = None if alert["ended"] is None else history.window.name(alert["ended"])
        place = [*_of(alert, "id sliced_by slice window"), first, last, alert["first_window"], ended]
        figures = _of(alert, "delta low high baseline rows p max_drop")
        worst = ", ".join(row["id"] for row in alert["worst"])
        yield alert["score"], last.date() if last else None, [*place, *figures, worst, alert["message"]]


def _of(alert: Mapping[str, Any], keys: str) -> list[Any]:
    return [alert[key] for key in keys.split()]
