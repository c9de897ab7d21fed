"""Which files the user's names, folders and patterns stand for just now, with their rotations, and opening them."""

import glob
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple

ROTATED = r"(?:[._-]\d[\dT._-]*)?(?:\.(?:gz|bz2|xz|zst))?"
"""What logrotate and Python's handlers add to a file's name."""
_IN_A_FOLDER = re.compile(rf"[^.].*\.(?:jsonl|ndjson|json|log){ROTATED}", re.IGNORECASE)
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
    path: Path
    status: os.stat_result
    named: bool
    """False for a neighbour that is read only if it turns out to be a known log under a new name."""


def find_logs(given: Sequence[Path], apart: Sequence[Path]) -> tuple[list[LogFile], list[Path]]:
    """The files, oldest first, and those of `given` that stand for none. A search passes over what is `apart`."""
    found: dict[Path, LogFile] = {}
    absent = []
    ours = [path.resolve() for path in apart]
    for one in given:
        files = []
        for path, named in _candidates(one):
            # A file may be rotated away at any moment.
            with suppress(OSError):
                if stat.S_ISREG((status := path.stat()).st_mode) and (path == one or not _within(path, ours)):
                    files.append(LogFile(path, status, named))
        found |= {file.path: file for file in files if file.named or file.path not in found}
        if not any(file.named for file in files):
            absent.append(one)
    return sorted(found.values(), key=lambda file: (file.status.st_mtime_ns, file.path)), absent


def _within(path: Path, places: Sequence[Path]) -> bool:
    return any(map(path.resolve().is_relative_to, places))


def _candidates(given: Path) -> Iterator[tuple[Path, bool]]:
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
                    yield other, any(re.fullmatch(ROTATED, other.name[cut:]) for cut in cuts)


def open_log(path: Path) -> BufferedReader:
    """In a way that lets its writer still rotate it."""
    return open(str(path), "rb", opener=_descriptor)
