"""Keep what traces have retrieved in the store, as their answers may come in a later batch or after a restart."""

import time
from typing import Any

from textgauge.rows.logs.trace_sources import MOST_TRACES
from textgauge.storage.monitor import MonitorStore

_PREFIX = "trace:"
_IS_TRACE = f"key GLOB '{_PREFIX}*'"


class StoredTraces(dict[str, list[Any]]):
    """It holds the traces that one batch has added to, and looks others up in the store."""

    def __init__(self, store: MonitorStore) -> None:
        super().__init__()
        self._store = store

    def __missing__(self, trace_id: str) -> list[Any]:
        passages: list[Any] = self._store.get(_key(trace_id), {}).get("passages", [])
        return passages

    def commit(self) -> None:
        """Within the transaction that counts the batch's lines as read."""
        for trace_id, passages in self.items():
            self._store.put(_key(trace_id), {"stored": time.time(), "passages": passages})
        if self:
            # Each `put` gives its key a higher rowid than all others.
            oldest = f"SELECT rowid FROM state WHERE {_IS_TRACE} ORDER BY rowid DESC LIMIT -1 OFFSET {MOST_TRACES}"
            self._store.sql(f"DELETE FROM state WHERE rowid IN ({oldest})")
        self.clear()


def forget_traces(store: MonitorStore, before: float) -> None:
    """Remove the traces that nothing has been added to since that time."""
    oldest = f"SELECT key FROM state WHERE {_IS_TRACE} ORDER BY rowid"
    with store.transaction():
        for (key,) in store.sql(oldest).fetchall():
            if store.get(key)["stored"] >= before:
                break
            store.sql("DELETE FROM state WHERE key = ?", [key])


def _key(trace_id: str) -> str:
    return _PREFIX + trace_id.encode(errors="backslashreplace").decode()
