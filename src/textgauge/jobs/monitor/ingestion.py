"""From a batch of log lines to stored rows, each with its time and its window, in one transaction."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import numpy as np

from textgauge.analysis.monitoring import FAULTS, OWN_COLUMN, UNREADABLE, UNSCORED, WindowSize, iso_time
from textgauge.core.decoding import decode_blocks
from textgauge.core.errors import SettingsError
from textgauge.core.rows import Row
from textgauge.jobs.monitor import windows
from textgauge.jobs.monitor.log_reader import LineBatch
from textgauge.jobs.monitor.scoring import WatchedMetrics
from textgauge.rows import column_value, limits
from textgauge.rows.column_names import fold, make_room
from textgauge.rows.stream_records import Entry, EntryReader
from textgauge.storage.monitor import MonitorStore

_TIME_KEYS = (
    "timestamp",
    "@timestamp",
    "time",
    "ts",
    "createdat",
    "created",
    "datetime",
    "starttime",
    "asctime",
    "date",
)
_EARLIEST, _LATEST = 1e8, 1e11
_LONGEST_QUOTE = 500


def require_line_encoding(encoding: str | None) -> None:
    """Logs are cut into lines before they are decoded, so a line break must be the one byte that it is in ASCII."""
    if "".join(decode_blocks([b"{}\n"], "the log", encoding, "replace")) != "{}\n":
        raise SettingsError(
            f"A monitor cannot follow logs in {encoding}. Have them written in UTF-8, or in an encoding that agrees "
            "with ASCII, such as cp1252 or gbk."
        )


def read_entries(batch: LineBatch, reader: EntryReader, encoding: str | None) -> list[tuple[str, Entry]]:
    """Each entry's place in the logs, as FILE:LINE, and the entry."""
    found = []
    for line in batch.lines:
        # The reader refuses any text over its limit.
        content = b"?" * (limits.MAX_ROW_CHARACTERS + 1) if line.content is None else line.content
        entries = reader.of_line(_decoded(content, encoding), line.number)
        found += [(f"{reader.origin.name}:{line.number}", entry) for entry in entries]
    return found


def store_batch(
    store: MonitorStore,
    batch: LineBatch,
    found: Sequence[tuple[str, Entry]],
    scoring: WatchedMetrics,
    time_column: str | None,
) -> None:
    """Score the entries that `read_entries` found, and store them as their lines are marked as read."""
    if not found:
        with store.transaction():
            return batch.commit(store)
    logs, entries = zip(*found, strict=True)
    rows = [entry.row or Row(id=str(entry.number), candidate="", columns=entry.record) for entry in entries]
    chunk, values = scoring.score(entries, rows)
    window, first = WindowSize.of(store.manifest["window"]), store.get("rows", 0) + 1
    names = [alert_row(row, logs[i], first + i) for i, row in enumerate(rows)]
    causes = {
        UNREADABLE: [entry.problem for entry in entries if not entry.row],
        UNSCORED: [note for some in chunk.outcomes.values() for o in some if not o.statistics for note in o.notes],
    }
    with store.transaction():
        batch.commit(store)
        placed = windows.place(store, [e.row for e in entries], [time_of(e.record, time_column) for e in entries])
        windows.add_rows(store, placed, values, rows, names)
        stamped = [
            _with_own_column(row, {"window": window.name(one.key), "time": one.time and iso_time(one.time), "log": log})
            for row, one, log in zip(rows, placed, logs, strict=True)
        ]
        store.append(replace(chunk, rows=stamped), values)
        store.put("updated", iso_time(time.time()))
        for fault in FAULTS:
            store.add(fault, int(np.nansum(values[fault])))
            if causes[fault]:
                store.put(f"{fault}_cause", causes[fault][-1][:_LONGEST_QUOTE])


def alert_row(row: Row, log: str, number: int) -> dict[str, Any]:
    """What an alert says of a row."""
    return {"id": row.id[:_LONGEST_QUOTE], "log": log, "row": number}


def _decoded(content: bytes, encoding: str | None) -> str:
    if encoding is None:
        return content.decode(errors="surrogateescape")
    return "".join(decode_blocks([content], "the log", encoding, "surrogateescape"))


def _with_own_column(row: Row, where: Mapping[str, Any]) -> Row:
    moved = make_room(list(row.columns), [OWN_COLUMN])
    return replace(row, columns={moved.get(name, name): v for name, v in row.columns.items()} | {OWN_COLUMN: where})


def time_of(record: Mapping[str, Any], column: str | None) -> float | None:
    """In seconds since 1970, from `column` or else the first usual key that holds a time."""
    if column:
        return _seconds(column_value(record, column))
    values = {fold(key): value for key, value in record.items()}
    return next((seconds for name in _TIME_KEYS if (seconds := _seconds(values.get(name)))), None)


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
