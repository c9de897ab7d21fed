"""English words as the learned metrics compare them."""

import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import regex

from textgauge.core.segments import UNSPACED
from textgauge.metrics.text.numerals import numerals

FUNCTION_WORDS = frozenset(
    (
        "a an the of in on at to for from by with as and or but is are was were be been being it its this that these "
        "those he she they we you i his her their our your him them has have had do does did will would can could may "
        "might s t who which what when where there than then so also into about "
        "isn aren wasn weren don doesn didn hasn haven hadn wouldn couldn"
    ).split()
)
# Text that has lost its markup often has a small word stuck to a name, as in "byCanada".
_WORD = regex.compile(
    rf"(?:the|is|was|by|and|in|of|to|at|on)(?=\p{{Lu}})|[{UNSPACED}]|[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+", regex.V1
)


@dataclass(frozen=True, slots=True)
class Word:
    """A word without its case, accents and plural, or a number by its value."""

    key: str | float
    start: int
    end: int

    @property
    def has_content(self) -> bool:
        return self.key not in FUNCTION_WORDS


@lru_cache(maxsize=256)
def words(text: str) -> tuple[Word, ...]:
    """The text's words and numbers, in order."""
    found, position = [], 0
    for numeral in (*numerals(text), None):
        for match in _WORD.finditer(text, position, numeral.start if numeral else len(text)):
            found.append(Word(_key(match[0]), *match.span()))
        if numeral:
            found.append(Word(numeral.value, numeral.start, numeral.end))
            position = numeral.end
    return tuple(found)


@lru_cache(maxsize=50_000)
def _key(word: str) -> str:
    bare = "".join(c for c in unicodedata.normalize("NFKD", word.casefold()) if not "\u0300" <= c <= "\u036f")
    if len(bare) < 4 or bare in FUNCTION_WORDS or bare.endswith("ss"):
        return bare
    return bare[:-3] + "y" if bare.endswith("ies") else bare.removesuffix("s")
