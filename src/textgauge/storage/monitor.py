"""A monitor's store: a manifest, rows in a run's Parquet chunks, and all else in SQLite. docs/monitor.md has it.

A chunk is written first, and counts only once the database commits. So a kill at any point loses or repeats nothing.
"""

import json
import os
import sqlite3
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from textgauge.core.errors import StorageError
from textgauge.core.files import PARTIAL_SUFFIX, replacing
from textgauge.core.metric import Floats
from textgauge.core.version import __version__
from textgauge.storage.cache import SQLITE_DAMAGE
from textgauge.storage.chunks import Chunk, write_chunk
from textgauge.storage.run import chunk_file
from textgauge.storage.stored_rows import StoredRows

if TYPE_CHECKING:
    import pyarrow as pa

FORMAT_VERSION = 1
_FORMAT, _MANIFEST, _DATABASE, _LOCK = "textgauge-monitor", "manifest.json", "monitor.sqlite", ".lock"
_BEFORE_A_MANIFEST = {_DATABASE, f"{_DATABASE}-journal", _LOCK, ".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}
_SETTINGS = ("baseline", "window", "by", "plan", "metrics", "scores")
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


class MonitorStore:
    """As `open_store` gives it. `manifest` is empty until `begin` has been called."""

    def __init__(self, path: Path, manifest: dict[str, Any], database: sqlite3.Connection) -> None:
        self.path, self.manifest = path, manifest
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
        found = self.sql("SELECT value FROM state WHERE key = ?", [key]).fetchone()
        return default if found is None else found[0] if isinstance(found[0], bytes) else json.loads(found[0])

    def put(self, key: str, value: Any) -> None:
        self.sql("REPLACE INTO state VALUES (?, ?)", [key, value if isinstance(value, bytes) else json.dumps(value)])

    def add(self, key: str, count: int) -> int:
        total: int = self.get(key, 0) + count
        self.put(key, total)
        return total

    def begin(self, manifest: Mapping[str, Any]) -> None:
        """Settle what the store watches, once the baseline is in the database."""
        self.manifest = {"format": _FORMAT, "version": FORMAT_VERSION, "textgauge": __version__, **manifest}
        with _using(self.path), replacing(self.path / _MANIFEST) as temporary:
            temporary.write_text(json.dumps(self.manifest, indent=2) + "\n", encoding="utf-8")

    def append(self, chunk: Chunk, values: Mapping[str, Floats]) -> None:
        """Within a transaction. The last chunk is written again until it is full, so a trickle makes few files."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        start, before = self.get("chunk", 0), self.get("rows", 0)
        target, temporary = chunk_file(self.path, start), self.path / f".chunk{PARTIAL_SUFFIX}"
        with _using(self.path):
            write_chunk(temporary, chunk, values)
            if before > start:
                with temporary.open("rb+") as file:
                    new = pq.ParquetFile(file).read(use_threads=False)
                    both = pa.concat_tables([self.rows().table(start, new.column_names), new])
                    file.seek(0)
                    pq.write_table(both, file, compression="zstd", write_page_checksum=True)
                    file.truncate()
            target.parent.mkdir(exist_ok=True)
            full = temporary.stat().st_size >= _FULL_CHUNK_BYTES
            _move(temporary, target)
        rows = self.add("rows", len(chunk.rows))
        if full or rows - start >= _FULL_CHUNK_ROWS:
            self.put("chunk", rows)

    def chunks(self) -> list[tuple[int, int, float]]:
        """For each chunk, the numbers of rows before it and up to its end, and when it was last written."""
        rows = self.get("rows", 0)
        with _using(self.path):
            files = chunk_file(self.path, 0).parent.glob("*.parquet")
            starts = sorted(int(file.stem) for file in files if file.stem.isdecimal() and int(file.stem) < rows)
            ends = zip(starts, [*starts[1:], rows], strict=False)
            return [(start, end, chunk_file(self.path, start).stat().st_mtime) for start, end in ends]

    def rewrite(self, start: int, rows: int, change: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
        """Change the first `rows` records of the chunk that has `start` rows before it."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        target, temporary = chunk_file(self.path, start), self.path / f".chunk{PARTIAL_SUFFIX}"
        with _using(self.path):
            try:
                content = pa.BufferReader(target.read_bytes())
                table = pq.ParquetFile(content, page_checksum_verification=True).read(use_threads=False)
            except (pa.ArrowException, OSError) as error:
                raise self.rows().unreadable(start) from error
            changed = pa.Table.from_pylist(list(map(change, table.slice(0, rows).to_pylist())), table.schema)
            with temporary.open("wb") as file:
                both = pa.concat_tables([changed, table.slice(rows)])
                pq.write_table(both, file, compression="zstd", write_page_checksum=True)
            _move(temporary, target)

    def rows(self) -> "CommittedRows":
        return CommittedRows(self.path, self.manifest | {"input": {"rows": self.get("rows", 0)}})


class CommittedRows(StoredRows):
    """The last chunk may hold more rows than these, if a monitor is at work or was killed."""

    def table(self, start: int, names: Sequence[str]) -> "pa.Table":
        """A score that a later revision of its metric added is null in the rows from before."""
        import pyarrow as pa

        later = {
            name
            for revision in self.manifest.get("revisions", ())
            for label, earlier in revision["metrics"].items()
            for name in self.manifest["metrics"][label]["scores"]
            if start < revision["rows"] and name in names and name not in earlier["scores"]
        }
        try:
            any_length = StoredRows(self.path, {"input": {"rows": sys.maxsize}})
            table = any_length.table(start, [name for name in names if name not in later])
        except StorageError:
            raise self.unreadable(start) from None
        for name in later:
            table = table.append_column(name, pa.nulls(len(table), pa.float64()))
        return table.select(list(names)).slice(0, self.manifest["input"]["rows"] - start)

    def unreadable(self, rows: int) -> StorageError:
        return StorageError(f"{chunk_file(self.path, rows)} is absent or damaged. Restore it, or start a new --store.")


def is_store(path: Path) -> bool:
    return (path / _DATABASE).is_file()


@contextmanager
def open_store(path: Path, *, to_write: bool = False) -> Iterator[MonitorStore]:
    """One process at a time may write, and any number may read."""
    manifest = _manifest(path)  # Before the lock, so that no file is left in a folder that is not ours.
    if not manifest and not to_write:
        raise StorageError(f"The store {path} has no rows yet. Run `textgauge monitor` on logs that have some.")
    with ExitStack() as stack:
        with _using(path):
            if to_write:
                path.mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(FileLock(path / _LOCK, timeout=0))
                except Timeout:
                    raise StorageError(
                        f"Another monitor is using the store {path}. Wait for it, or choose another --store."
                    ) from None
                manifest = _manifest(path)
        try:
            database = stack.enter_context(closing(sqlite3.connect(path / _DATABASE, 60, isolation_level=None)))
            store = MonitorStore(path, manifest, database)
            if not manifest:
                with store.transaction():
                    for name, columns in _TABLES.items():
                        store.sql(f"DROP TABLE IF EXISTS {name}")
                        store.sql(f"CREATE TABLE {name} {columns}")
                    for number, index in enumerate(_INDEXES):
                        store.sql(f"CREATE INDEX index_{number} ON {index}")
            yield store
        except (sqlite3.Error, json.JSONDecodeError) as error:
            remedy = "The rows written so far are kept. Free space or mend the permissions, then run the same command."
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in SQLITE_DAMAGE:
                remedy = "It is damaged. Restore it, or start a new --store."
            raise StorageError(f"Cannot use {path / _DATABASE}: {error}. {remedy}") from error


def _manifest(path: Path) -> dict[str, Any]:
    """Empty where a new store may start. Anything else there is refused."""
    foreign = StorageError(f"{path} exists and is not a monitor's store. Give --store a new or empty folder.")
    try:
        if not path.exists() or all(e.name in _BEFORE_A_MANIFEST or e.suffix == PARTIAL_SUFFIX for e in path.iterdir()):
            return {}
        manifest = json.loads((path / _MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        if is_store(path):
            raise StorageError(f"The store {path} has lost {_MANIFEST}. Restore it, or start a new --store.") from None
        raise foreign from None
    except (OSError, ValueError) as error:
        raise StorageError(f"Cannot read {path / _MANIFEST}: {error}. Restore it, or start a new --store.") from error
    if not isinstance(manifest, dict) or manifest.get("format") != _FORMAT:
        raise foreign
    if manifest.get("version") != FORMAT_VERSION:
        raise StorageError(
            f"The store {path} has format version {manifest.get('version')}, and textgauge {__version__} reads "
            f"version {FORMAT_VERSION}. Upgrade textgauge."
        )
    for lost in [_DATABASE] * (not is_store(path)) + [key for key in _SETTINGS if key not in manifest]:
        raise StorageError(f"The store {path} has lost its {lost}. Restore it, or start a new --store.")
    return manifest


def _move(temporary: Path, target: Path) -> None:
    _flush(temporary)
    temporary.replace(target)
    if os.name == "posix":
        _flush(target.parent)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _using(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot write the store {path}: {error.strerror or error}. The rows written so far are kept. "
            "Free space or mend the permissions, then run the same command."
        ) from error
