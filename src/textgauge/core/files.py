"""Users' paths, and writing a file so that no reader ever sees half of it."""

import glob
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PARTIAL_SUFFIX = ".partial"


def user_path(given: str | os.PathLike[str]) -> Path:
    """The path with `~` expanded, which neither a shell does inside a spec nor Python does at all."""
    return Path(os.path.expanduser(given))  # noqa: PTH111 (pathlib's raises for an unknown user)


@contextmanager
def replacing(path: Path, *, sync: bool = True) -> Iterator[Path]:
    """Give a temporary path to write to, which takes the place of `path` once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The leading dot hides it from tools that read a folder of Parquet files as one table.
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        yield temporary
        if sync:
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
        # A file that only its owner could read must not become everyone's.
        with suppress(OSError):
            shutil.copymode(path, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def remove_leftovers(path: Path) -> None:
    """Remove what a process that was killed in `replacing(path)` left behind."""
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}{PARTIAL_SUFFIX}"):
        leftover.unlink(missing_ok=True)
