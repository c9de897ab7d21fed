"""CIDEr-D (Vedantam et al., 2015), as pycocoevalcap computes it."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from textgauge.core.errors import InputError
from textgauge.core.files import user_path
from textgauge.core.metric import Outcome, Score, Scorer
from textgauge.core.rows import Corpus, Row, one_system
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting
from textgauge.metrics.corpus_columns import require_seen
from textgauge.metrics.lexical.tokenizing import LastReferences, WordMetric
from textgauge.metrics.rowwise_scorer import RowScorer
from textgauge.rows import read_lines

Keys = NDArray[np.uint64]
Counts = NDArray[np.int32]

_KEYS_MERGED_AT_ONCE = 1 << 20

_ORDER, _SIGMA, _SCALE = 4, 6.0, 10.0
_UNTOKENISED = re.compile(r"[a-z]{4}[.!?]\s*\Z")
_ROWS_SAMPLED = 100


def _ngram_keys(words: list[str]) -> list[list[int]]:
    """The text's n-grams of each order, as 64-bit hashes, which keep a large corpus small."""
    encoded = [word.encode() for word in words]
    tails = [encoded[start:] for start in range(_ORDER)]
    orders = (zip(*tails[:n], strict=False) for n in range(1, _ORDER + 1))
    return [list(map(xxhash.xxh3_64_intdigest, map(b" ".join, ngrams))) for ngrams in orders]


class NgramWeights:
    """An n-gram in c of N documents weighs log(N / c), and one in none of them as one in a single document."""

    def __init__(self, documents: Iterable[set[int]]) -> None:
        keys, counts = np.empty(0, np.uint64), np.empty(0, np.int32)
        pending, total = array("Q"), 0
        for document in documents:
            total += 1
            pending.extend(document)
            if len(pending) >= max(_KEYS_MERGED_AT_ONCE, len(keys) // 8):
                (keys, counts), pending = _merged(keys, counts, pending), array("Q")
        keys, counts = _merged(keys, counts, pending)

        self.empty = not len(keys)
        self.equal = bool((counts == total).all())
        """Whether every weight would be 0, as with one document, so that all are 1 instead."""
        listed = (counts > 1) & (not self.equal)
        keys, counts = keys[listed], counts[listed]
        self._others = 1.0 if self.equal else math.log(total)
        self.hash = xxhash.xxh3_64_hexdigest(
            keys.astype("<u8").tobytes() + counts.astype("<i4").tobytes(), seed=0 if self.equal else total
        )[:12]
        # A last key above all others gives every search a place to land.
        self._keys = np.append(keys, np.uint64(2**64 - 1))
        self._weights = np.append(np.log(total / counts), self._others)

    def __call__(self, keys: Iterable[int]) -> list[float]:
        wanted = np.fromiter(keys, np.uint64)
        places = self._keys.searchsorted(wanted)
        weights: list[float] = np.where(self._keys[places] == wanted, self._weights[places], self._others).tolist()
        return weights


def _merged(keys: Keys, counts: Counts, pending: "array[int]") -> tuple[Keys, Counts]:
    """Sorted keys and their counts, with each pending key counted once more."""
    more, times = np.unique(np.asarray(pending, np.uint64), return_counts=True)
    places = keys.searchsorted(more)
    known = places < keys.searchsorted(more, side="right")
    counts[places[known]] += times[known]
    return np.insert(keys, places[~known], more[~known]), np.insert(counts, places[~known], times[~known])


class _WeightedNgrams(NamedTuple):
    """A text as CIDEr compares it."""

    words: int
    vectors: list[dict[int, float]]
    """For each order, each n-gram's count times its weight."""
    norms: list[float]


@dataclass(frozen=True, kw_only=True)
class CIDEr(WordMetric):
    """Agreement with several references in n-grams, where those that are rare in the corpus count most.

    It is CIDEr-D, from 0 to 10. A row is the mean over its references, and the corpus value the mean of the rows.
    A row's value depends on the other rows' references, unless idf_corpus is given.
    """

    kind = "cider"
    fact_keys = ("idf_hash",)
    former_defaults: ClassVar[Mapping[str, object]] = {"tokenize": "none", "lowercase": False}
    scores = (Score(high=_SCALE),)

    lowercase: bool = setting(True, "Ignore case.")
    idf_corpus: str | None = setting(None, "Take the n-grams' weights from this file, one text a line.")

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        weights = NgramWeights(map(LastReferences(self._ngrams_in), self._documents(corpus)))
        if self.idf_corpus and weights.empty:
            raise InputError(f"The IDF corpus {self.idf_corpus} holds no text. Put one text on each line.")
        metric = replace(self, idf_corpus=self.idf_corpus and Path(self.idf_corpus).as_posix())
        scorer = metric.prepare_again(weights, runtime)
        scorer.warnings = tuple(self._warnings(corpus, weights))
        return scorer

    def prepare_again(self, corpus_state: NgramWeights, runtime: Runtime) -> Scorer:
        measure = partial(self._measure, corpus_state, LastReferences(partial(self._read, corpus_state)))
        scorer = RowScorer(self, measure, runtime, facts={"idf_hash": corpus_state.hash})
        scorer.corpus_state = corpus_state
        return scorer

    def _documents(self, corpus: Corpus) -> Iterable[tuple[str, ...]]:
        if self.idf_corpus:
            return ((line,) for line in read_lines(user_path(self.idf_corpus)) if line.strip())
        require_seen(corpus, self.label)
        return filter(None, map(self.targets, one_system(corpus)))

    def _warnings(self, corpus: Corpus, weights: NgramWeights) -> Iterator[str]:
        if weights.equal:
            yield (
                f"{self.label} used equal weights, as one set of references cannot tell which n-grams are rare. "
                "Score more rows, or give idf_corpus."
            )
        sample = (text for row in islice(corpus, _ROWS_SAMPLED) for text in (row.candidate, *self.targets(row)))
        if self.tokenize == "none" and any(map(_UNTOKENISED.search, sample)):
            yield (
                f"{self.label} takes the texts as tokenised, and some have punctuation joined to words. "
                "For raw text, leave out tokenize=none."
            )

    def _ngrams(self, text: str) -> list[list[int]]:
        return _ngram_keys(self._words(text.lower() if self.lowercase else text))

    def _ngrams_in(self, texts: tuple[str, ...]) -> set[int]:
        return set().union(*chain.from_iterable(map(self._ngrams, texts)))

    def _read(self, weights: NgramWeights, texts: tuple[str, ...]) -> list[_WeightedNgrams]:
        found = []
        for text in texts:
            counts = list(map(Counter, ngrams := self._ngrams(text)))
            weighed = iter(weights(chain.from_iterable(counts)))
            vectors = [{key: count * next(weighed) for key, count in order.items()} for order in counts]
            found.append(_WeightedNgrams(len(ngrams[0]), vectors, [math.hypot(*vector.values()) for vector in vectors]))
        return found

    def _measure(
        self, weights: NgramWeights, read_references: LastReferences[list[_WeightedNgrams]], row: Row
    ) -> Outcome:
        (candidate,), references = self._read(weights, (row.candidate,)), read_references(self.targets(row))
        mean = sum(_similarity(candidate, reference) for reference in references) / len(references)
        return Outcome((_SCALE * min(1.0, mean),), self._script_notes(row.candidate, candidate.words))


def _similarity(candidate: _WeightedNgrams, reference: _WeightedNgrams) -> float:
    total = 0.0
    for ours, theirs, a, b in zip(candidate.vectors, reference.vectors, candidate.norms, reference.norms, strict=True):
        if a and b:
            total += sum([min(ours[key], theirs[key]) * theirs[key] for key in ours.keys() & theirs.keys()]) / (a * b)
    return total / _ORDER * math.exp(-((candidate.words - reference.words) ** 2) / (2 * _SIGMA**2))
