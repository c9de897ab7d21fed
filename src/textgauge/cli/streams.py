"""Standard output and error, through which no text can reach a CI log as a command."""

import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from textgauge.core.printable import printable_output


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Both in UTF-8, and with all that is printed passed through `printable_output`."""
    # A scheduler may start us with a stream closed. The exit status still carries the verdict.
    streams = [stream or Path(os.devnull).open("w") for stream in (sys.stdout, sys.stderr)]  # noqa: SIM115
    for stream in streams:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Rows that go to a file, as CSV may, stay exactly as they are.
    sys.stdout, sys.stderr = streams[0] if _is_file(streams[0]) else _Guarded(streams[0]), _Guarded(streams[1])
    try:
        yield
    finally:
        sys.stdout, sys.stderr = streams


def _is_file(stream: TextIO) -> bool:
    with suppress(OSError, ValueError):
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    return False


class _Guarded:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        # Libraries tell a text stream by its refusing bytes.
        self._stream.write(printable_output(text) if isinstance(text, str) and text != "\n" else text)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
