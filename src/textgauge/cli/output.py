"""What a command prints, and the status that it ends with."""

import io
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO, TypeVar

import typer

from textgauge.core.printable import printable_output

_Result = TypeVar("_Result")

GATE_FAILED, COULD_NOT_RUN, GATE_INCONCLUSIVE = 1, 2, 3
# What a shell reports after SIGINT and SIGPIPE.
INTERRUPTED, READER_LEFT = 130, 141


def exit_by(summary: Mapping[str, Any]) -> None:
    """End with the status of the gates' verdict, unless they pass."""
    if status := {"fail": GATE_FAILED, "inconclusive": GATE_INCONCLUSIVE}.get(summary.get("verdict", "pass")):
        raise typer.Exit(status)


def print_result(job: Callable[[], _Result], format: str, remedy: str = "") -> _Result:
    """Run a job, and print and return its result. `remedy` is what to say if the user stops it."""
    from textgauge.jobs.outputs import ReportNotWritten
    from textgauge.render import results

    with stoppable(remedy):
        try:
            result = job()
        except ReportNotWritten as error:
            # The work is done, so it is shown before the error.
            results.write(error.result, sys.stdout, format)
            raise
        results.write(result, sys.stdout, format)
    return result


@contextmanager
def stoppable(remedy: str = "") -> Iterator[None]:
    """Wrap a command's work and printing, so that Ctrl-C or unwritable output ends it before any verdict."""
    try:
        yield
        sys.stdout.flush()
    except KeyboardInterrupt:
        print(f"Stopped. {remedy}".strip(), file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    except BrokenPipeError:
        raise typer.Exit(READER_LEFT) from None


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Put standard output and error in UTF-8, and let no text that is printed reach a CI log as a command."""
    # A scheduler may start us with a stream closed. The exit status still carries the verdict.
    streams = [stream or Path(os.devnull).open("w") for stream in (sys.stdout, sys.stderr)]  # noqa: SIM115
    for stream in streams:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    output, errors = streams
    # Rows that go to a file, as CSV may, stay exactly as they are.
    sys.stdout = output if _is_file(output) else _Guarded(output)
    sys.stderr = _Guarded(errors)
    try:
        yield
    finally:
        sys.stdout, sys.stderr = streams


def _is_file(stream: TextIO) -> bool:
    with suppress(OSError, ValueError):
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    return False


class _Guarded:
    """A text stream that passes all that it writes through `printable_output`."""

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
