"""Remove the texts of old rows from a store, and keep their scores."""

import json
import time
from collections.abc import Collection
from typing import Any

from textgauge.analysis.monitoring import OWN_COLUMN
from textgauge.jobs.monitor.traces import forget_traces
from textgauge.storage.chunks import ANSWERS
from textgauge.storage.monitor import MonitorStore

_DAY, _HOUR = 86_400, 3600
_EMPTY: dict[str, Any] = {"candidate": "", "question": None, "source": None, "references": [], ANSWERS: None}


def remove_old_texts(store: MonitorStore, days: float) -> None:
    """The count moves last, so after a kill the next call removes the same texts again."""
    oldest, stored_at = time.time() - days * _DAY, _storage_times(store)
    store.sql("PRAGMA secure_delete = ON")
    # A trace that is under way needs its passages, even where no texts are kept.
    forget_traces(store, min(oldest, time.time() - _HOUR))
    done, due = store.get("rows_without_texts", 0), max((rows for rows, at in stored_at if at <= oldest), default=0)
    if due <= done:
        return
    for start, end, _ in store.chunks():
        if start < due and end > done:
            store.rewrite(start, min(end, due) - start, lambda record: _without_texts(record, store.manifest["by"]))
    with store.transaction():
        store.put("rows_without_texts", due)
        store.put("stored_at", [entry for entry in stored_at if entry[0] > due])


def _storage_times(store: MonitorStore) -> list[list[Any]]:
    """Counts of rows, each with the time by which that many were stored: at most one for each hour."""
    stored_at: list[list[Any]] = store.get("stored_at", [])
    if (recorded := stored_at[-1][0] if stored_at else store.get("rows_without_texts", 0)) < store.get("rows", 0):
        for _, end, written in store.chunks():
            if end > recorded:
                if stored_at and stored_at[-1][1] // _HOUR == written // _HOUR:
                    stored_at.pop()
                stored_at.append([end, written])
        store.put("stored_at", stored_at)
    return stored_at


def _without_texts(record: dict[str, Any], sliced_by: Collection[str]) -> dict[str, Any]:
    """Other columns, notes and details may all quote a text."""
    kept = {name: value for name, value in json.loads(record["columns"]).items() if name in (OWN_COLUMN, *sliced_by)}
    emptied: dict[str, Any] = {name: [] for name in record if name.startswith("notes:")}
    details = {name: None for name in record if name.startswith("details:")}
    return record | _EMPTY | emptied | details | {"columns": json.dumps(kept, ensure_ascii=False)}
