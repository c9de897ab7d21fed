"""Where a report goes, and what the user is told when it cannot be written there."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from textgauge.core.errors import StorageError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"Cannot write {path}: {error.strerror or error}."
        raise StorageError(f"{cause} Give a file that may be written, on a disk with room for it.") from error


def require_writable(path: Path) -> None:
    """Fail before any row is scored. It makes the file's folder."""
    with writing(path):
        if path.is_dir():
            raise StorageError(f"{path} is a folder. Give the name of a file to write.")
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            TemporaryFile(dir=path.parent).close()
