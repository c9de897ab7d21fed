"""What to say of a model's file that cannot be used."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from textgauge.core.errors import ModelError

_LONGEST_CAUSE = 300
# By its words, since MPS, the CPU's allocator and a failed mapping raise no type of their own.
_NO_MEMORY = re.compile(r"out of memory|(can't|cannot) allocate memory|bad_alloc", re.IGNORECASE)


@contextmanager
def reading(path: Path, remedy: str = "Delete it, and download or copy the model again.") -> Iterator[None]:
    """Whatever fails within is put down to this file or folder. Parsers raise every type for one that is damaged."""
    try:
        yield
    except ModelError:
        raise
    except BaseException as error:
        # A panic in a library that is written in Rust is no Exception.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        cause = f"it has no {error}" if isinstance(error, KeyError) else first_line(error)
        if is_out_of_memory(error):
            cause, remedy = "memory ran out", "Free some, raise any `ulimit -v`, or name a smaller model."
        elif isinstance(error, PermissionError):
            cause, remedy = "permission is denied", "Let this user read it."
        raise ModelError(f"Cannot read {path}: {cause}. {remedy}") from error


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error)))


def unfit(folder: Path, fault: str) -> ModelError:
    """The error for weights that are not what the model's configuration describes."""
    return ModelError(f"The weights in {folder} do not fit its config.json: {fault}. Download or save the model again.")


def first_line(error: BaseException) -> str:
    """The start of a library's message, to quote as a cause."""
    return str(error).strip().partition("\n")[0][:_LONGEST_CAUSE].rstrip(".")
