"""Explain a row by the words that its texts share, with no model."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from textgauge.core.explanation import Against, Findings, ScoredSpan, Similarities
from textgauge.core.rows import Row
from textgauge.core.segments import find_words, word_spans
from textgauge.metrics.text.spans import Evidence, Words, listed_spans, spelling

_METHOD = "By exact word overlap, with no model: a word matches if the other text has it, in either case."


def word_overlap(row: Row, against: Against = "reference") -> Findings:
    """Compare with the source, or with the reference that shares most with the candidate. The row must have one."""
    targets = [row.source or ""] if against == "source" else row.references
    pairs = [(_shades(row.candidate, target), _shades(target, row.candidate)) for target in targets]
    shared = [sum(word.score for word in (*a, *b)) / max(len(a) + len(b), 1) for a, b in pairs]
    best = shared.index(max(shared))
    candidate, target = pairs[best]
    return Findings(
        against=against,
        reference=best,
        unsupported=_listed(row.candidate, candidate),
        missing=_listed(targets[best], target),
        method=_METHOD,
        candidate_shades=candidate,
        target_shades=target,
        similarities=partial(_similarities, row.candidate, targets[best]),
    )


def _shades(text: str, other: str) -> Sequence[ScoredSpan]:
    """A mark on each word of the text, which scores 1 if the other text has that word."""
    known = set(map(spelling, find_words(other)))
    return [ScoredSpan(start, end, float(spelling(text[start:end]) in known)) for start, end in word_spans(text)]


def _listed(text: str, shades: Sequence[ScoredSpan]) -> list[ScoredSpan]:
    """Spans of the words that the other text lacks. One runs over short shared words; a long one takes its sentence."""
    words = Words(text, [(shade.start, shade.end) for shade in shades])
    shared = np.array([shade.score for shade in shades])
    lacking = words.sizes**2 * (0.55 - shared)
    return listed_spans(words, shared, Evidence(lacking), Evidence(lacking, base=-1, whole_sentence=0.3))


def _similarities(candidate: str, target: str, most: int) -> Similarities | None:
    rows, columns = find_words(candidate), find_words(target)
    if max(len(rows), len(columns)) > most:
        return None
    first, second = (np.array([spelling(word) for word in words], dtype=object) for words in (rows, columns))
    return Similarities(np.equal.outer(first, second).astype(float), rows, columns)
