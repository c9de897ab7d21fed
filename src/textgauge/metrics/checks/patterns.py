"""Users' regular expressions, which must not be able to hang a run."""

from functools import lru_cache
from typing import Any

import regex

from textgauge.core.errors import SettingsError

SECONDS = 1.0
TOO_SLOW = f"unscored: a pattern took over {SECONDS:g} s"
_MOST_TIMEOUTS = 5
_MOST_PIECES = 1_000_000
_PIECE = regex.compile(r"\\.|\[\^?\]?(?:\\.|[^\\\]\[])*+\]|\{\s*(\d+)[\d\s,]*+\}|\S", regex.DOTALL)


@lru_cache(maxsize=256)
def compiled(pattern: str) -> Any:
    """Raises ValueError, with the cause and the remedy, for a pattern that is not one."""
    if _too_large(pattern):
        raise ValueError(f"{pattern[:80]!r} repeats over {_MOST_PIECES:,} pieces in all. Use smaller counts, or *.")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(
            f"{pattern[:80]!r} is not a regular expression: {error}. Put \\ before a sign that stands for itself."
        ) from None


def _too_large(pattern: str) -> bool:
    """Whether compiling it could exhaust memory. Repeats are written out, as in ((a{999}){999}){999}."""
    total, last, opened = 0, 0, []
    for piece in _PIECE.finditer(pattern):
        if piece[1] or piece[0] == "+":
            copies = last * int((piece[1] or "1")[:20])
            total, last = total + copies, last + copies
        elif piece[0] == "(":
            opened.append(total)
        else:
            total += 1
            last = total - opened.pop() if piece[0] == ")" and opened else 1
        if total > _MOST_PIECES:
            return True
    return False


class Matcher:
    """Matches for one run. A slow match raises TimeoutError, and a few of them stop the run."""

    def __init__(self) -> None:
        self._timeouts = 0

    def matches(self, pattern: str, text: str, *, whole: bool = False) -> bool:
        find = compiled(pattern).fullmatch if whole else compiled(pattern).search
        try:
            return find(text, timeout=SECONDS) is not None
        except (TimeoutError, MemoryError):
            # A pattern that calls itself without end can fill its stack before its time is up.
            self._timeouts += 1
            if self._timeouts <= _MOST_TIMEOUTS:
                raise TimeoutError from None
        raise SettingsError(
            f"The pattern {pattern[:80]!r} took over {SECONDS:g} s on a row, as {_MOST_TIMEOUTS} matches had before. "
            "Rewrite it so that it cannot match the same text in many ways, as (a|aa)+ can."
        )
