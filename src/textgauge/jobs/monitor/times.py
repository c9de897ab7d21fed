"""When a row was logged, and how long a window is."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from textgauge.core.errors import SettingsError
from textgauge.rows import column_value
from textgauge.rows.column_names import fold

_NAMES = ("timestamp", "@timestamp", "time", "ts", "createdat", "created", "datetime", "starttime", "asctime", "date")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_EARLIEST, _LATEST = 1e8, 1e11


class Window(NamedTuple):
    """A number of rows, or of seconds."""

    size: int
    timed: bool

    @classmethod
    def of(cls, text: str) -> "Window":
        found = re.fullmatch(r"([1-9]\d{0,8})([smhd]?)", text.strip().lower(), re.ASCII)
        if not found or int(found[1]) * _SECONDS.get(found[2], 0) > 366 * _SECONDS["d"]:
            raise SettingsError(f"Cannot use --window {text}. Give a number of rows, or a time such as 15m, 1h or 7d.")
        return cls(int(found[1]) * _SECONDS.get(found[2], 1), bool(found[2]))

    def __str__(self) -> str:
        unit = next(unit for unit in "dhms" if self.size % _SECONDS[unit] == 0)
        return f"{self.size // _SECONDS[unit]}{unit}" if self.timed else str(self.size)

    def name(self, key: int) -> str:
        """Its start, or its number from 1."""
        return iso(key * self.size) if self.timed else str(key + 1)


def iso(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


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
