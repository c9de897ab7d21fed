"""The two files that `filter` writes, and the progress file by which each row lands in one of them exactly once.

A batch is written to both files and synced, and only then are their sizes recorded. A restart cuts them to those sizes.
"""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import IO, Any

import xxhash

from textgauge.core.errors import StorageError
from textgauge.core.files import remove_leftovers, replacing
from textgauge.core.outputs import (
    is_stream,
    open_stream,
    record_checksums,
    record_of,
    recorded_checksums,
    require_replaceable,
)
from textgauge.core.printable import printable_output
from textgauge.storage.folder import exclusive, write_errors

FORMAT_VERSION = 1
STDOUT = Path("-")
_CHECKED_BYTES = 4096
_PROGRESS_START = b'{"format": "textgauge-filter"'


class CannotResume(StorageError):
    """The files are from a stopped attempt that this one cannot go on with."""

    def __init__(self, message: str, progress_file: Path | None) -> None:
        super().__init__(message)
        self.progress_file = progress_file


class FilterOutputs:
    """The files of kept and of rejected rows, which this process alone may write."""

    def __init__(self, paths: Sequence[Path], stack: ExitStack, overwrite: bool = False) -> None:
        self._paths, self._stack = paths, stack
        self._files: list[IO[bytes]] = []
        self._sizes = [0] * len(paths)
        on_disk = [path for path in paths if path != STDOUT and not is_stream(path)]
        # What has gone down a pipe cannot be taken back.
        self._progress_file = paths[0].with_name(f"{paths[0].name}.progress") if len(on_disk) == len(paths) else None
        for path in on_disk:
            self._lock(path)
        self._checksums = {path: xxhash.xxh3_128() for path in on_disk}
        for place, path in enumerate(paths):
            if path in on_disk:
                require_replaceable(path, overwrite or self._is_unfinished(place))
        if self._progress_file and not _is_progress_file(self._progress_file):
            require_replaceable(self._progress_file, overwrite)

    def resume(self) -> dict[str, Any]:
        """Keep the rows that a stopped attempt recorded, and give the `progress` that it last passed to `append`."""
        if not (self._progress_file and self._progress_file.exists()):
            return {}
        try:
            stored = json.loads(self._progress_file.read_bytes())
            if stored["version"] != FORMAT_VERSION:
                raise StorageError(f"{self._progress_file} has format version {stored['version']}. Upgrade textgauge.")
            for path, size, end in zip(self._paths, stored["sizes"], stored["ends"], strict=True):
                if size and not (path.exists() and _end_of(path, size) == end):
                    raise self.conflict(f"{path} is not as it left it.")
            self._sizes = stored["sizes"]
            return dict(stored["progress"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise self.conflict(f"its progress cannot be read ({error}).") from None

    def append(self, records: Sequence[Sequence[Mapping[str, Any]]], progress: Mapping[str, Any]) -> None:
        """Add each file's records. Until the first call, the files are as they were."""
        with self._writing():
            self._files = self._files or [self._open(*one) for one in zip(self._paths, self._sizes, strict=True)]
            for path, file, some in zip(self._paths, self._files, records, strict=True):
                lines = "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in some)
                if path not in self._checksums:
                    lines = printable_output(lines)
                # A lone surrogate becomes a JSON escape.
                content = lines.encode(errors="backslashreplace")
                if content and (checksum := self._checksums.get(path)):
                    before = checksum.hexdigest()
                    checksum.update(content)
                    record_checksums(path, [before, checksum.hexdigest()])
                file.write(content)
                file.flush()
                if self._progress_file:
                    os.fsync(file.fileno())
            if self._progress_file:
                sizes = [file.tell() for file in self._files]
                stored = {"format": "textgauge-filter", "version": FORMAT_VERSION, "progress": progress, "sizes": sizes}
                with replacing(self._progress_file) as temporary:
                    temporary.write_text(json.dumps(stored | {"ends": list(map(_end_of, self._paths, sizes))}), "utf-8")

    def finish(self) -> None:
        """Record the files as whole, so that there is nothing to resume."""
        with self._writing():
            for path, checksum in self._checksums.items():
                record_checksums(path, [checksum.hexdigest()])
            if self._progress_file:
                self._progress_file.unlink(missing_ok=True)

    def conflict(self, cause: str) -> CannotResume:
        return CannotResume(f"{self._paths[0]} is from a filter that was stopped, and {cause}", self._progress_file)

    def _is_unfinished(self, place: int) -> bool:
        """Whether the file holds what a stopped attempt recorded, and then at most a part of its next batch."""
        path = self._paths[place]
        with suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads(self._progress_file.read_bytes()) if self._progress_file else {}
            size, known = stored["sizes"][place], recorded_checksums(path)
            if _end_of(path, size) != stored["ends"][place]:
                return False
            with path.open("rb") as file:
                start = _read_checksum(file, size).hexdigest()
                if known and size and start not in known:
                    return False
                line = b""
                for line in file:
                    if not line.startswith(b"{") or (line.rstrip().endswith(b"}") and b'"decision": ' not in line):
                        return False
                # A whole batch would be in the record, so whole lines that are not there are someone else's.
                return not (known and line.endswith(b"\n"))
        return False

    def _lock(self, path: Path) -> None:
        lock = path.with_name(f".{path.name}.lock")
        with self._writing():
            self._stack.enter_context(exclusive(lock, str(path), "out" if path == self._paths[0] else "rejected"))
            self._stack.callback(_remove, lock)
            remove_leftovers(path.with_name(f"{path.name}.progress"))
            remove_leftovers(record_of(path))

    def _open(self, path: Path, size: int) -> IO[bytes]:
        if path == STDOUT:
            return sys.stdout.buffer
        file = path.open("a+b") if path in self._checksums else open_stream(path)
        self._stack.callback(_close, file)
        if path in self._checksums:
            file.truncate(size)
            file.seek(0)
            self._checksums[path] = _read_checksum(file, size)
        return file

    def _writing(self) -> AbstractContextManager[None]:
        return write_errors(" and ".join(map(str, self._paths)))


def _end_of(path: Path, size: int) -> str:
    """A hash of the bytes just before `size`, so that a file that was edited or replaced is not cut there."""
    with path.open("rb") as file:
        file.seek(max(0, size - _CHECKED_BYTES))
        return xxhash.xxh3_64_hexdigest(file.read(min(size, _CHECKED_BYTES)))


def _is_progress_file(path: Path) -> bool:
    """Whether it begins as a progress file does. It may be damaged further on."""
    with suppress(OSError), path.open("rb") as file:
        return _PROGRESS_START.startswith(file.read(len(_PROGRESS_START)))
    return False


def _read_checksum(file: IO[bytes], size: int) -> xxhash.xxh3_128:
    """The checksum of the file's next `size` bytes."""
    checksum = xxhash.xxh3_128()
    while block := file.read(min(size, 1 << 20)):
        checksum.update(block)
        size -= len(block)
    return checksum


def _remove(path: Path) -> None:
    # Windows does not remove an open file, and there the lock removes its own.
    with suppress(OSError):
        path.unlink()


def _close(file: IO[bytes]) -> None:
    # Closing retries a write that failed on a full disk, which has been reported already.
    with suppress(OSError):
        file.close()
