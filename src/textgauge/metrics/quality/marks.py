"""What is worked out from a candidate and a reference for a model trained on ratings: marks on words, and signals.

Trained models depend on it, as they do on `layout.py`. It needs no model, so worker processes can take a share.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from textgauge.metrics.text.english_words import words
from textgauge.metrics.text.language import language_notes
from textgauge.models.pair_inputs import MarkedText

_COMPARED_CHARACTERS = 20_000


class QualityTokenType(IntEnum):
    """A token's type. Trained models depend on these numbers."""

    REFERENCE = 0
    MISSING = 1
    CANDIDATE = 2
    ADDED = 3


class MarkedPair(NamedTuple):
    """The two texts with their marks, the signals for the model's head, and notes on the texts' language."""

    reference: MarkedText
    candidate: MarkedText
    signals: list[float]
    notes: Sequence[str]


def mark_pairs(pairs: Sequence[tuple[str, str]], *, english_against: str | None) -> Iterator[MarkedPair]:
    """Each pair is a candidate and its reference. For an English model, give what a note should call the second."""
    for candidate, reference in pairs:
        yield MarkedPair(
            _marked(reference, candidate, QualityTokenType.REFERENCE, QualityTokenType.MISSING),
            _marked(candidate, reference, QualityTokenType.CANDIDATE, QualityTokenType.ADDED),
            _signals(candidate, reference),
            language_notes(candidate=candidate, **{english_against: reference}) if english_against else (),
        )


def closest(candidate: str, references: Sequence[str]) -> str:
    """The reference that shares most with the candidate."""
    if len(references) == 1:
        return references[0]
    return max(references, key=lambda reference: math.prod(_shares(_grams(candidate, 4), _grams(reference, 4))))


def _marked(text: str, other: str, usual: QualityTokenType, absent: QualityTokenType) -> MarkedText:
    """Mark as absent the words beyond the number of times that the other text has them."""
    left, spans = Counter(word.key for word in words(other)), []
    for word in words(text):
        left[word.key] -= 1
        if left[word.key] < 0:
            spans.append((word.start, word.end, absent))
    return MarkedText(text, usual, spans)


def _signals(candidate: str, reference: str) -> list[float]:
    """The numeric features of a pair, each about 0 to 1. Trained models depend on their order."""
    said, wanted = ([word.key for word in words(text)] for text in (candidate, reference))
    ratio = math.log((len(candidate) + 5) / (len(reference) + 5))
    return [
        *_shares(_grams(candidate, 3), _grams(reference, 3)),
        *_shares(_grams(candidate, 6), _grams(reference, 6)),
        *_shares(said, wanted),
        *_shares(pairwise(said), pairwise(wanted)),
        min(max(ratio, 0), 1),
        min(max(-ratio, 0), 1),
        min(math.log1p(len(wanted)), 5) / 5,
    ]


def _grams(text: str, size: int) -> list[str]:
    text = f" {' '.join(text[:_COMPARED_CHARACTERS].lower().split())} "
    return [text[i : i + size] for i in range(max(1, len(text) - size + 1))]


def _shares(first: Iterable[Hashable], second: Iterable[Hashable]) -> tuple[float, float]:
    """The share of each text that the other has too."""
    one, other = Counter(first), Counter(second)
    shared = (one & other).total()
    return shared / max(one.total(), 1), shared / max(other.total(), 1)
