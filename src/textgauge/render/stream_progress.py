"""Progress through a stream, whose length is not known, so there is no bar."""

import sys
import time
from collections.abc import Callable, Mapping

_SECONDS_BETWEEN_LINES = 10


def ticker(line: str, quiet: bool) -> Callable[[Mapping[str, int]], None]:
    """It hears the totals so far, and now and then prints `line` with them on standard error."""
    due = time.monotonic() + _SECONDS_BETWEEN_LINES

    def advance(totals: Mapping[str, int]) -> None:
        nonlocal due
        if not quiet and time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            print(line.format_map(totals), file=sys.stderr)

    return advance
