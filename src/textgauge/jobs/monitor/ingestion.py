"""From a batch of log lines to stored rows, each with its time and its window, in one transaction."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import numpy as np

from textgauge.analysis.monitoring import FAULTS, OWN_COLUMN, UNREADABLE, UNSCORED, WindowSize, iso_time
from textgauge.core.decoding import decode_blocks
from textgauge.core.errors import InputError, SettingsError
from textgauge.core.rows import Row
from textgauge.jobs.monitor import windows
from textgauge.jobs.monitor.baseline import ROWS_TO_PLAN_BY
from textgauge.jobs.monitor.log_reader import LineBatch, LogFile, new_lines
from textgauge.jobs.monitor.retention import StoredTraces
from textgauge.jobs.monitor.scoring import WatchedMetrics
from textgauge.jobs.monitor.windows import LONGEST_QUOTE, LoggedRow
from textgauge.rows import column_value, limits
from textgauge.rows.column_names import fold, make_room
from textgauge.rows.origin import Origin
from textgauge.rows.stream_records import EntryReader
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


@dataclass(frozen=True)
class LogParser:
    """Turns lines into rows, by the user's options for reading."""

    fields: Mapping[str, str]
    time_column: str | None
    encoding: str | None
    keep_reasoning: bool

    def __post_init__(self) -> None:
        # Logs are cut into lines before they are decoded, so a line break must be the one byte that it is in ASCII.
        if "".join(decode_blocks([b"{}\n"], "the log", self.encoding, "replace")) != "{}\n":
            raise SettingsError(
                f"A monitor cannot follow logs in {self.encoding}. Have them written in UTF-8, or in an encoding that "
                "agrees with ASCII, such as cp1252 or gbk."
            )

    def parse(
        self, store: MonitorStore, batch: LineBatch, traces: StoredTraces, warn: Callable[[str, str], None]
    ) -> list[LoggedRow]:
        """Read the batch as the store's next rows. What its spans retrieved is added to `traces`."""
        origin = Origin(str(batch.path).encode(errors="backslashreplace").decode(), keep_reasoning=self.keep_reasoning)
        origin.traces = traces
        reader = EntryReader(origin, self.fields, store.get("rows", 0) + 1)
        # Once records have had an output, the `answer` of one that has none is not its candidate.
        reader.candidate_column = known = store.get("candidate_column")
        rows = [
            LoggedRow(entry, f"{origin.name}:{line.number}", time_of(entry.record, self.time_column))
            for line in batch.lines
            for entry in reader.of_line(self._decoded(line.content), line.number)
        ]
        if reader.candidate_column != known:
            store.put("candidate_column", reader.candidate_column)
        for cause, message in origin.warnings.items():
            warn(message, cause)
        return rows

    def _decoded(self, content: bytes | None) -> str:
        if content is None:
            # It was too long to hold, and the reader refuses any text over its limit.
            return "?" * (limits.MAX_ROW_CHARACTERS + 1)
        if self.encoding is None:
            return content.decode(errors="surrogateescape")
        return "".join(decode_blocks([content], "the log", self.encoding, "surrogateescape"))


def first_rows(
    store: MonitorStore, files: Sequence[LogFile], parser: LogParser, warn: Callable[..., None], *, may_wait: bool
) -> list[Row]:
    """Read the rows by which a new store chooses its metrics. Their lines are not marked as read."""
    rows: list[Row] = []
    traces, first_problem, problems = StoredTraces(store), "", 0
    for batch in new_lines(store, files, limits.MAX_ROW_CHARACTERS, warn):
        for logged in parser.parse(store, batch, traces, warn):
            if logged.entry.problem:
                first_problem, problems = first_problem or logged.entry.problem, problems + 1
            else:
                rows.append(logged.row)
        if len(rows) >= ROWS_TO_PLAN_BY:
            break
    if problems and not rows:
        # A service that has just started may have logged only that.
        if not may_wait or problems >= ROWS_TO_PLAN_BY:
            raise InputError(f"The logs have no row that can be scored. {first_problem}")
        warn(f"The logs have no row that can be scored yet. {first_problem}")
    return rows


def store_batch(
    store: MonitorStore, batch: LineBatch, parser: LogParser, scoring: WatchedMetrics, warn: Callable[[str, str], None]
) -> None:
    """Score the batch's rows, and store them in the transaction that marks their lines as read."""
    traces = StoredTraces(store)
    rows = parser.parse(store, batch, traces, warn)
    scored = scoring.score(rows) if rows else None
    with store.transaction():
        batch.commit(store)
        traces.commit()
        if scored is None:
            return
        chunk, values = scored
        windows.add_rows(store, rows, values)
        window = windows.size_of(store)
        store.append(replace(chunk, rows=[_with_own_column(logged, window) for logged in rows]), values)
        store.put("updated", iso_time(time.time()))
        unscored = [outcome for some in chunk.outcomes.values() for outcome in some if not outcome.statistics]
        causes = {
            UNREADABLE: [logged.entry.problem for logged in rows if not logged.entry.row],
            UNSCORED: [note for outcome in unscored for note in outcome.notes],
        }
        for fault in FAULTS:
            store.add(fault, int(np.nansum(values[fault])))
            if causes[fault]:
                store.put(f"{fault}_cause", causes[fault][-1][:LONGEST_QUOTE])


def _with_own_column(logged: LoggedRow, window: WindowSize) -> Row:
    row = logged.row
    when = iso_time(logged.time) if logged.time else None
    where = {"window": window.name(logged.key), "time": when, "log": logged.log}
    moved = make_room(list(row.columns), [OWN_COLUMN])
    return replace(row, columns={moved.get(name, name): v for name, v in row.columns.items()} | {OWN_COLUMN: where})


def time_of(record: Mapping[str, Any], column: str | None) -> float | None:
    """Read a time as seconds since 1970, from `column` or else from the first usual key that holds one."""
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
