"""From evidence about each word of a text to the few spans that have no counterpart in another text."""

import math
import unicodedata
from bisect import bisect_left
from collections.abc import Container, Iterator, Sequence
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import regex

from textgauge.core.explanation import ScoredSpan
from textgauge.core.metric import Floats
from textgauge.core.segments import UNSPACED, Span, sentence_spans

SHORT_SPAN = 2
"""The most words that a short span has."""
_FULL_WORD_BYTES = 6
# A span's score is averaged with this many middling words, since a few words may match badly by chance.
_MIDDLING, _WORDS_ADDED_TO_A_SENTENCE, _WORDS_ADDED_TO_A_PART = 0.55, 3, 12
# A span that matches better than this says again what both texts say.
_REPEATED = 0.85
# Where a script has no spaces, each letter stands alone, and is about this share of a word.
_SHARE_OF_A_HAN_LETTER, _SHARE_OF_ANOTHER_LETTER = 0.5, 0.3
_UNSPACED, _HAN = regex.compile(rf"[{UNSPACED}]"), regex.compile(r"\p{Han}")
_PAUSE = regex.compile(r"[\p{Term}\p{Ps}\p{Pe}—–\n]")
_LIST_NUMBER = regex.compile(r"(?<=^[ \t#*]*)\d{1,2}[.)]\s+", regex.MULTILINE)
# Headlines and chat turns run into the next sentence with no full stop. These words have a capital only at a start.
_OPENERS = (
    "A About According After Also Although An And Are As At Because Before But By Can Could Despite Do Does During "
    "Even For From He Her Here His How However If In Is It Its Many Most My Now On Our Please She Since So Some Such "
    "Thank Thanks That The Their Then There These They This Those To We What When Where Which While Who Why With "
    "Would Yes You Your"
)
_UNMARKED_END = regex.compile(
    r"""(?<=:)\s+(?=\p{Lu})|\s(?<=\b[\p{Ll}\d]+["”)]?\s)(?=["“]?\L<openers>\b)""", openers=_OPENERS.split()
)


def spelling(word: str) -> str:
    """A key that is equal for words that differ only in case or in Unicode form."""
    return unicodedata.normalize("NFKC", word).casefold()


class Words:
    """The words of a text, which stand at `places`."""

    def __init__(self, text: str, places: Sequence[Span]) -> None:
        self.text, self.places = text, places
        self.spellings = [spelling(text[start:end]) for start, end in places]
        self.extents: Floats = np.array([1.0 if word.isascii() else _extent(word) for word in self.spellings])
        """How much of a word each is: 1, but for the letters of a script without spaces."""
        sizes = [_size(word) for word in self.spellings]
        self.sizes: Floats = np.where(self.extents < 1, self.extents, sizes)
        """How much each word says, up to 1. Short words are mostly grammar, and find a match in any text."""
        gaps = pairwise([*places, (len(text), len(text))])
        self.before_a_pause = [bool(_PAUSE.search(text, end, start)) for (_, end), (start, _) in gaps]
        self.sentences: list[tuple[Span, range]] = []
        """Where each sentence is, and which of the words it has."""
        starts = [start for start, _ in places]
        for start, end in _sentences(text):
            if inside := range(bisect_left(starts, start), bisect_left(starts, end)):
                self.sentences.append(((start, end), inside))
                self.before_a_pause[inside[-1]] = True


class Evidence(NamedTuple):
    """Evidence that a span has no counterpart. The span is listed if the terms add up to more than 0."""

    words: Floats
    """A term for each word of the text, which counts if the span has that word."""
    base: float = 0.0
    ends_at_a_pause: float = 0.0
    whole_sentence: float = 0.0
    short: float = 0.0


def listed_spans(words: Words, match: Floats, *kinds: Evidence, paired: Container[int] = ()) -> list[ScoredSpan]:
    """The sentences, or runs of words within one, for which any kind of evidence is enough. The worst come first.

    `match` says how well the other text matches each word, up to 1, and gives the spans their scores. No span
    begins or ends with one of the `paired` words, whose counterparts are certain.
    """
    weights, marks = words.sizes**2, []
    searches = [_Search(words, kind) for kind in kinds]
    for sentence, inside in words.sentences:
        for found in _merged([run for search in searches for run in search.runs(inside)]):
            kept = [index for index in found if index not in paired]
            run = range(kept[0], kept[-1] + 1) if kept else range(0)
            if not run or weights[run] @ match[run] > _REPEATED * weights[run].sum():
                continue
            added = _WORDS_ADDED_TO_A_SENTENCE if run == inside else _WORDS_ADDED_TO_A_PART
            score = (weights[run] @ match[run] + _MIDDLING * added) / (weights[run].sum() + added)
            start, end = sentence if run == inside else (words.places[run[0]][0], words.places[run[-1]][1])
            marks.append(ScoredSpan(start, end, float(score)))
    return [mark._replace(score=max(mark.score, 0.0)) for mark in sorted(marks, key=lambda mark: mark.score)]


class _Search:
    """Finds the runs of words that have enough of one kind of evidence."""

    def __init__(self, words: Words, evidence: Evidence) -> None:
        self._evidence, self._pauses = evidence, words.before_a_pause
        # Up to each word, so that a run's sum is one subtraction.
        self._sums = [0.0, *accumulate(evidence.words.tolist())]
        self._extents = [0.0, *accumulate(words.extents.tolist())]

    def runs(self, sentence: range) -> list[range]:
        """The run with the most evidence, then the same on either side of it. Or the whole sentence if it has more."""
        found, left = [], [sentence]
        while left:
            within = left.pop()
            most, run = max(self._promising(within), key=itemgetter(0), default=(-math.inf, range(0)))
            if run and within == sentence and self._total(sentence) + self._evidence.whole_sentence > max(most, 0):
                return [sentence]
            if most > 0:
                found.append(run)
                left += range(within.start, run.start), range(run.stop, within.stop)
        return found

    def _promising(self, within: range) -> Iterator[tuple[float, range]]:
        """For each word, the best run that ends with it, and the best that is not short, after their evidence."""
        sums, extents = self._sums, self._extents
        best = best_far = far = within.start
        for stop in range(within.start + 1, within.stop + 1):
            if sums[stop - 1] <= sums[best]:
                best = stop - 1
            while extents[stop] - extents[far] > SHORT_SPAN:
                if sums[far] <= sums[best_far]:
                    best_far = far
                far += 1
            if sums[stop] > sums[best]:
                yield from ((self._total(range(start, stop)), range(start, stop)) for start in {best, best_far})

    def _total(self, run: range) -> float:
        evidence, short = self._evidence, self._extents[run.stop] - self._extents[run.start] <= SHORT_SPAN
        total = evidence.base + self._sums[run.stop] - self._sums[run.start]
        if self._pauses[run.stop - 1]:
            total += evidence.ends_at_a_pause
        return total + evidence.short if short else total


def _merged(runs: Sequence[range]) -> list[range]:
    merged: list[range] = []
    for run in sorted(runs, key=lambda run: run.start):
        if merged and run.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(run.stop, merged[-1].stop))
        else:
            merged.append(run)
    return merged


def _extent(word: str) -> float:
    if _HAN.match(word):
        return _SHARE_OF_A_HAN_LETTER
    return _SHARE_OF_ANOTHER_LETTER if _UNSPACED.match(word) else 1.0


def _size(word: str) -> float:
    # In bytes, since a letter says more in most scripts that need several. A number is never grammar.
    return 1.0 if word[0].isdigit() else min(len(word.encode()) / _FULL_WORD_BYTES, 1.0)


def _sentences(text: str) -> Iterator[Span]:
    for start, end in sentence_spans(text):
        if number := _LIST_NUMBER.match(text, start, end):
            start = number.end()
        for gap in _UNMARKED_END.finditer(text, start, end):
            yield start, gap.start()
            start = gap.end()
        yield start, end
