"""Whether a text matches a regular expression. A user's pattern must not be able to hang a run."""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, ClassVar, Literal

import regex

from textgauge.core.errors import SettingsError
from textgauge.core.metric import Metric, Outcome, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting
from textgauge.metrics.corpus_columns import check_column
from textgauge.metrics.rowwise_scorer import RowScorer
from textgauge.metrics.text.characters import composed
from textgauge.rows import column_value

SECONDS = 1.0
TOO_SLOW = f"unscored: a pattern took over {SECONDS:g} s"
_MOST_TIMEOUTS = 5
_MOST_PIECES = 1_000_000
_PIECE = regex.compile(r"\\.|\[\^?\]?(?:\\.|[^\\\]\[])*+\]|\{\s*(\d+)[\d\s,]*+\}|\S", regex.DOTALL)


@lru_cache(maxsize=256)
def compiled(pattern: str) -> Any:
    """The compiled pattern. Raises ValueError, with the cause and the remedy, if it is invalid or too large."""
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
    """Matches patterns for one run. A slow match raises TimeoutError, and a few of them stop the run."""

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


@dataclass(frozen=True, kw_only=True)
class Regex(Metric):
    """Whether the candidate matches a regular expression.

    A row scores 1 or 0, so the corpus value is the share of rows that pass. The syntax is Python's, with flags
    inside the pattern, such as (?i) to ignore case. A match that takes over a second leaves its row unscored.
    """

    kind: ClassVar[str] = "regex"
    revision: ClassVar[int] = 2
    needs = ()

    pattern: str | None = setting(None, "The expression. In a spec, put double quotes around one that has a comma.")
    pattern_column: str | None = setting(None, "A column with each row's own expression, in place of pattern.")
    match: Literal["anywhere", "whole", "nowhere"] = setting(
        "anywhere", "Where it must match. whole ignores the white space around the text."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pattern:
            # Between a spec's quotes, \b is read as JSON's backspace. In a pattern it can only mean a word's edge.
            object.__setattr__(self, "pattern", self.pattern.replace("\b", r"\b"))

    def reads(self, row: Row) -> object:
        return row.candidate, self._pattern_of(row)

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        if bool(self.pattern) == bool(self.pattern_column):
            raise SettingsError(r"regex needs either pattern or pattern_column, as in 'regex:pattern=^\d+$'.")
        if self.pattern_column:
            check_column(corpus, self.pattern_column, _check_cell, self.label)
        try:
            compiled(self.pattern or "")
        except ValueError as error:
            raise SettingsError(f"{self.label}: {error}") from None
        return RowScorer(self, partial(self._measure, Matcher()))

    def _pattern_of(self, row: Row) -> str:
        cell = column_value(row.columns, self.pattern_column) if self.pattern_column else self.pattern
        return "" if cell is None else str(cell)

    def _measure(self, matcher: Matcher, row: Row) -> Outcome:
        if not (pattern := self._pattern_of(row)):
            return Outcome(None, ("unscored: no pattern",))
        whole, text = self.match == "whole", composed(row.candidate)
        try:
            found = matcher.matches(composed(pattern), text.strip() if whole else text, whole=whole)
        except TimeoutError:
            return Outcome(None, (TOO_SLOW,))
        return Outcome((float(found != (self.match == "nowhere")),))


def _check_cell(cell: object) -> None:
    if isinstance(cell, list | dict):
        raise ValueError(f"it holds a {type(cell).__name__}. Give one pattern, with | between its alternatives.")
    compiled(str(cell))
