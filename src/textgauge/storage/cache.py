"""Outcomes kept across runs in SQLite, by signature and text."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from textgauge.core.errors import SettingsError, StorageError
from textgauge.core.metric import Outcome
from textgauge.core.spelling import option

FORMAT_VERSION = 1
_DEFAULT_LIMIT_MB = 256
_SECONDS_TO_WAIT = 10
SQLITE_DAMAGE = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR}

T = TypeVar("T")


def cache_key(signature: str, texts: object) -> bytes:
    """The key of what a metric finds in `texts`, which are all that it reads of a row."""
    return hashlib.sha256(json.dumps([signature, texts]).encode()).digest()[:20]


class ResultCache:
    """A cache that several processes may share. When it fails, the run goes on without it, and says so."""

    def __init__(self, folder: Path, limit_mb: float | None = None) -> None:
        limit_mb = _DEFAULT_LIMIT_MB if limit_mb is None else limit_mb
        if not limit_mb > 0:
            raise SettingsError(f"The cache's limit is {limit_mb}. Give its size in megabytes, above 0.")
        self._path = folder / f"results-v{FORMAT_VERSION}.sqlite"
        self._limit = limit_mb * 1e6
        self._usable = True
        self.warnings: list[str] = []

    def get(self, keys: Sequence[bytes]) -> dict[bytes, Outcome]:
        """The outcomes that the cache has for any of `keys`."""

        def read(database: sqlite3.Connection) -> dict[bytes, Outcome]:
            found = {}
            for key in keys:
                for value, check in database.execute("SELECT value, checksum FROM outcomes WHERE key = ?", (key,)):
                    # SQLite checks its structure and not its content.
                    if not isinstance(value, bytes) or check != _checksum(key, value):
                        raise _Damaged
                    found[key] = _decoded(value)
            return found

        return self._transact(read) or {}

    def put(self, outcomes: dict[bytes, Outcome]) -> None:
        """Keep `outcomes` as the most recently used, and drop the least recently used to stay within the limit."""
        values = {key: _encoded(outcome) for key, outcome in outcomes.items()}
        entries = [(key, value, _checksum(key, value), time.time_ns()) for key, value in values.items()]

        def write(database: sqlite3.Connection) -> None:
            database.executemany("INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?, ?)", entries)
            while _bytes_used(database) > self._limit:
                oldest = "SELECT key FROM outcomes ORDER BY used LIMIT (SELECT count(*) / 10 + 1 FROM outcomes)"
                if not database.execute(f"DELETE FROM outcomes WHERE key IN ({oldest})").rowcount:
                    break

        self._transact(write)

    def _transact(self, work: Callable[[sqlite3.Connection], T]) -> T | None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = f"Cannot make the cache {self._path.parent}: {error.strerror}."
            raise StorageError(f"{cause} Give {option('cache')} a folder to write in.") from error
        if not self._usable:
            return None
        for last_try in (False, True):
            try:
                with closing(sqlite3.connect(self._path, timeout=_SECONDS_TO_WAIT)) as database, database:
                    database.executescript(_SCHEMA)
                    return work(database)
            except (sqlite3.Error, UnicodeDecodeError) as error:
                code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
                if last_try or code not in SQLITE_DAMAGE or not self._discard():
                    self._usable = False
                    self.warnings.append(
                        f"The cache {self._path} could not be used ({error}); the run went on without it."
                    )
                    break
                self.warnings.append(f"The cache {self._path} was damaged, and has been started again.")
        return None

    def _discard(self) -> bool:
        try:
            for path in (self._path, Path(f"{self._path}-journal")):
                path.unlink(missing_ok=True)
        except OSError:
            return False
        return True


_SCHEMA = """
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS outcomes (key BLOB PRIMARY KEY, value BLOB, checksum BLOB, used INTEGER) WITHOUT ROWID;
"""


class _Damaged(sqlite3.DatabaseError):
    """An entry is not what was written."""


def _encoded(outcome: Outcome) -> bytes:
    details = [outcome.details()] if outcome.details else []
    return json.dumps([outcome.statistics, outcome.notes, *details], separators=(",", ":")).encode()


def _decoded(value: bytes) -> Outcome:
    statistics, notes, *details = json.loads(value)
    return replace(Outcome.of(statistics, notes), details=(lambda: details[0]) if details else None)


def _checksum(key: bytes, value: bytes) -> bytes:
    return hashlib.sha256(key + value).digest()[:8]


def _bytes_used(database: sqlite3.Connection) -> int:
    pages, free, size = (
        database.execute(f"PRAGMA {n}").fetchone()[0] for n in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)
