"""ROUGE (Lin, 2004), as rouge-score computes it, for any script."""

import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import Literal, NamedTuple, TypeVar

import regex
from rapidfuzz.distance import LCSseq

from textgauge.core.metric import Outcome, PairMetric, Score, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.segments import UNSPACED, sentences
from textgauge.core.settings import setting
from textgauge.metrics.lexical.porter import stem
from textgauge.metrics.lexical.tokenizing import LastReferences, english_only
from textgauge.metrics.rowwise_scorer import RowScorer

Gram = TypeVar("Gram", bound=Hashable)

_LETTER = r"\p{L}\p{Nd}\p{Nl}"
_SPACED = rf"[[{_LETTER}]--[{UNSPACED}]]"
_WORD = regex.compile(
    rf"{_SPACED}[{_SPACED}\p{{M}}]*(?:[\u200c\u200d][{_SPACED}\p{{M}}]+)*|[{_LETTER}]\p{{M}}*", regex.V1
)
_OTHER_LETTER = regex.compile(rf"[[{_LETTER}\p{{M}}]--\p{{ASCII}}]", regex.V1)
_ASCII_WORDS = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256))
_DISCARDED = ("tokenize=ascii discards letters outside a-z; use tokenize=unicode",)
_SHORTEST_STEMMED = 4
_MOST_WORDS = 10_000
_TOO_LONG = (f"unscored: both texts and one of their sentences have over {_MOST_WORDS:,} words; split them",)


class _CountedText(NamedTuple):
    """A text as ROUGE compares it."""

    sentences: list[list[str]]
    words: list[str]
    unigrams: Counter[str]
    bigrams: Counter[tuple[str, str]]


@dataclass(frozen=True, kw_only=True)
class ROUGE(PairMetric):
    """The overlap in words (1), in pairs of words (2), and in words that keep their order (l; lsum by sentence).

    Case and punctuation are ignored. Each part takes the reference with its best F1, and the corpus value is the
    mean of the rows.
    """

    kind = "rouge"
    scores = tuple(Score(part=part) for part in ("1", "2", "l", "lsum"))

    measure: Literal["f1", "precision", "recall"] = setting("f1", "Which side of the overlap is reported.")
    stem: bool = setting(False, "Reduce English words to their Porter stems, as most papers do.")
    split: Literal["newline", "sentence"] = setting(
        "newline", "Where sentences end for rouge.lsum: at line breaks, or also at their punctuation."
    )
    tokenize: Literal["unicode", "ascii"] = setting(
        "unicode", "Keep the letters of every script, or only a-z and digits as rouge-score does."
    )

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        warnings = english_only("stems are", self, runtime) if self.stem else []
        return RowScorer(self, partial(self._measure, LastReferences(self._read_all)), runtime, warnings=warnings)

    def _measure(self, read_references: LastReferences[list[_CountedText]], row: Row) -> Outcome:
        candidate, targets = self._read(row.candidate), self.targets(row)
        references = read_references(targets)
        if len(candidate.words) > _MOST_WORDS and any(_too_long(candidate, reference) for reference in references):
            return Outcome(None, _TOO_LONG)
        found = [_compare(candidate, reference) for reference in references]
        side = ("f1", "precision", "recall").index(self.measure)
        best = tuple([max(part, key=lambda scores: scores[0])[side] for part in zip(*found, strict=True)])
        discards = self.tokenize == "ascii" and any(map(_OTHER_LETTER.search, (row.candidate, *targets)))
        return Outcome(best, _DISCARDED if discards else ())

    def _read_all(self, texts: tuple[str, ...]) -> list[_CountedText]:
        return list(map(self._read, texts))

    def _read(self, text: str) -> _CountedText:
        parts = list(filter(None, map(self._words, text.split("\n") if self.split == "newline" else sentences(text))))
        words = list(chain.from_iterable(parts))
        return _CountedText(parts, words, Counter(words), Counter(pairwise(words)))

    def _words(self, text: str) -> list[str]:
        text = text.lower()
        if text.isascii() or self.tokenize == "ascii" or not _OTHER_LETTER.search(text):
            words = text.encode().translate(_ASCII_WORDS).decode().split()
        else:
            words = _WORD.findall(unicodedata.normalize("NFC", text))
        return [word if len(word) < _SHORTEST_STEMMED else stem(word) for word in words] if self.stem else words


def _too_long(candidate: _CountedText, reference: _CountedText) -> bool:
    """Whether rouge.lsum would need gigabytes. Two single sentences need no table."""
    every = [*candidate.sentences, *reference.sentences]
    return len(every) > 2 and min(len(candidate.words), len(reference.words), max(map(len, every))) > _MOST_WORDS


def _compare(candidate: _CountedText, reference: _CountedText) -> tuple[tuple[float, float, float], ...]:
    ours, theirs = len(candidate.words), len(reference.words)
    in_order = by_sentence = LCSseq.similarity(candidate.words, reference.words)
    if len(candidate.sentences) * len(reference.sentences) > 1:
        by_sentence = _shared(_union_matches(candidate.sentences, reference.sentences), candidate.unigrams)
    return (
        _scores(_shared(candidate.unigrams, reference.unigrams), ours, theirs),
        _scores(_shared(candidate.bigrams, reference.bigrams), ours - 1, theirs - 1),
        _scores(in_order, ours, theirs),
        _scores(by_sentence, ours, theirs),
    )


def _shared(ours: Counter[Gram], theirs: Counter[Gram]) -> int:
    return sum([a if (a := ours[gram]) < (b := theirs[gram]) else b for gram in ours.keys() & theirs.keys()])


def _scores(matches: int, ours: int, theirs: int) -> tuple[float, float, float]:
    """F1, precision and recall."""
    if not matches:
        return 0.0, 0.0, 0.0
    precision, recall = matches / ours, matches / theirs
    return 2 * precision * recall / (precision + recall), precision, recall


def _union_matches(candidate: Sequence[list[str]], reference: Sequence[list[str]]) -> Counter[str]:
    """The reference's words that lie on their sentence's longest common subsequence with any of the candidate's.

    This is ROUGE-Lsum's count of matches. A sentence's table of common subsequences is held as the bits of integers.
    """
    holding: dict[str, list[int]] = {}
    for number, other in enumerate(candidate):
        for word in set(other):
            holding.setdefault(word, []).append(number)
    found: list[str] = []
    for sentence in reference:
        places: dict[str, int] = {}
        for place, word in enumerate(sentence):
            if word in holding:
                places[word] = places.get(word, 0) | 1 << place
        union, tried = 0, set()
        # Only a sentence that holds a word not yet found can add to the union, which spares most pairs of long texts.
        for word, wanted in places.items():
            for number in holding[word]:
                if union & wanted == wanted:
                    break
                if number not in tried:
                    tried.add(number)
                    union |= _subsequence(map(places.get, candidate[number]), len(sentence))
        while union:
            found.append(sentence[place := union.bit_length() - 1])
            union ^= 1 << place
    return Counter(found)


def _subsequence(matches: Iterable[int | None], length: int) -> int:
    """The places of one longest common subsequence, given where each of the other sentence's words occurs."""
    # Crochemore et al. (2001): in each column of the table, a bit is clear where the length goes up by one.
    left = column = (1 << length) - 1
    columns, last = [], None
    for match in matches:
        if match:
            shared = column & match
            column = (column + shared) | (column - shared)
            columns.append((match, column))
        elif last:  # A run of words that match nothing acts as one.
            columns.append((0, column))
        last = match
    # Of equally long subsequences, rouge-score takes the one that drops the reference's last words first.
    places = 0
    for match, column in reversed(columns):
        stops = (match | ~column) & left
        if not stops:
            break
        stop = 1 << stops.bit_length() - 1
        places |= stop & match
        left = stop - 1 if stop & match else 2 * stop - 1
    return places
