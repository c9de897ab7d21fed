"""Users' paths, and writing a file so that no reader ever sees half of it."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL_SUFFIX = ".partial"


def user_path(given: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder. A shell leaves it as it is inside a spec, and so does Python."""
    return Path(os.path.expanduser(given))  # noqa: PTH111 (pathlib's raises for an unknown user)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary path to write to, which takes the place of `path` once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The leading dot hides it from tools that read a folder of Parquet files as one table.
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
