"""When a row was logged, and how long a window is."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from textgauge.analysis.monitoring import WindowSize, iso_time
from textgauge.rows import column_value
from textgauge.rows.column_names import fold

_NAMES = ("timestamp", "@timestamp", "time", "ts", "createdat", "created", "datetime", "starttime", "asctime", "date")
Window, iso = WindowSize, iso_time
_EARLIEST, _LATEST = 1e8, 1e11


def time_of(record: Mapping[str, Any], column: str | None) -> float | None:
    """In seconds since 1970, from `column` or else the first usual key that holds a time."""
    if column:
        return _seconds(column_value(record, column))
    values = {fold(key): value for key, value in record.items()}
    return next((seconds for name in _NAMES if (seconds := _seconds(values.get(name)))), None)


def _seconds(value: object) -> float | None:
    if not isinstance(value, str | int | float):
        return None
    with suppress(ValueError, OverflowError):
        number = float(value)
        # Seconds, milliseconds, microseconds or nanoseconds: only one of them gives a year since 1973.
        return next((number / 1000**n for n in range(4) if _EARLIEST <= number / 1000**n < _LATEST), None)
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            moment = parse(str(value).strip().removesuffix(" UTC"))
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
            return seconds if _EARLIEST <= seconds < _LATEST else None
    return None
