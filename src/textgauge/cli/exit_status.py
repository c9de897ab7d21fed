"""How a command ends: with a gate's verdict, stopped by the user, or with a report that could not be written."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import typer

GATE_FAILED, COULD_NOT_RUN, GATE_INCONCLUSIVE = 1, 2, 3
# What a shell reports after SIGINT and SIGPIPE.
INTERRUPTED, READER_LEFT = 130, 141


def exit_by(summary: Mapping[str, Any]) -> None:
    """End with the status of the gates' verdict, unless they pass."""
    if status := {"fail": GATE_FAILED, "inconclusive": GATE_INCONCLUSIVE}.get(summary.get("verdict", "pass")):
        raise typer.Exit(status)


@contextmanager
def printed_if_report_fails(format: str) -> Iterator[None]:
    """For the call of a job that writes reports. Its result is printed before the error."""
    from textgauge.jobs.outputs import ReportNotWritten
    from textgauge.render import results

    try:
        yield
    except ReportNotWritten as error:
        results.write(error.result, sys.stdout, format)
        raise


@contextmanager
def stoppable(remedy: str = "") -> Iterator[None]:
    """For a command's work and printing. Output that cannot be written fails here, before any verdict."""
    try:
        yield
        sys.stdout.flush()
    except KeyboardInterrupt:
        print(f"Stopped. {remedy}".strip(), file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    except BrokenPipeError:
        raise typer.Exit(READER_LEFT) from None
