"""Find the log files with their rotations, and read each line once, whatever happens to the files.

A line is known by a hash of itself and of every line before it in its file, and the store keeps those hashes. So
names, inodes and compression do not matter. A file's remembered position only saves hashing it again.
"""

import glob
import gzip
import json
import os
import re
import stat
import sys
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from io import BufferedIOBase, BufferedReader, FileIO
from pathlib import Path
from typing import NamedTuple, cast

import xxhash

from textgauge.analysis.monitoring import iso_time
from textgauge.rows import limits
from textgauge.storage.monitor import MonitorStore

_MOST_LINES_IN_A_BATCH = 1024
_MOST_LINES_ALIKE_BY_CHANCE = 16
_CHECKED_BYTES = 65_536
_OTHER_ARCHIVES = (b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\x03\x04", b"PAR1")
_ROTATED = r"(?:[._-]\d[\dT._-]*)?(?:\.(?:gz|bz2|xz|zst))?"
"""What logrotate and Python's handlers add to a file's name."""
_IN_A_FOLDER = re.compile(rf"[^.].*\.(?:jsonl|ndjson|json|log){_ROTATED}", re.IGNORECASE)
if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes

    _GENERIC_READ, _SHARE_READ_WRITE_DELETE, _OPEN_EXISTING = 0x80000000, 7, 3
    _create_file = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
    _create_file.restype = wintypes.HANDLE
    _create_file.argtypes = (
        *(wintypes.LPCWSTR, wintypes.DWORD, wintypes.DWORD, wintypes.LPVOID),
        *(wintypes.DWORD, wintypes.DWORD, wintypes.HANDLE),
    )

    def _descriptor(name: str, flags: int) -> int:
        # Python's own `open` leaves out FILE_SHARE_DELETE, without which nobody can rename or remove the file.
        handle = _create_file(name, _GENERIC_READ, _SHARE_READ_WRITE_DELETE, None, _OPEN_EXISTING, 0, None)
        if handle == wintypes.HANDLE(-1).value:
            raise ctypes.WinError(ctypes.get_last_error())
        return msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)

else:
    _descriptor = os.open


class LogFile(NamedTuple):
    """A file that may hold lines of the logs, as it was when it was found."""

    path: Path
    status: os.stat_result
    named: bool
    """False for a neighbour that is read only if it turns out to be a known log under a new name."""


class LogLine(NamedTuple):
    """A line that is not blank, with the two hashes by which the store knows it."""

    number: int
    content: bytes | None
    """None if it is too long to hold."""
    before: int
    """A hash of all the file's lines before it."""
    through: int
    """The same hash with this line too."""


class FilePosition(NamedTuple):
    """How far a file has been read."""

    offset: int = 0
    newlines: int = 0
    through: int = 0
    check: int = 0
    """A hash of the bytes just before `offset`, which shows that this is still the same file."""
    stamp: str = ""
    """The file's size and times when it was read to its end."""


@dataclass
class LineBatch:
    """New lines of one file."""

    path: Path
    identity: str
    position: FilePosition
    lines: list[LogLine] = field(default_factory=list)

    def commit(self, store: MonitorStore) -> None:
        """Mark the lines as read, in the transaction that stores their rows and before the next batch is asked for."""
        store.sql("REPLACE INTO files VALUES (?, ?)", [self.identity, json.dumps(self.position)])
        for line in self.lines:
            store.sql("INSERT OR IGNORE INTO lines VALUES (?, ?)", [line.before, line.through])


def find_logs(given: Sequence[Path], apart: Sequence[Path]) -> tuple[list[LogFile], list[Path]]:
    """Return the files, oldest first, and those of `given` that stand for none. A search skips what is `apart`."""
    found: dict[Path, LogFile] = {}
    absent = []
    ours = [path.resolve() for path in apart]
    for one in given:
        files = []
        for path, named in _candidates(one):
            # A file may be rotated away at any moment.
            with suppress(OSError):
                status = path.stat()
                if stat.S_ISREG(status.st_mode) and (path == one or not any(map(path.resolve().is_relative_to, ours))):
                    files.append(LogFile(path, status, named))
        found |= {file.path: file for file in files if file.named or file.path not in found}
        if not any(file.named for file in files):
            absent.append(one)
    return sorted(found.values(), key=lambda file: (file.status.st_mtime_ns, file.path)), absent


def new_lines(
    store: MonitorStore, files: Sequence[LogFile], size: int, warn: Callable[[str], None]
) -> Iterator[LineBatch]:
    """Give the unread lines in batches of about `size` bytes, as far as the files reached when they were found."""
    known = {identity: FilePosition(*json.loads(text)) for identity, text in store.sql("SELECT * FROM files")}
    for identity in known.keys() - {_identity(log.status) for log in files}:
        store.sql("DELETE FROM files WHERE identity = ?", [identity])
    paths = store.get("paths", {})
    for log in files:
        position = known.get(_identity(log.status), FilePosition())
        if position.stamp == _stamp(log):
            continue
        try:
            with open(str(log.path), "rb", opener=_descriptor) as file:
                # If it has just been rotated, the next search finds both files.
                if os.path.samestat(os.fstat(file.fileno()), log.status):
                    # Under another name it is a new file, which has been given a deleted one's inode.
                    same_name = paths.get(_identity(log.status), str(log.path)) == str(log.path)
                    if log.named and same_name and _check(file, position.offset) != position.check:
                        warn(_emptied(log.path))
                    yield from _batches(store, log, file, position, size, warn)
        except FileNotFoundError:
            continue
        except (OSError, EOFError, zlib.error) as error:
            if log.named:
                cause = getattr(error, "strerror", None) or error
                warn(f"Cannot read all of {log.path}: {cause}. It will be tried again.")
    if (now := {_identity(log.status): str(log.path) for log in files}) != paths:
        store.put("paths", now)


def _candidates(given: Path) -> Iterator[tuple[Path, bool]]:
    """Give each path that a name, a folder or a pattern may stand for, and whether it is named as a log."""
    is_pattern = not given.exists() and glob.escape(str(given)) != str(given)
    paths = [Path(name) for name in glob.glob(str(given), recursive=True)] if is_pattern else [given]  # noqa: PTH207
    beside: dict[Path, list[Path]] = {}
    for path in paths:
        if path.is_dir():
            for folder, inner, names in os.walk(path):
                # A manifest marks a run or a store.
                inner[:] = [n for n in inner if n[0] != "." and not Path(folder, n, "manifest.json").exists()]
                yield from ((Path(folder, name), bool(_IN_A_FOLDER.fullmatch(name))) for name in names)
        else:
            beside.setdefault(path.parent, []).append(path)
    for parent, files in beside.items():
        own, stems = {file.name for file in files}, tuple({file.name.partition(".")[0] for file in files})
        yield from ((file, True) for file in files)
        with suppress(OSError):
            for other in parent.iterdir():
                if other.name not in own and other.name.startswith(stems):
                    cuts = (cut for cut in range(len(other.name)) if other.name[:cut] in own)
                    yield other, any(re.fullmatch(_ROTATED, other.name[cut:]) for cut in cuts)


def _emptied(path: Path) -> str:
    return (
        f"{path} was emptied or rewritten in place before {iso_time(time.time())}, as by logrotate's copytruncate. "
        "Lines written just before that may be in no file, and are then not scored. To lose none, rotate by renaming."
    )


def _batches(
    store: MonitorStore, log: LogFile, file: BufferedReader, start: FilePosition, size: int, warn: Callable[[str], None]
) -> Iterator[LineBatch]:
    """Read one file's new lines. The last batch, which may be empty, records that the file was read to its end."""
    magic = file.peek(8)
    if magic.startswith(_OTHER_ARCHIVES):
        raise OSError("a log must be JSON Lines, plain or gzipped")
    packed = magic.startswith(b"\x1f\x8b")
    if packed or _check(file, start.offset) != start.check:
        start = FilePosition()
    file.seek(start.offset)
    end = None if packed else log.status.st_size
    batch, held = LineBatch(log.path, _identity(log.status), start), 0
    lead: list[LogLine] = []  # The first lines, for as long as the store knows them.
    new, reached, verified = False, start, start

    def finished(stamp: str) -> LineBatch:
        nonlocal verified
        batch.position = FilePosition(stamp=stamp)
        if not packed and (new or len(lead) > _MOST_LINES_ALIKE_BY_CHANCE or start.offset):
            batch.position = reached._replace(check=_check(file, reached.offset), stamp=stamp)
        # If the file was emptied while it was read, these lines may be pieces of two logs. Its copy has the real ones.
        if _check(file, verified.offset) != verified.check:
            raise FileNotFoundError
        verified = batch.position
        return batch

    for line, reached in _lines(gzip.GzipFile(fileobj=file) if packed else file, start, end):  # noqa: B007
        if not new:
            following = [after for (after,) in store.sql("SELECT through FROM lines WHERE before = ?", [line.before])]
            if line.through in following:
                if len(lead) <= _MOST_LINES_ALIKE_BY_CHANCE:
                    lead.append(line)
                continue
            is_another_log = not start.offset and (not lead or following) and len(lead) <= _MOST_LINES_ALIKE_BY_CHANCE
            if (is_another_log or following) and not log.named:
                return
            # Two logs may begin alike, as with a health check. Then each has those rows.
            new, batch.lines = True, lead if is_another_log else []
        batch.lines.append(line)
        held += len(line.content or b"")
        if held >= size or len(batch.lines) >= _MOST_LINES_IN_A_BATCH:
            yield finished("")
            batch.lines, held = [], 0
    if log.named and end is not None and _has_text(file, reached.offset, end):
        warn(f"{log.path} ends in half a line, which is left until it is finished.")
    yield finished(_stamp(log))


def _lines(file: BufferedIOBase, start: FilePosition, end: int | None) -> Iterator[tuple[LogLine, FilePosition]]:
    """Give the whole lines that are not blank, each with the position after it."""
    offset, newlines, through = start.offset, start.newlines, start.through
    longest = 4 * limits.MAX_ROW_CHARACTERS
    content, too_long = b"", False
    while (end is None or offset < end) and (piece := file.readline(longest)):
        offset += len(piece)
        # A writer that does not append leaves zeros where its emptied file's old lines were.
        content = (content + piece).lstrip(b"\0")
        if len(content) > longest:
            content, too_long = xxhash.xxh3_64_hexdigest(content).encode(), True
        ended = piece.endswith(b"\n")
        if not ended and (too_long or len(piece) == longest):
            continue
        if not ended and not _is_whole(content):
            return
        if content := content.removeprefix(b"\xef\xbb\xbf").strip():
            before, through = through, xxhash.xxh3_64_intdigest(content, through) >> 1
            line = LogLine(newlines + 1, None if too_long else content, before, through)
            yield line, FilePosition(offset, newlines + ended, through)
        newlines, content, too_long = newlines + ended, b"", False


def _is_whole(content: bytes) -> bool:
    """Whether a last line without a line break is finished. No object's beginning is itself an object."""
    try:
        return isinstance(json.loads(content.decode(errors="replace")), dict)
    except (ValueError, RecursionError):
        return False


def _has_text(file: BufferedReader, offset: int, end: int) -> bool:
    file.seek(offset)
    return bool(file.read(max(0, min(end - offset, _CHECKED_BYTES))).strip(b"\0 \t\r\n"))


def _check(file: BufferedReader, offset: int) -> int:
    """Hash the bytes just before `offset`, from the file as it is now, and not from the reader's buffer."""
    raw = cast(FileIO, file.raw)
    place = raw.tell()
    raw.seek(max(0, offset - _CHECKED_BYTES))
    content = raw.read(min(offset, _CHECKED_BYTES))
    raw.seek(place)
    return xxhash.xxh3_64_intdigest(content) if content else -offset


def _identity(status: os.stat_result) -> str:
    return f"{status.st_dev}:{status.st_ino}"


def _stamp(log: LogFile) -> str:
    # Each rotation renames every archive, which changes its ctime, and unpacking them all again would be slow.
    changed = 0 if log.path.suffix == ".gz" else log.status.st_ctime_ns
    return f"{log.status.st_size}:{log.status.st_mtime_ns}:{changed}"
