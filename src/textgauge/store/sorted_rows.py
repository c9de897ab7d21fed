"""The two files that `filter` writes, and the note of progress by which each row lands in one of them exactly once.

A batch is written to both files and synced, and only then noted. A restart cuts the files back to the sizes noted.
"""

import json
import os
import stat
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from textgauge.core.errors import StorageError
from textgauge.core.files import PARTIAL_SUFFIX, replacing

FORMAT_VERSION = 1
STDOUT = Path("-")


class SortedRows:
    """The files of kept and of rejected rows, which this process alone may write."""

    def __init__(self, paths: Sequence[Path], stack: ExitStack) -> None:
        self._paths, self._stack = paths, stack
        self._files: list[IO[bytes]] = []
        # What has gone down a pipe cannot be taken back.
        resumable = all(path != STDOUT and (path.is_file() or not path.exists()) for path in paths)
        self.note = paths[0].with_name(f"{paths[0].name}.progress") if resumable else None
        self.progress: dict[str, Any] | None = None
        """What an attempt that did not finish gave to `append` last."""
        self._sizes = [0] * len(paths)
        if self.note:
            self._lock(self.note)
            self._read(self.note)

    def append(self, records: Sequence[Sequence[Mapping[str, Any]]], progress: Mapping[str, Any]) -> None:
        """Add each file's records. Until the first call, the files are as they were."""
        with self._writing():
            self._files = self._files or [self._open(*one) for one in zip(self._paths, self._sizes, strict=True)]
            for file, some in zip(self._files, records, strict=True):
                lines = "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in some)
                # A lone surrogate becomes a JSON escape.
                file.write(lines.encode(errors="backslashreplace"))
                file.flush()
                if self.note:
                    os.fsync(file.fileno())
            if self.note:
                stored = {"format": "textgauge-filter", "version": FORMAT_VERSION, "progress": progress}
                with replacing(self.note) as temporary:
                    temporary.write_text(json.dumps(stored | {"sizes": [f.tell() for f in self._files]}), "utf-8")

    def finish(self) -> None:
        if self.note:
            self.note.unlink(missing_ok=True)

    def conflict(self, cause: str) -> StorageError:
        return StorageError(
            f"{self._paths[0]} is from a filter that was stopped, and {cause} To start again, delete {self.note}."
        )

    def _lock(self, note: Path) -> None:
        path = note.with_name(f".{note.name}.lock")
        with self._writing():
            try:
                note.parent.mkdir(parents=True, exist_ok=True)
                self._stack.enter_context(FileLock(path, timeout=0))
            except Timeout:
                raise StorageError(
                    f"Another process is writing {self._paths[0]}. Wait for it, or choose another --out."
                ) from None
            self._stack.callback(_remove, path)
            for leftover in note.parent.iterdir():
                if leftover.name.startswith(f".{note.name}.") and leftover.suffix == PARTIAL_SUFFIX:
                    leftover.unlink()

    def _read(self, note: Path) -> None:
        if not note.exists():
            return
        try:
            stored = json.loads(note.read_bytes())
            if stored["version"] != FORMAT_VERSION:
                raise self.conflict(f"its progress has format version {stored['version']}. Upgrade textgauge.")
            self.progress, self._sizes = stored["progress"], stored["sizes"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise self.conflict(f"its progress cannot be read ({error}).") from None
        for path, size in zip(self._paths, self._sizes, strict=True):
            if (path.stat().st_size if path.exists() else 0) < size:
                raise self.conflict(f"{path} has lost rows since.")

    def _open(self, path: Path, size: int) -> IO[bytes]:
        if path == STDOUT:
            return sys.stdout.buffer
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("ab")
        self._stack.callback(_close, file)
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            file.seek(file.truncate(size))
        return file

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise StorageError(
                f"Cannot write {error.filename or ' and '.join(map(str, self._paths))}: {error.strerror or error}. "
                "Free space or mend the permissions, then run the same command to resume."
            ) from error


def _remove(path: Path) -> None:
    # Windows does not remove an open file, and there the lock removes its own.
    with suppress(OSError):
        path.unlink()


def _close(file: IO[bytes]) -> None:
    # Closing retries a write that failed on a full disk, which has been reported already.
    with suppress(OSError):
        file.close()
