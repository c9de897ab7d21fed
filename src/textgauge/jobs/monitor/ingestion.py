"""From a batch of lines to stored rows, in one transaction."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from textgauge.analysis.monitoring import OWN_COLUMN
from textgauge.core.rows import Row
from textgauge.jobs.monitor import windows
from textgauge.jobs.monitor.log_reader import Batch
from textgauge.jobs.monitor.scoring import FAULTS, UNREADABLE, UNSCORED, Scoring
from textgauge.jobs.monitor.times import Window, iso, time_of
from textgauge.rows import limits
from textgauge.rows.column_names import make_room
from textgauge.rows.stream_records import Entry, EntryReader
from textgauge.storage.monitor import MonitorStore

_LONGEST_QUOTE = 500


def read(batch: Batch, reader: EntryReader) -> list[tuple[str, Entry]]:
    """The entries, each after its place in the logs."""
    found = []
    for line in batch.lines:
        # The reader refuses any text over its limit.
        content = b"?" * (limits.MAX_ROW_CHARACTERS + 1) if line.content is None else line.content
        entries = reader.of_line(content.decode(errors="surrogateescape"), line.number)
        found += [(f"{reader.origin.name}:{line.number}", entry) for entry in entries]
    return found


def take(
    store: MonitorStore, batch: Batch, found: Sequence[tuple[str, Entry]], scoring: Scoring, time_column: str | None
) -> None:
    if not found:
        with store.transaction():
            return batch.commit(store)
    logs, entries = zip(*found, strict=True)
    rows = [entry.row or Row(id=str(entry.number), candidate="", columns=entry.record) for entry in entries]
    chunk, values = scoring.score(entries, rows)
    window, first = Window.of(store.manifest["window"]), store.get("rows", 0) + 1
    names = [mention(row, logs[i], first + i) for i, row in enumerate(rows)]
    causes = {
        UNREADABLE: [entry.problem for entry in entries if not entry.row],
        UNSCORED: [note for some in chunk.outcomes.values() for o in some if not o.statistics for note in o.notes],
    }
    with store.transaction():
        batch.commit(store)
        placed = windows.place(store, [e.row for e in entries], [time_of(e.record, time_column) for e in entries])
        windows.tally(store, placed, values, rows, names)
        stamped = [
            _stamped(row, {"window": window.name(one.key), "time": one.time and iso(one.time), "log": log})
            for row, one, log in zip(rows, placed, logs, strict=True)
        ]
        store.append(replace(chunk, rows=stamped), values)
        store.put("updated", iso(time.time()))
        for fault in FAULTS:
            store.add(fault, int(np.nansum(values[fault])))
            if causes[fault]:
                store.put(f"{fault}_cause", causes[fault][-1][:_LONGEST_QUOTE])


def mention(row: Row, log: str, number: int) -> dict[str, Any]:
    """What an alert says of a row."""
    return {"id": row.id[:_LONGEST_QUOTE], "log": log, "row": number}


def _stamped(row: Row, where: Mapping[str, Any]) -> Row:
    moved = make_room(list(row.columns), [OWN_COLUMN])
    return replace(row, columns={moved.get(name, name): v for name, v in row.columns.items()} | {OWN_COLUMN: where})
