"""Users' regular expressions, which must not be able to hang a run."""

from functools import lru_cache
from typing import Any

import regex

from textgauge.core.errors import SettingsError

SECONDS = 1.0
TOO_SLOW = f"unscored: a pattern took over {SECONDS:g} s"
_MOST_TIMEOUTS = 5


@lru_cache(maxsize=256)
def compiled(pattern: str) -> Any:
    """Raises ValueError, with the cause and the remedy, for a pattern that is not one."""
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(
            f"{pattern[:80]!r} is not a regular expression: {error}. Put \\ before a sign that stands for itself."
        ) from None


class Matcher:
    """Matches for one run. A slow match raises TimeoutError, and a few of them stop the run."""

    def __init__(self) -> None:
        self._timeouts = 0

    def matches(self, pattern: str, text: str, *, whole: bool = False) -> bool:
        try:
            return (compiled(pattern).fullmatch if whole else compiled(pattern).search)(
                text, timeout=SECONDS
            ) is not None
        except TimeoutError:
            self._timeouts += 1
            if self._timeouts <= _MOST_TIMEOUTS:
                raise
        raise SettingsError(
            f"The pattern {pattern[:80]!r} took over {SECONDS:g} s on a row, as {_MOST_TIMEOUTS} matches had before. "
            "Rewrite it so that it cannot match the same text in many ways, as (a|aa)+ can."
        )
