"""From each token's best match to the words and spans that have no counterpart in the other text.

A span is listed on either of two grounds. Its words are unrelated: they match no better than in unrelated text. Or
they are left over: the other text's words are all nearer to something else. The second finds an addition that is on
the subject, whose words have good cosines, as "Sundays" has with "Saturdays".
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from textgauge.core.explanation import Against, Findings, ScoredSpan, Similarities
from textgauge.core.metric import Floats
from textgauge.core.segments import Span, word_spans
from textgauge.metrics.text.spans import Evidence, Words, listed_spans
from textgauge.models.loading.tokenizer import Ids

_METHOD = "Each word is shaded by its best match in the other text, from 0 (as in unrelated text) to 1 (the same)."


class SpanWeights(NamedTuple):
    """The log odds that a span is left over, as a linear model. benchmarks/explain_fit.py fits them."""

    size: float
    """Per word: the weight of its size, as short words say little."""
    chosen: float
    """Per word: the weight of its size if it is the best match of some word in the other text."""
    spelt_alike: float
    """For each word: the share of its occurrences that the other text has too."""
    outdone: float
    """For each word: how much better its best match is matched by another word."""
    base: float
    rewording: float
    """How much the other text says in words of its own. Any may be a counterpart that the matches missed."""
    ends_at_a_pause: float
    whole_sentence: float
    short: float


LEFT_OVER = SpanWeights(
    size=1.36,
    chosen=-2.65,
    spelt_alike=-1.48,
    outdone=1.34,
    base=-1.86,
    rewording=-1.52,
    ends_at_a_pause=1.54,
    whole_sentence=3.35,
    short=-5.14,
)
# Words are unrelated as far as they match worse than the limit. A span needs more of that than a sentence does.
_UNRELATED_LIMIT, _UNRELATED_SPAN, _UNRELATED_SENTENCE = 0.38, 1.1, 0.4
# A word that the other text has as often, and matches better than this, is no part of an addition.
_PAIRED = 0.35


@dataclass(frozen=True)
class Matched:
    """A text's tokens, without the special ones."""

    text: str
    offsets: Sequence[Span]
    best: Floats
    """Each token's best cosine in the other text."""
    partner: Ids
    """Which of the other text's tokens that is. Any number outside their range stands for a special token."""


class WordMatches:
    """One text's words, with what the matches say of each. A word with no token, as past a cut, is left out."""

    def __init__(self, matched: Matched, floor: float) -> None:
        self.matched, self.floor = matched, floor
        spans = word_spans(matched.text), matched.offsets
        words, tokens = (np.array(each, dtype=int).reshape(-1, 2) for each in spans)
        first = np.searchsorted(tokens[:, 1], words[:, 0], side="right")
        stop = np.searchsorted(tokens[:, 0], words[:, 1], side="left")
        self._first, self._stop = first[stop > first], stop[stop > first]
        self.words = Words(matched.text, words[stop > first].tolist())
        self.counts = Counter(self.words.spellings)
        self.shades: Floats = np.minimum((self.by_word(matched.best) - floor) / (1 - floor), 1)

    def by_word(self, values: Floats) -> Floats:
        """For each word, the mean of its tokens' values."""
        sums = np.concatenate([[0.0], np.cumsum(values)])
        return np.asarray((sums[self._stop] - sums[self._first]) / (self._stop - self._first))

    def spelt_alike(self, other: "WordMatches") -> Floats:
        """For each word, the share of its occurrences that the other text has too."""
        return np.array([min(other.counts[word] / self.counts[word], 1.0) for word in self.words.spellings])


def signals(own: WordMatches, other: WordMatches) -> tuple[Floats, float]:
    """What the `SpanWeights` of a word multiply [word, weight], and what `rewording` does."""
    tokens, others, sizes, extents = own.matched, other.matched, own.words.sizes, own.words.extents
    chosen = own.by_word(np.isin(np.arange(len(tokens.best)), others.partner).astype(float)) > 0
    # The place after the last token stands for the special ones, which match each other fully.
    partners_best = np.append(others.best, 1.0)[np.clip(tokens.partner, -1, len(others.best))]
    outdone = own.by_word(partners_best - tokens.best) / (1 - own.floor)
    by_word = np.stack([sizes, sizes * chosen, extents * own.spelt_alike(other), extents * outdone], axis=1)
    # A word that matches nothing here is the other text's own addition, and no rewording.
    reworded = other.words.sizes * (1 - other.spelt_alike(own)) @ other.shades.clip(0)
    return by_word, float(np.log1p(3 * reworded))


def findings(candidate: Matched, target: Matched, floor: float, against: Against, reference: int) -> Findings:
    first, second = WordMatches(candidate, floor), WordMatches(target, floor)
    return Findings(
        against=against,
        reference=reference,
        unsupported=_listed(first, second),
        missing=_listed(second, first),
        method=_METHOD,
        candidate_shades=_shades(first),
        target_shades=_shades(second),
    )


def similarities(texts: Sequence[Matched], vectors: Sequence[Floats], floor: float, most: int) -> Similarities | None:
    if max(map(len, vectors)) > most:
        return None
    rows, columns = ([side.text[start:end].strip() for start, end in side.offsets] for side in texts)
    return Similarities(np.clip((vectors[0] @ vectors[1].T - floor) / (1 - floor), 0, 1), rows, columns)


def _shades(side: WordMatches) -> list[ScoredSpan]:
    return [
        ScoredSpan(*place, shade) for place, shade in zip(side.words.places, side.shades.clip(0).tolist(), strict=True)
    ]


def _listed(own: WordMatches, other: WordMatches) -> list[ScoredSpan]:
    words, weights = own.words, LEFT_OVER
    if not other.words.places:
        return listed_spans(words, own.shades, Evidence(words.sizes))
    alike = own.spelt_alike(other)
    match = np.where(alike > 0, 1.0, own.shades)
    unrelated = Evidence(
        words.sizes**2 * (_UNRELATED_LIMIT - match),
        base=-_UNRELATED_SPAN,
        whole_sentence=_UNRELATED_SPAN - _UNRELATED_SENTENCE,
    )
    by_word, rewording = signals(own, other)
    left_over = Evidence(
        by_word @ weights[: by_word.shape[1]],
        base=weights.base + weights.rewording * rewording,
        ends_at_a_pause=weights.ends_at_a_pause,
        whole_sentence=weights.whole_sentence,
        # A word or two are mostly rewording, but not if the other text has no words of its own. They may be a "not".
        short=weights.short if rewording else 0.0,
    )
    paired = np.flatnonzero((alike == 1) & (own.shades > _PAIRED))
    return listed_spans(words, match, unrelated, left_over, paired=set(paired.tolist()))
