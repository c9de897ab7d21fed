"""Where a candidate mentions the reference, or a rival to it. The model is told, and decides what is meant."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING

from rapidfuzz import fuzz, process

from textgauge.metrics.judge.choices import Choices
from textgauge.metrics.lexical.squad import normalise
from textgauge.metrics.text.english_words import Word, words

if TYPE_CHECKING:
    from textgauge.metrics.text.token_marks import Marked

_ARTICLES = ("a", "an", "the")
_LEAST_SIMILARITY = 78
_LEAST_LETTERS = 4
_MOST_NUMBERS = 20


class Mark(IntEnum):
    """A token's type. Trained models depend on these numbers."""

    QUESTION = 0
    CANDIDATE = 1
    SIMILAR = 2
    SHARED = 3
    MENTION = 4
    RIVAL = 5
    REFERENCE = 6
    ABSENT = 7
    RESEMBLED = 8
    FOUND = 9
    # Only from the second layout on.
    ROUNDED = 10
    NEAR = 11
    SCALED = 12
    OPPOSITE = 13
    ADDED = 14
    DROPPED = 15

    @property
    def is_in_reference(self) -> bool:
        return Mark.REFERENCE <= self <= Mark.FOUND or self is Mark.DROPPED


@dataclass(frozen=True)
class Marks:
    candidate: "Marked"
    reference: "Marked"

    @property
    def mentions(self) -> list[tuple[int, int]]:
        return [(start, end) for start, end, mark in self.candidate if mark is Mark.MENTION]


def find_marks(candidate: str, reference: str, choices: Choices | None = None) -> Marks:
    """`reference` is the right option's text, where there are choices."""
    said, wanted = words(candidate), words(reference)
    keys, said_keys = {word.key for word in wanted}, {word.key for word in said}
    alike = _alike(said_keys - keys, keys - said_keys)
    numeric = any(isinstance(key, float) for key in keys)
    marked = []
    for word in said:
        if word.key in keys and word.has_content:
            marked.append((word.start, word.end, Mark.SHARED))
        elif word.key in alike:
            marked.append((word.start, word.end, Mark.SIMILAR))
        elif numeric and isinstance(word.key, float):
            marked.append((word.start, word.end, Mark.RIVAL))
    whole = [(*span, Mark.MENTION) for span in _occurrences(wanted, said)]
    if choices:
        rivals = [text for letter, text in choices.options.items() if letter != choices.right]
        whole = [(*span, Mark.RIVAL) for text in rivals for span in _occurrences(words(text), said)] + whole
        # One option's text can lie within another's.
        whole.sort(key=lambda span: span[1] - span[0])
        whole += [
            (at, at + 1, Mark.MENTION if letter == choices.right else Mark.RIVAL)
            for letter, at in choices.letters_in(candidate)
        ]
    resembled = set(alike.values())
    states = [
        (w.start, w.end, Mark.FOUND if w.key in said_keys else Mark.RESEMBLED if w.key in resembled else Mark.ABSENT)
        for w in wanted
    ]
    return Marks(marked + whole, states)


def preselect(candidate: str, references: Sequence[str], most: int) -> list[str]:
    """The references that the candidate is likeliest to mean, likeliest first."""
    distinct = list(dict.fromkeys(text.strip() for text in references if text.strip()))
    return sorted(distinct, key=lambda text: -_overlap(candidate, text))[:most] if len(distinct) > 1 else distinct


def _overlap(candidate: str, reference: str) -> float:
    """How likely a reference is to be the one that the candidate means, to choose among many."""
    wanted = words(reference)
    whole = any(_occurrences(wanted, words(candidate)))
    return (
        2 * whole
        + _recall(wanted, words(candidate))
        + _trigram_recall(reference, candidate)
        + min(len(wanted), 5) / 100
    )


def signals(question: str, candidate: str, reference: str, marks: Marks) -> list[float]:
    """Numbers for the model's head, each about 0 to 1. Trained models depend on their order."""
    said, wanted, asked = words(candidate), words(reference), {word.key for word in words(question)}
    plain_candidate, plain_reference = normalise(candidate), normalise(reference)
    numbers = [word for word in wanted if isinstance(word.key, float)]
    return [
        float(bool(marks.mentions)),
        float(bool(plain_reference) and plain_reference in plain_candidate),
        float(any(_occurrences(said, wanted))),
        _recall(wanted, said),
        _recall([word for word in wanted if word.key not in asked], said),
        _recall([word for word in said if word.key not in asked], wanted),
        _trigram_recall(reference, candidate),
        _trigram_recall(candidate, reference),
        float(bool(numbers)),
        _recall(numbers, said),
        min(math.log1p(len(said)), 5) / 5,
        min(math.log1p(len(wanted)), 3) / 3,
    ]


def _occurrences(phrase: Sequence[Word], text: Sequence[Word]) -> Iterator[tuple[int, int]]:
    keys = [word.key for word in phrase if word.key not in _ARTICLES]
    kept = [word for word in text if word.key not in _ARTICLES]
    for i, word in enumerate(kept if keys else ()):
        if word.key == keys[0] and [later.key for later in kept[i : i + len(keys)]] == keys:
            yield word.start, kept[i + len(keys) - 1].end


def _alike(said: set[str | float], wanted: set[str | float]) -> dict[str | float, str | float]:
    """For words that are nearly in the reference, such as another spelling or a rounding, what they resemble."""
    spelt = sorted(key for key in wanted if isinstance(key, str) and len(key) >= _LEAST_LETTERS)
    numbers = sorted(key for key in wanted if isinstance(key, float))[:_MOST_NUMBERS]
    found: dict[str | float, str | float] = {}
    for key in said:
        near: list[str | float] = []
        if isinstance(key, float):
            near = [number for number in numbers if _rounds_to(key, number) or _rounds_to(number, key)]
        elif len(key) >= _LEAST_LETTERS:
            nearest = process.extractOne(key, spelt, scorer=fuzz.ratio, score_cutoff=_LEAST_SIMILARITY)
            near = [nearest[0]] if nearest else [word for word in spelt if word.startswith(key) or key.startswith(word)]
        if near:
            found[key] = near[0]
    return found


def _rounds_to(fine: float, coarse: float) -> bool:
    """Also a share that is written as a percentage."""
    rounded = not coarse.is_integer() and any(round(fine, places) == coarse for places in range(1, 7))
    return rounded or (0 < fine < 1 and math.isclose(fine * 100, coarse))


def _recall(wanted: Sequence[Word], text: Sequence[Word]) -> float:
    keys = {word.key for word in wanted if word.has_content}
    return len(keys & {word.key for word in text}) / max(len(keys), 1)


def _trigram_recall(wanted: str, text: str) -> float:
    wanted, text = (f" {normalise(side)} " for side in (wanted, text))
    grams = {wanted[i : i + 3] for i in range(len(wanted) - 2)}
    return sum(gram in text for gram in grams) / max(len(grams), 1)
