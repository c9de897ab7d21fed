"""Labelled cases as a model's inputs, with a target for each claim and each token."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from textgauge.core.segments import Span
from textgauge.jobs.train.facts.cases import UNKNOWN, WRONG, Case, Labelled
from textgauge.jobs.train.learner import Example
from textgauge.metrics.facts.layout import Label, Output, Pair, Prepared, Sizes, Window, prepare, token_spans, windows
from textgauge.metrics.facts.tokens import Vocabulary, among

NOT_KNOWN = -1
# Varied, so that a verdict depends little on which other claims are read with it.
_SIZES = (Sizes(64, 384), Sizes(96, 512), Sizes(128, 512), Sizes(128, 512), Sizes(192, 512))
_ALL_AT_ONCE = Sizes(256, 512)
_SHARE_MIRRORED = 0.08
_MIRRORED_TOKENS, _MOST_LEFT_OUT = 160, 6


@dataclass(frozen=True, slots=True, kw_only=True)
class Lesson(Example):
    """Its `target` is 1 where some claim in it is wrong, and nobody said which."""

    starts: Sequence[int]
    labels: NDArray[np.bool_]
    """[claim, label]: which would be right."""
    tokens: NDArray[np.int8]
    """[token, output]: 1, 0 or `NOT_KNOWN`."""


def lessons_of(cases: Sequence[Case], vocabulary: Vocabulary, generator: random.Random) -> Iterator[Lesson]:
    mirrored = []
    for case, pair in zip(cases, prepare([case.pair for case in cases], vocabulary), strict=True):
        if not case.faithful and not any(span.is_wrong for span in case.spans):
            # The error may be in any claim, so they must all be read together.
            if len(found := windows(pair, vocabulary, _ALL_AT_ONCE)) == 1:
                yield _lesson(found[0], [UNKNOWN] * len(found[0].parts), _no_targets(found[0]), blamed=True)
            continue
        for window in windows(pair, vocabulary, generator.choice(_SIZES)):
            yield _labelled(window, case, pair, vocabulary)
        if pair.parts and not case.pair.question and generator.random() < _SHARE_MIRRORED:
            mirrored.append(_mirrored(case, pair, generator))
    for case, pair in zip(mirrored, prepare([case.pair for case in mirrored], vocabulary), strict=True):
        if len(found := windows(pair, vocabulary, _ALL_AT_ONCE)) == 1:
            yield _coverage(found[0], case, pair)


def _labelled(window: Window, case: Case, pair: Prepared, vocabulary: Vocabulary) -> Lesson:
    tokens, labels = _no_targets(window), []
    for part, words in zip(window.parts, window.words, strict=True):
        claim = pair.claims[part.claim]
        spans = _overlapping(case.spans, claim.span)
        places = token_spans(claim, vocabulary)[part.first : part.first + len(part.tokens.ids)] if spans else []
        hits = [_overlapping(spans, place) if place else [] for place in places]
        # A span often runs on over a full stop.
        worded = [place is not None and case.pair.text[slice(*place)] not in ".,;:" for place in places]
        touched = {span for some, word in zip(hits, worded, strict=True) if word for span in some}
        # A lead-in that claims nothing does not decide for the item that follows it.
        stated = [span for span in touched if span.labels == UNKNOWN or span.end >= claim.span[1] - 1]
        if deciding := [span for span in touched if span.is_wrong] or stated:
            labels.append(frozenset().union(*(span.labels for span in deciding)))
        else:
            # Where small talk was not marked, it passed as faithful.
            certain = len(pair.claims) == 1 or claim.is_short or any(Label.NO_CLAIM in s.labels for s in case.spans)
            labels.append(frozenset({Label.SUPPORTED} if certain else {Label.SUPPORTED, Label.NO_CLAIM}))
        tokens[words, Output.UNSUPPORTED] = [_token_target(some) for some in hits] if spans else 0
    return _lesson(window, labels, tokens)


def _token_target(spans: Sequence[Labelled]) -> int:
    if any(span.is_wrong and span.exact for span in spans):
        return 1
    return NOT_KNOWN if any(span.labels & WRONG for span in spans) else 0


def _mirrored(case: Case, pair: Prepared, generator: random.Random) -> Case:
    """The texts change places. A claim that its source supports is then a part of a source that is covered.

    So the labels that teach support also teach coverage. Units that share few words with the rest stand for all that
    an answer leaves out.
    """
    source = pair.source
    excerpt = source.excerpt([pair.query(part) for part in pair.parts], _MIRRORED_TOKENS)
    shown, said = set(excerpt.numbers), np.sort(excerpt.tokens.keys)
    unrelated = [
        unit.text
        for number, unit in enumerate(source.units)
        if number not in shown and len(keys := source.keys_of(number)) > 5 and among(keys, said).mean() < 0.5
    ]
    left_out = generator.sample(unrelated, min(len(unrelated), generator.randint(0, _MOST_LEFT_OUT)))
    cut = generator.randint(0, len(left_out))
    before, after = " ".join(left_out[:cut]) + "\n", "\n" + " ".join(left_out[cut:])
    spans = [*case.spans, Labelled(-len(before), 0), Labelled(len(case.pair.text), len(case.pair.text + after))]
    # Claims whose evidence did not fit are neither covered nor left out.
    for part in pair.parts:
        if among(part.tokens.keys, said).sum() < 0.8 * among(part.tokens.keys, source.keys).sum():
            spans.append(Labelled(*pair.claims[part.claim].span, UNKNOWN))
    text = "\n".join(" ".join((*source.units[i].headers[-1:], source.units[i].text)) for i in sorted(shown))
    return Case(Pair(text, before + case.pair.text + after), False, tuple(span.moved(len(before)) for span in spans))


def _coverage(window: Window, case: Case, pair: Prepared) -> Lesson:
    tokens = _no_targets(window)
    for unit, place in window.units:
        spans = _overlapping(case.spans, pair.source.units[unit].span)
        tokens[place, Output.COVERED] = 0 if any(s.is_wrong for s in spans) else NOT_KNOWN if spans else 1
    return _lesson(window, [UNKNOWN] * len(window.parts), tokens)


def _overlapping(spans: Sequence[Labelled], place: Span) -> list[Labelled]:
    return [span for span in spans if span.start < place[1] and place[0] < span.end]


def _no_targets(window: Window) -> NDArray[np.int8]:
    return np.full((len(window.ids), len(Output)), NOT_KNOWN, np.int8)


def _lesson(
    window: Window, labels: Sequence[frozenset[Label]], tokens: NDArray[np.int8], *, blamed: bool = False
) -> Lesson:
    allowed = np.array([[label in some for label in Label] for some in labels])
    return Lesson(window.ids, (), float(blamed), starts=window.starts, labels=allowed, tokens=tokens)
