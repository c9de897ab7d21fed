"""How long a store keeps texts: those of rows until they are old, and those of traces until their answers come."""

import json
import time
from collections.abc import Collection
from itertools import groupby
from typing import Any

from textgauge.analysis.monitoring import OWN_COLUMN
from textgauge.rows.logs.opentelemetry import MOST_TRACES
from textgauge.storage.chunks import ANSWERS
from textgauge.storage.monitor import MonitorStore

_DAY, _HOUR = 86_400, 3600
_EMPTY: dict[str, Any] = {"candidate": "", "question": None, "source": None, "references": [], ANSWERS: None}
_TRACE_PREFIX = "trace:"
_IS_TRACE = f"key GLOB '{_TRACE_PREFIX}*'"


class StoredTraces(dict[str, list[Any]]):
    """The passages that each trace has retrieved. They are stored, since its answer may come in a later batch or call.

    The dict holds the traces that one batch has added to, and looks others up in the store.
    """

    def __init__(self, store: MonitorStore) -> None:
        super().__init__()
        self._store = store

    def __missing__(self, trace_id: str) -> list[Any]:
        passages: list[Any] = self._store.get(_trace_key(trace_id), {}).get("passages", [])
        return passages

    def commit(self) -> None:
        """Store the traces, in the transaction that marks the batch's lines as read."""
        for trace_id, passages in self.items():
            self._store.put(_trace_key(trace_id), {"stored": time.time(), "passages": passages})
        if self:
            # Each `put` gives its key a higher rowid than all others.
            oldest = f"SELECT rowid FROM state WHERE {_IS_TRACE} ORDER BY rowid DESC LIMIT -1 OFFSET {MOST_TRACES}"
            self._store.sql(f"DELETE FROM state WHERE rowid IN ({oldest})")


def remove_old_texts(store: MonitorStore, days: float) -> None:
    """Empty the texts of old rows, and keep their scores. After a kill, the next call empties the same ones again."""
    oldest, stored_at = time.time() - days * _DAY, _storage_times(store)
    store.sql("PRAGMA secure_delete = ON")
    # A trace that is under way needs its passages, even where no texts are kept.
    _forget_traces(store, min(oldest, time.time() - _HOUR))
    done = store.get("rows_without_texts", 0)
    due = max((rows for rows, at in stored_at if at <= oldest), default=0)
    if due <= done:
        return
    for start, end, _ in store.chunks():
        if start < due and end > done:
            store.rewrite(start, min(end, due) - start, lambda record: _without_texts(record, store.manifest["by"]))
    with store.transaction():
        store.put("rows_without_texts", due)
        store.put("stored_at", [(rows, at) for rows, at in stored_at if rows > due])


def _storage_times(store: MonitorStore) -> list[tuple[int, float]]:
    """Update and return counts of rows, each with the time by which that many were stored. An hour has at most one."""
    stored_at = store.get("stored_at", [])
    recorded = max((rows for rows, _ in stored_at), default=store.get("rows_without_texts", 0))
    if recorded < store.get("rows", 0):
        stored_at += [(end, written) for _, end, written in store.chunks() if end > recorded]
        stored_at = [list(same_hour)[-1] for _, same_hour in groupby(stored_at, lambda entry: entry[1] // _HOUR)]
        store.put("stored_at", stored_at)
    return list(stored_at)


def _without_texts(record: dict[str, Any], sliced_by: Collection[str]) -> dict[str, Any]:
    """Empty a stored row's texts, and its other columns, notes and details, which may all quote them."""
    kept = {name: value for name, value in json.loads(record["columns"]).items() if name in (OWN_COLUMN, *sliced_by)}
    emptied: dict[str, Any] = {name: [] for name in record if name.startswith("notes:")}
    details = {name: None for name in record if name.startswith("details:")}
    return record | _EMPTY | emptied | details | {"columns": json.dumps(kept, ensure_ascii=False)}


def _forget_traces(store: MonitorStore, before: float) -> None:
    """Remove the traces that nothing has been added to since that time."""
    oldest = f"SELECT key FROM state WHERE {_IS_TRACE} ORDER BY rowid"
    with store.transaction():
        for (key,) in store.sql(oldest).fetchall():
            if store.get(key)["stored"] >= before:
                break
            store.sql("DELETE FROM state WHERE key = ?", [key])


def _trace_key(trace_id: str) -> str:
    return _TRACE_PREFIX + trace_id.encode(errors="backslashreplace").decode()
