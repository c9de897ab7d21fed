"""English words as the learned metrics compare them, and whether a text is English at all."""

import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import regex

from textgauge.core.segments import UNSPACED
from textgauge.metrics.numerals import numerals

FUNCTION_WORDS = frozenset(
    (
        "a an the of in on at to for from by with as and or but is are was were be been being it its this that these "
        "those he she they we you i his her their our your him them has have had do does did will would can could may "
        "might s t who which what when where there than then so also into about "
        "isn aren wasn weren don doesn didn hasn haven hadn wouldn couldn"
    ).split()
)
# The commonest words of the large languages that share English's alphabet, less those that English has too.
_FOREIGN = frozenset(
    (
        "der das und ist nicht ein eine einen von zu mit für auf dem sich auch wird sind ich es im wurde le les est "
        "une du dans pour que qui pas sur au sont avec ce il je nous vous el los las una por con para está se su fue "
        "como pero y della di che è gli sono non nel alla não uma os em é um são foi het een niet zijn op voor och är "
        "att på og er ikke jest nie się w na bir ve bu için yang adalah tidak dengan ini là của và"
    ).split()
)
# Text that has lost its markup often has a small word stuck to a name, as in "byCanada".
_WORD = regex.compile(
    rf"(?:the|is|was|by|and|in|of|to|at|on)(?=\p{{Lu}})|[{UNSPACED}]|[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+", regex.V1
)
_OTHER_SCRIPT = regex.compile(r"[\p{L}--[\p{Latin}\p{Greek}\p{Common}]]|\p{Greek}{3}", regex.V1)
_SAMPLED = 2000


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


def language_notes(**texts: str) -> list[str]:
    """For a row, from its texts by their roles."""
    return [f"{role} does not look like English, which the model is for" for role in texts if _is_foreign(texts[role])]


def language_warnings(label: str, lang: str | None) -> list[str]:
    """For a run whose language the user has stated."""
    if regex.match(r"(?i)\s*eng?(?![a-z])", lang or "en"):
        return []
    return [f"{label} is for English, and the language is {lang}. Check it against people before you rely on it."]


def _is_foreign(text: str) -> bool:
    """Only where there is evidence: a name or a number belongs to no language."""
    text = text[:_SAMPLED]
    if 2 * sum(map(len, _OTHER_SCRIPT.findall(text))) > sum(map(str.isalpha, text)):
        return True
    found = _WORD.findall(text)
    # Capitals in mid-sentence are names, as in "Los Angeles", and "a", "in" or "was" are words in many languages.
    plain = {word.lower() for i, word in enumerate(found) if word.islower() or i == 0}
    foreign = len(plain & _FOREIGN)
    return foreign >= 2 and foreign > len(plain & FUNCTION_WORDS - {"a", "in", "was", "an", "i", "s", "t"})
