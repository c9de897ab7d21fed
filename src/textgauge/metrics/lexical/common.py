"""What the lexical metrics share: checks on languages and scripts, and arithmetic."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
import regex

from textgauge.core.metric import Floats, Metric
from textgauge.core.runtime import Runtime
from textgauge.core.segments import UNSPACED
from textgauge.core.settings import setting
from textgauge.metrics.text.characters import has_unspaced_script
from textgauge.metrics.text.language import language_code

T = TypeVar("T")

LONGEST_CACHED_WORD = 50
"""Without spaces a word may be a whole text, which a cache of words should not keep."""

_UNSPACED_RUN = regex.compile(f"[{UNSPACED}]+")
_MOST_LETTERS_IN_A_WORD = 3


def raw_setting(peer: str) -> Any:
    """The setting that turns off textgauge's normalisation, so that values match the named library's."""
    return setting(False, f"Take the characters exactly as {peer} does, so that é differs from e with an accent.")


def language(runtime: Runtime) -> str | None:
    """The run's language without its region: zh for zh-CN."""
    return language_code(runtime.lang) if runtime.lang else None


def english_only(what: str, metric: Metric, runtime: Runtime) -> list[str]:
    """A warning if the run is in another language."""
    if language(runtime) in (None, "en"):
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


def ratio(above: Floats, below: Floats) -> Floats:
    """0 where `below` is 0. NaN, which marks an unscored row, stays NaN."""
    return above / np.where(below == 0, np.inf, below)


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
