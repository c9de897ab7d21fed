"""A monitor's store: a manifest, rows in a run's Parquet chunks, and all else in SQLite.

A chunk is written first, and counts only once the database commits. So a kill at any point loses or repeats nothing.
"""

import json
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textgauge.core.errors import StorageError
from textgauge.core.files import replacing
from textgauge.core.metric import Floats
from textgauge.storage.cache import SQLITE_DAMAGE
from textgauge.storage.chunks import Chunk, StoredRows, chunk_file, chunk_starts, chunk_table, read_table, write_table
from textgauge.storage.folder import Folder

if TYPE_CHECKING:
    import pyarrow as pa

FORMAT_VERSION = 1
_DATABASE = "monitor.sqlite"
_FULL_CHUNK_BYTES, _FULL_CHUNK_ROWS = 250_000, 4096
_SERIES = "score TEXT, sliced_by TEXT, slice TEXT"
_TABLES = {
    "state": "(key TEXT PRIMARY KEY, value)",
    "lines": "(before INTEGER, through INTEGER, PRIMARY KEY (before, through)) WITHOUT ROWID",
    "files": "(identity TEXT PRIMARY KEY, position TEXT)",
    "baseline": f"({_SERIES}, sample TEXT, PRIMARY KEY (score, sliced_by, slice))",
    "windows": "(key INTEGER PRIMARY KEY, rows INTEGER, first REAL, last REAL, looked_at INTEGER DEFAULT 0)",
    "samples": f"({_SERIES}, key INTEGER, sample TEXT, worst TEXT, PRIMARY KEY (score, sliced_by, slice, key))",
    "alerts": f"(id INTEGER PRIMARY KEY, {_SERIES}, key INTEGER, alert TEXT, ended INTEGER, unshown, unsent)",
}
_INDEXES = (
    "samples (key)",
    "alerts (score, sliced_by, slice)",
    "alerts (id) WHERE ended IS NULL",
    "alerts (id) WHERE unshown",
    "alerts (id) WHERE unsent",
)


class _StoreFolder(Folder):
    noun = "monitor store"
    path_option = "store"
    format = "textgauge-monitor"
    version = FORMAT_VERSION
    required_keys = ("baseline", "window", "by", "plan", "metrics", "scores")
    own_files = (_DATABASE, f"{_DATABASE}-journal")


class MonitorStore:
    """A monitor's store, as `open_store` gives it. `manifest` is empty until `write_manifest` has been called."""

    def __init__(self, folder: Folder, manifest: dict[str, Any], database: sqlite3.Connection) -> None:
        self._folder, self.path, self.manifest = folder, folder.path, manifest
        self.sql = database.execute

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.sql("BEGIN")
        try:
            yield
        except BaseException:
            with suppress(sqlite3.Error):
                self.sql("ROLLBACK")
            raise
        self.sql("COMMIT")

    def get(self, key: str, default: Any = None) -> Any:
        """A value of the table `state`, which holds bytes or JSON."""
        found = self.sql("SELECT value FROM state WHERE key = ?", [key]).fetchone()
        if found is None:
            return default
        (value,) = found
        return value if isinstance(value, bytes) else json.loads(value)

    def put(self, key: str, value: Any) -> None:
        self.sql("REPLACE INTO state VALUES (?, ?)", [key, value if isinstance(value, bytes) else json.dumps(value)])

    def add(self, key: str, count: int) -> int:
        """Raise a count in the table `state`, and give its new value."""
        total: int = self.get(key, 0) + count
        self.put(key, total)
        return total

    def write_manifest(self, manifest: Mapping[str, Any]) -> None:
        """Record what the store watches, once the baseline is in the database."""
        self.manifest = self._folder.write_manifest(manifest)

    def append(self, chunk: Chunk, values: Mapping[str, Floats]) -> None:
        """Store rows, within a transaction. The last chunk is rewritten until full, so a trickle makes few files."""
        import pyarrow as pa

        start, table = self.get("chunk", 0), chunk_table(chunk, values)
        if self.get("rows", 0) > start:
            table = pa.concat_tables([self.rows().read(start, None), table], promote_options="default")
        size = self._write(start, table)
        rows = self.add("rows", len(chunk.rows))
        if size >= _FULL_CHUNK_BYTES or rows - start >= _FULL_CHUNK_ROWS:
            self.put("chunk", rows)

    def chunks(self) -> list[tuple[int, int, float]]:
        """For each chunk, the numbers of rows before it and up to its end, and when it was last written."""
        rows = self.get("rows", 0)
        with self._folder.writing():
            starts = [start for start in chunk_starts(self.path) if start < rows]
            ends = zip(starts, [*starts[1:], rows], strict=False)
            return [(start, end, chunk_file(self.path, start).stat().st_mtime) for start, end in ends]

    def rewrite(self, start: int, rows: int, change: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
        """Change the first `rows` records of the chunk that has `start` rows before it."""
        import pyarrow as pa

        table = self.rows().read(start, None)
        changed = pa.Table.from_pylist(list(map(change, table.slice(0, rows).to_pylist())), table.schema)
        self._write(start, pa.concat_tables([changed, table.slice(rows)]))

    def rows(self) -> "CommittedRows":
        return CommittedRows(self.path, self.manifest | {"input": {"rows": self.get("rows", 0)}})

    def _write(self, start: int, table: "pa.Table") -> int:
        """Write a chunk to disk, and give its size in bytes."""
        target = chunk_file(self.path, start)
        with self._folder.writing():
            with replacing(target) as temporary:
                write_table(temporary, table)
            # The database must not count rows whose file a power cut could still take back.
            if os.name == "posix":
                descriptor = os.open(target.parent, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)
            return target.stat().st_size


class CommittedRows(StoredRows):
    """The rows that the database counts. The last chunk may hold more, if a monitor is at work or was killed."""

    def read(self, start: int, names: Sequence[str] | None) -> "pa.Table":
        table = read_table(chunk_file(self.path, start), names)
        if table is None or not len(table):
            raise self.unreadable(start)
        return table.slice(0, self.manifest["input"]["rows"] - start)

    def unreadable(self, rows: int) -> StorageError:
        return _StoreFolder(self.path).damaged(f"{chunk_file(self.path, rows)} is absent or damaged.")

    def _may_lack(self, name: str, start: int) -> bool:
        """Also allow for a score that a later revision of its metric added."""
        return super()._may_lack(name, start) or any(
            start < revision["rows"] and name in self.manifest["metrics"][label]["scores"]
            for revision in self.manifest.get("revisions", ())
            for label, earlier in revision["metrics"].items()
            if name not in earlier["scores"]
        )


def is_store(path: Path) -> bool:
    return (path / _DATABASE).is_file()


@contextmanager
def open_store(path: Path, *, to_write: bool = False) -> Iterator[MonitorStore]:
    """Open a store, which one process at a time may write and any number may read."""
    folder = _StoreFolder(path)
    with ExitStack() as stack:
        manifest = (stack.enter_context(folder.locked()) if to_write else folder.read_manifest()) or {}
        if not (manifest or to_write):
            raise no_rows(path)
        if manifest and not is_store(path):
            raise folder.damaged(f"The monitor store {path} has lost its {_DATABASE}.")
        try:
            database = stack.enter_context(closing(sqlite3.connect(path / _DATABASE, 60, isolation_level=None)))
            store = MonitorStore(folder, manifest, database)
            if not manifest:
                with store.transaction():
                    for name, columns in _TABLES.items():
                        store.sql(f"DROP TABLE IF EXISTS {name}")
                        store.sql(f"CREATE TABLE {name} {columns}")
                    for number, index in enumerate(_INDEXES):
                        store.sql(f"CREATE INDEX index_{number} ON {index}")
            yield store
        except (sqlite3.Error, json.JSONDecodeError) as error:
            cause = f"Cannot use {path / _DATABASE}: {error}."
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in SQLITE_DAMAGE:
                raise folder.damaged(f"{cause} It is damaged.") from error
            remedy = "The rows written so far are kept. Free space or mend the permissions, then run the same command."
            raise StorageError(f"{cause} {remedy}") from error


def no_rows(path: Path) -> StorageError:
    """The error for a store that has nothing to show yet."""
    return StorageError(f"The store {path} has no rows yet. Monitor logs that have some.")
