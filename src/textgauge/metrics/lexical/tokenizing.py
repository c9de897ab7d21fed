"""How the lexical metrics cut texts into words, and what they say where that does not suit the language."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

import regex

from textgauge.core.metric import Metric, PairMetric
from textgauge.core.runtime import Runtime
from textgauge.core.segments import UNSPACED, find_words
from textgauge.core.settings import setting
from textgauge.metrics.text.characters import has_unspaced_script, plain
from textgauge.metrics.text.language import language_code

T = TypeVar("T")

_UNSPACED_RUN = regex.compile(f"[{UNSPACED}]+")
_MOST_LETTERS_IN_A_WORD = 3


def raw_setting(peer: str) -> Any:
    """The setting that turns off textgauge's normalisation, so that values match the named library's."""
    return setting(False, f"Take the characters exactly as {peer} does, so that é differs from e with an accent.")


def english_only(what: str, metric: Metric, runtime: Runtime) -> list[str]:
    """A warning if the run is in another language."""
    if language_code(runtime.lang or "en") == "en":
        return []
    return [f"{metric.label}: {what} for English only, and the language is {runtime.lang}."]


def script_notes(text: str, words: float, remedy: str) -> tuple[str, ...]:
    """A note if a text in a script without spaces was split into so few words that they must be whole clauses."""
    most = _MOST_LETTERS_IN_A_WORD * words
    if len(text) <= most or not has_unspaced_script(text):
        return ()
    if sum(map(len, _UNSPACED_RUN.findall(text))) <= most:
        return ()
    return (f"the tokeniser does not suit a script without spaces; use {remedy}",)


class LastReferences(Generic[T]):
    """Remembers what was made of the last row's references. Rows that share them usually follow one another."""

    def __init__(self, digest: Callable[[tuple[str, ...]], T]) -> None:
        self._digest = digest
        self._last: tuple[tuple[str, ...], T] | None = None

    def __call__(self, references: tuple[str, ...]) -> T:
        last = self._last
        if last is None or last[0] != references:
            last = self._last = references, self._digest(references)
        return last[1]


@dataclass(frozen=True, kw_only=True)
class WordMetric(PairMetric):
    """A metric that finds the words of a text, unless it is told that the text is tokenised already."""

    revision = 2

    tokenize: Literal["words", "none"] = setting(
        "words", "Find the words of any script and drop punctuation, or only split tokenised text at white space."
    )

    def _words(self, text: str) -> list[str]:
        return text.split() if self.tokenize == "none" else find_words(plain(text))

    def _script_notes(self, text: str, words: int) -> tuple[str, ...]:
        return script_notes(text, words, "tokenize=words") if self.tokenize == "none" else ()
