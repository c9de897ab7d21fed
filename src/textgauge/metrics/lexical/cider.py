"""CIDEr-D (Vedantam et al., 2015), as pycocoevalcap computes it."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import ClassVar, NamedTuple

from textgauge.core.errors import InputError
from textgauge.core.files import user_path
from textgauge.core.metric import Outcome, Score, Scorer
from textgauge.core.rows import Corpus, Row, one_system
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting
from textgauge.metrics.corpus_columns import require_seen
from textgauge.metrics.lexical.common import LastReferences
from textgauge.metrics.lexical.ngram_weights import NgramWeights, ngram_keys
from textgauge.metrics.lexical.word_metric import WordMetric
from textgauge.metrics.rowwise_scorer import RowScorer
from textgauge.rows import read_lines

_ORDER, _SIGMA, _SCALE = 4, 6.0, 10.0
_UNTOKENISED = re.compile(r"[a-z]{4}[.!?]\s*\Z")
_ROWS_SAMPLED = 100


class _Text(NamedTuple):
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

    lowercase: bool = setting(True, "Ignore case.")
    idf_corpus: str | None = setting(None, "Take the n-grams' weights from this file, one text a line.")

    @property
    def scores(self) -> tuple[Score, ...]:
        return (Score(high=_SCALE),)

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
        return ngram_keys(self._words(text.lower() if self.lowercase else text), _ORDER)

    def _ngrams_in(self, texts: tuple[str, ...]) -> set[int]:
        return set().union(*chain.from_iterable(map(self._ngrams, texts)))

    def _read(self, weights: NgramWeights, texts: tuple[str, ...]) -> list[_Text]:
        found = []
        for text in texts:
            counts = list(map(Counter, ngrams := self._ngrams(text)))
            weighed = iter(weights(chain.from_iterable(counts)))
            vectors = [{key: count * next(weighed) for key, count in order.items()} for order in counts]
            found.append(_Text(len(ngrams[0]), vectors, [math.hypot(*vector.values()) for vector in vectors]))
        return found

    def _measure(self, weights: NgramWeights, read_references: LastReferences[list[_Text]], row: Row) -> Outcome:
        (candidate,), references = self._read(weights, (row.candidate,)), read_references(self.targets(row))
        mean = sum(_similarity(candidate, reference) for reference in references) / len(references)
        return Outcome((_SCALE * min(1.0, mean),), self._script_notes(row.candidate, candidate.words))


def _similarity(candidate: _Text, reference: _Text) -> float:
    total = 0.0
    for ours, theirs, a, b in zip(candidate.vectors, reference.vectors, candidate.norms, reference.norms, strict=True):
        if a and b:
            total += sum([min(ours[key], theirs[key]) * theirs[key] for key in ours.keys() & theirs.keys()]) / (a * b)
    return total / _ORDER * math.exp(-((candidate.words - reference.words) ** 2) / (2 * _SIGMA**2))
