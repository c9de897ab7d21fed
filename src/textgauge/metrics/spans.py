"""From a score for each word to the few spans that are worth reading.

The constants were chosen on the half of each data set that benchmarks/explain.py does not report.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from statistics import fmean

import regex

from textgauge.core.explanation import Mark
from textgauge.core.segments import Span, sentence_spans

# Evidence is a word's weight times how far its score lies below the limit, and adds up over a span.
_LIMIT = 0.55
_ENOUGH_EVIDENCE = 0.7
_FULL_WORD_BYTES = 6
# A span's score is averaged with this many words at the limit, since a few words may match badly by chance.
_DOUBT_OF_A_SENTENCE, _DOUBT_OF_A_PART = 3, 6
# A free paraphrase is middling throughout, so a middling span is listed only if it stands out from its text.
_PLAINLY_BAD, _STANDS_OUT_BY = 0.41, 0.2
# Headlines and chat turns run into the next sentence with no full stop.
_UNMARKED_END = regex.compile(
    r"(?<=:)\s+(?=\p{Lu})|\s(?<=\b[\p{Ll}\d]+\s)"
    r"(?=(?:The|Th[ie]se?|That|There|They|We|He|She|It|You|An?|As|At|In|On|If|Is|But|For|Wh\w+|How|Please|Thanks?)\b)"
)


def weak_spans(text: str, words: Sequence[Mark], *, every_word: bool = False) -> list[Mark]:
    """The sentences, or runs of words within one, that score badly, worst first.

    A weak word or two among good ones is passed over as rewording, unless `every_word` is set.
    """
    starts = [word.start for word in words]
    found: list[Mark] = []
    for start, end in _sentences(text):
        if inside := words[bisect_left(starts, start) : bisect_left(starts, end)]:
            found += _within(text, (start, end), inside, 0 if every_word else _ENOUGH_EVIDENCE)
    if found and not every_word:
        bar = max(_PLAINLY_BAD, fmean(word.score for word in words) - _STANDS_OUT_BY)
        found = [mark for mark in found if mark.score < bar]
    return [mark._replace(score=max(mark.score, 0.0)) for mark in sorted(found, key=lambda mark: mark.score)]


def _sentences(text: str) -> Iterator[Span]:
    for start, end in sentence_spans(text):
        for gap in _UNMARKED_END.finditer(text, start, end):
            yield start, gap.start()
            start = gap.end()
        yield start, end


def _within(text: str, sentence: Span, words: Sequence[Mark], enough: float) -> Iterator[Mark]:
    # Short words are mostly grammar, and find a match in any text. Bytes make a Chinese character three letters.
    weights = [min(len(text[start:end].encode()) / _FULL_WORD_BYTES, 1) ** 2 for start, end, _ in words]
    evidence = [weight * (_LIMIT - word.score) for weight, word in zip(weights, words, strict=True)]
    if (
        sum(evidence) >= min(_ENOUGH_EVIDENCE, sum(weights) * _LIMIT / 2)
        and fmean(word.score for word in words) < _PLAINLY_BAD
        and all(total < _ENOUGH_EVIDENCE for _, _, total in _runs([-each for each in evidence]))
    ):
        yield Mark(*sentence, _LIMIT - sum(evidence) / (sum(weights) + _DOUBT_OF_A_SENTENCE))
        return
    for first, stop, total in _runs(evidence):
        if total >= enough:
            score = _LIMIT - total / (sum(weights[first:stop]) + _DOUBT_OF_A_PART)
            yield Mark(words[first].start, words[stop - 1].end, score)


def _runs(evidence: Sequence[float]) -> Iterator[tuple[int, int, float]]:
    """Each run with a positive sum, up to where that sum peaks. Enough evidence the other way ends a run."""
    first = 0
    while first < len(evidence):
        total, peak, stop = 0.0, 0.0, first + 1
        for index in range(first, len(evidence)):
            total += evidence[index]
            if total > peak:
                peak, stop = total, index + 1
            elif total <= max(0, peak - _ENOUGH_EVIDENCE):
                break
        if peak:
            yield first, stop, peak
        first = stop
