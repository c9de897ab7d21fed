"""METEOR (Lavie and Agarwal, 2007), as NLTK computes it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from textgauge.core.errors import ModelError
from textgauge.core.metric import Outcome, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting
from textgauge.metrics.lexical.porter import stem
from textgauge.metrics.lexical.tokenizing import WordMetric, english_only
from textgauge.metrics.lexical.wordnet import HOW_TO_GET, WordNet, find_wordnet
from textgauge.metrics.rowwise_scorer import RowScorer

Unmatched = dict[int, str]
"""Words by their place in the text, in order."""

_ALPHA, _BETA, _GAMMA = 0.9, 3.0, 0.5


@dataclass(frozen=True, kw_only=True)
class METEOR(WordMetric):
    """Words matched exactly, by English stem or as synonyms, favouring recall, with a penalty for a broken order.

    Case and punctuation are ignored. Each row takes its best reference, and the corpus value is the mean of the
    rows. Even identical texts score a little under 1.
    """

    kind = "meteor"
    fact_keys = ("wordnet",)
    former_defaults: ClassVar[Mapping[str, object]] = {"tokenize": "none"}

    synonyms: bool | None = setting(None, "Match synonyms. By default, if WordNet is installed; a warning says if not.")

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        wordnet = None if self.synonyms is False else find_wordnet()
        warnings = english_only("stems and synonyms are", self, runtime)
        if self.synonyms and not wordnet:
            raise ModelError(f"{self.label} has synonyms=true, and WordNet was not found. {HOW_TO_GET}.")
        if self.synonyms is None and not wordnet:
            warnings.append(
                f"{self.label} used no synonyms, as WordNet was not found, so it differs from NLTK's. {HOW_TO_GET}; "
                "or set synonyms=false."
            )
        metric = replace(self, synonyms=wordnet is not None)
        facts = {"wordnet": wordnet.hash} if wordnet else {}
        return RowScorer(metric, partial(metric._measure, wordnet), runtime, facts=facts, warnings=warnings)

    def _measure(self, wordnet: WordNet | None, row: Row) -> Outcome:
        words = self._words(row.candidate.lower())
        best = max(_score(words, self._words(text.lower()), wordnet) for text in self.targets(row))
        return Outcome((best,), self._script_notes(row.candidate, len(words)))


def _score(candidate: list[str], reference: list[str], wordnet: WordNet | None) -> float:
    ours, theirs = dict(enumerate(candidate)), dict(enumerate(reference))
    matches = _match(ours, theirs)
    ours, theirs = ({place: stem(word) for place, word in side.items()} for side in (ours, theirs))
    matches |= _match(ours, theirs)
    if wordnet:
        # NLTK looks up the stems, not the words.
        matches |= _match(ours, theirs, wordnet.synonyms)
    if not matches:
        return 0.0
    precision, recall = len(matches) / len(candidate), len(matches) / len(reference)
    chunks = sum(matches.get(i - 1) != j - 1 for i, j in matches.items())
    penalty = _GAMMA * (chunks / len(matches)) ** _BETA
    return float((1 - penalty) * (precision * recall / (_ALPHA * precision + (1 - _ALPHA) * recall)))


def _match(
    ours: Unmatched, theirs: Unmatched, synonyms: Callable[[str], Iterable[str]] | None = None
) -> dict[int, int]:
    """Pair each word, from the last, with the last free word that it matches. Both are removed."""
    places: dict[str, list[int]] = {}
    for place, word in theirs.items():
        places.setdefault(word, []).append(place)
    matches = {}
    for place, word in reversed(ours.items()):
        if synonyms:
            alike = [places[other] for other in synonyms(word) if places.get(other)]
            free = max(alike, key=lambda found: found[-1]) if alike else None
        else:
            free = places.get(word)
        if free:
            matches[place] = free.pop()
    for i, j in matches.items():
        del ours[i], theirs[j]
    return matches
