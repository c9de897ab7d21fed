"""From each token's best cosine to the words and spans of the original texts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textgauge.core.explanation import Against, Findings, Mark, Similarities
from textgauge.core.metric import Floats
from textgauge.core.segments import Span, word_spans
from textgauge.metrics.overlap import spelling
from textgauge.metrics.spans import weak_spans

_METHOD = "Each word is shaded by its best match in the other text, from 0 (as in unrelated text) to 1 (the same)."
# The share of its distance from 1 that a word regains if the other text has it too.
_CREDIT_FOR_THE_SAME_WORD = 0.4
# The share of its score that a word loses if its match has a better one: then that match is spoken for.
_COST_OF_A_TAKEN_MATCH = 0.5


@dataclass(frozen=True)
class Matched:
    """A text's tokens, without the special ones."""

    text: str
    offsets: Sequence[Span]
    best: Floats
    """Each token's best cosine in the other text."""
    mutual: Floats
    """1 where the token is also the best match of its best match."""


def findings(candidate: Matched, target: Matched, floor: float, against: Against, reference: int) -> Findings:
    (first, unsupported), (second, missing) = _side(candidate, target.text, floor), _side(target, candidate.text, floor)
    return Findings(
        against=against,
        reference=reference,
        unsupported=unsupported,
        missing=missing,
        method=_METHOD,
        candidate_shades=first,
        target_shades=second,
    )


def similarities(texts: Sequence[Matched], vectors: Sequence[Floats], floor: float, most: int) -> Similarities | None:
    if max(map(len, vectors)) > most:
        return None
    rows, columns = ([side.text[start:end].strip() for start, end in side.offsets] for side in texts)
    return Similarities(np.clip((vectors[0] @ vectors[1].T - floor) / (1 - floor), 0, 1), rows, columns)


def _side(side: Matched, other: str, floor: float) -> tuple[list[Mark], list[Mark]]:
    """Each word's shade, and the spans to list. A word with no token, as past a cut, is in neither."""
    words, tokens = (np.array(spans, dtype=int).reshape(-1, 2) for spans in (word_spans(side.text), side.offsets))
    first = np.searchsorted(tokens[:, 1], words[:, 0], side="right")
    stop = np.searchsorted(tokens[:, 0], words[:, 1], side="left")
    places, first, stop = words[stop > first].tolist(), first[stop > first], stop[stop > first]

    def by_word(values: Floats) -> Floats:
        sums = np.concatenate([[0.0], np.cumsum(values)])
        return np.asarray((sums[stop] - sums[first]) / (stop - first))

    def marks(scores: Floats) -> list[Mark]:
        return [Mark(start, end, score) for (start, end), score in zip(places, scores.tolist(), strict=True)]

    shades = np.minimum((by_word(side.best) - floor) / (1 - floor), 1)
    known = {spelling(other[start:end]) for start, end in word_spans(other)}
    same = np.array([spelling(side.text[start:end]) in known for start, end in places])
    support = shades + _CREDIT_FOR_THE_SAME_WORD * same * (1 - shades)
    support -= _COST_OF_A_TAKEN_MATCH * (1 - by_word(side.mutual)) * np.maximum(support, 0)
    return marks(np.maximum(shades, 0)), weak_spans(side.text, marks(support), every_word=not known)
