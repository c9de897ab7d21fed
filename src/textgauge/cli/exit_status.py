"""Exit statuses, and the two ways in which a user ends a command early."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

GATE_FAILED, COULD_NOT_RUN, GATE_INCONCLUSIVE = 1, 2, 3
# What a shell reports after SIGINT and SIGPIPE.
INTERRUPTED, READER_LEFT = 130, 141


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
