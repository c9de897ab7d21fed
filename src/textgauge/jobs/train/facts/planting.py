"""Faithful answers, each with one planted error of a kind that language models make."""

import math
import random
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from textgauge.core.segments import Span, sentence_spans
from textgauge.jobs.train.facts.cases import UNKNOWN, WRONG, Case, Labelled
from textgauge.metrics.facts.layout import Label
from textgauge.metrics.text.claims import claims_of

_CONTRADICTED, _UNSUPPORTED = frozenset({Label.CONTRADICTED}), frozenset({Label.UNSUPPORTED})
_NUMBER = re.compile(r"(?<![\w\[.,^-])\d+(?:[.,]\d+)*(?![\w\]])")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]{2,})*\b")
_APPROXIMATE = re.compile(r"(?i)(?:than|over|under|about|around|least|most|nearly|almost|before|after) \W?$")
_VERB = re.compile(r"\b(is|was|are|were|can|will|should|must|does|did)( not|not|n['’]t)?\b(?!['’])")
_CONDITION = re.compile(
    r",? (?:(?<!even )(?<!as )(?:only )?if(?= (?:you|it|they|the|your) )|unless|except|provided that|as long as) "
    r"[^,.;:]{8,}(?=\.?$)"
)
_CLAUSE = re.compile(r"(?:, (?:which|and|with|including|\w+ing)| because| due to| such as| after| in order to) [^.;]+")
_ALTERNATIVES = [
    group.split()
    for group in (
        "he she, He She, his her, himself herself, before after, more less, most least, higher lower, "
        "increase decrease, increased decreased, increases decreases, rose fell, won lost, first last, always never, "
        "larger smaller, largest smallest, above below, north south, east west, minimum maximum, required optional, "
        "includes excludes, older younger, accepted rejected, open closed, bought sold, longer shorter, men women, "
        "mother father, son daughter, positive negative, public private, early late, best worst, inside outside, "
        "two three four five six seven eight ten, minutes hours days weeks months years, million billion, "
        "daily weekly monthly, second third fourth, Monday Tuesday Wednesday Thursday Friday Saturday Sunday, "
        "January February April June July August September October November December"
    ).split(", ")
]
_OTHERS = {word: [other for other in group if other != word] for group in _ALTERNATIVES for word in group}
_ALTERNATIVE = re.compile(rf"\b(?:{'|'.join(_OTHERS)})\b")
_LEAST_NEW_WORDS, _TEXTS_TO_BORROW_FROM, _ATTEMPTS = 3, 12, 6
_SHARE_WITHOUT_EVIDENCE = 0.2


class _Edit(NamedTuple):
    """Puts `text` in place of a span of a claim."""

    start: int
    end: int
    text: str
    labels: frozenset[Label] = WRONG
    exact: bool = True


class Planter:
    """Makes unfaithful cases from the faithful ones, the same for the same seed."""

    def __init__(self, cases: Sequence[Case], seed: int) -> None:
        self._cases = [case for case in cases if case.faithful]
        self._random = random.Random(seed)

    def cases(self, each: float) -> Iterator[Case]:
        """New cases, on average `each` of them for every faithful one."""
        for case in self._cases:
            count = math.ceil(each) if self._random.random() < each % 1 else math.floor(each)
            if not count:
                continue
            claims = [claim.span for claim in claims_of(case.pair.text) if not _touches(case.spans, *claim.span)]
            if not claims:
                continue
            for _ in range(count):
                tries = (self._planted(case, claims) for _ in range(_ATTEMPTS))
                if made := next(filter(None, tries), None):
                    yield made

    def _planted(self, case: Case, claims: Sequence[Span]) -> Case | None:
        start, end = self._random.choice(claims)
        if self._random.random() < _SHARE_WITHOUT_EVIDENCE:
            return _without_evidence(case, (start, end), claims)
        kinds: list[Callable[[str, Case], _Edit | None]] = [self._number, self._number, self._name, self._name]
        kinds += [self._negation, self._opposite, self._opposite, self._roles, self._roles]
        kinds += [self._condition, self._condition, self._clause, self._sentence]
        edit = self._random.choice(kinds)(case.pair.text[start:end], case)
        if edit is None:
            return None
        first, last, text = start + edit.start, start + edit.end, case.pair.text
        shift = len(edit.text) - (last - first)
        kept = (span.moved(shift) if span.start >= last else span for span in case.spans)
        span = (first, last + shift) if edit.exact else (start, end + shift)
        pair = case.pair._replace(text=text[:first] + edit.text + text[last:])
        return Case(pair, False, (*kept, Labelled(*span, edit.labels, edit.exact)))

    def _any(self, pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
        found = list(pattern.finditer(text))
        return self._random.choice(found) if found else None

    def _number(self, claim: str, case: Case) -> _Edit | None:
        match = self._any(_NUMBER, claim)
        # "More than 30" may stay true of another number.
        if not match or _APPROXIMATE.search(claim[: match.start()]):
            return None
        others = [n for n in _NUMBER.findall(case.pair.evidence) if n not in claim and abs(len(n) - len(match[0])) < 2]
        at = self._random.choice([i for i, c in enumerate(match[0]) if c.isdigit()])
        changed = match[0][:at] + self._random.choice("123456789".replace(match[0][at], "")) + match[0][at + 1 :]
        return _Edit(*match.span(), self._random.choice(others) if others and self._random.random() < 0.6 else changed)

    def _name(self, claim: str, case: Case) -> _Edit | None:
        lender = case if self._random.random() < 0.7 else self._random.choice(self._cases)
        others = [name for name in _NAME.findall(lender.pair.evidence) if not any(w in claim for w in name.split())]
        match = self._any(_NAME, claim)
        return _Edit(*match.span(), self._random.choice(others)) if match and others else None

    def _negation(self, claim: str, case: Case) -> _Edit | None:
        match = self._any(_VERB, claim)
        return _Edit(*match.span(), match[1] if match[2] else f"{match[1]} not", _CONTRADICTED) if match else None

    def _opposite(self, claim: str, case: Case) -> _Edit | None:
        match = self._any(_ALTERNATIVE, claim)
        return _Edit(*match.span(), self._random.choice(_OTHERS[match[0]]), _CONTRADICTED) if match else None

    def _roles(self, claim: str, case: Case) -> _Edit | None:
        for one, two in pairwise(self._random.choice([_NAME, _NUMBER]).finditer(claim)):
            between = claim[one.end() : two.start()]
            if one[0] != two[0] and len(between.split()) > 1 and not re.search(r"\b(and|or|with)\b|,", between):
                return _Edit(one.start(), two.end(), two[0] + between + one[0], _CONTRADICTED)
        return None

    def _condition(self, claim: str, case: Case) -> _Edit | None:
        match = _CONDITION.search(claim)
        return _Edit(*match.span(), "", exact=False) if match and match.start() > 20 else None

    def _clause(self, claim: str, case: Case) -> _Edit | None:
        clause = claim.endswith(".") and self._borrowed(case, _CLAUSE.findall)
        return _Edit(len(claim) - 1, len(claim) - 1, clause, _UNSUPPORTED) if clause else None

    def _sentence(self, claim: str, case: Case) -> _Edit | None:
        sentence = claim.endswith(".") and self._borrowed(case, lambda text: [c.text for c in claims_of(text)])
        return _Edit(len(claim), len(claim), f" {sentence.rstrip('.')}.", _UNSUPPORTED) if sentence else None

    def _borrowed(self, case: Case, pieces: Callable[[str], list[str]]) -> str | None:
        """From other answers, the piece that is nearest to this source's topic and yet says something new."""
        known = _stems(" ".join(case.pair))
        others = [other for other in self._random.choices(self._cases, k=_TEXTS_TO_BORROW_FROM) if not other.spans]
        found = [(piece, _stems(piece)) for other in others for piece in pieces(other.pair.text)]
        new = {p: len(s & known) / len(s) for p, s in found if len(s - known) >= max(_LEAST_NEW_WORDS, len(s) / 2)}
        return max(new, key=new.__getitem__, default=None)


def _without_evidence(case: Case, claim: Span, claims: Sequence[Span]) -> Case | None:
    """The answer as it is, against a source that has lost what one claim rests on."""
    text, source = case.pair.text, case.pair.evidence
    said, spans = _stems(text[slice(*claim)]), sentence_spans(source)
    gone = sorted(spans, key=lambda span: -len(said & _stems(source[slice(*span)])))[: 2 if len(spans) > 5 else 1]
    rest = source
    for start, end in sorted(gone, reverse=True):
        rest = rest[:start] + rest[end:]
    lost = _stems(source) - _stems(rest)
    if len(spans) < 3 or source.lstrip()[0] in "{[" or len(said & lost) < max(_LEAST_NEW_WORDS, len(said) / 3):
        return None
    removed = _stems(" ".join(source[slice(*span)] for span in gone))
    stems = {span: _stems(text[slice(*span)]) for span in claims if span != claim}
    others = [span for span, some in stems.items() if some & lost or 2 * len(some & removed) >= len(some)]
    labelled = (Labelled(*claim, _UNSUPPORTED, exact=False), *(Labelled(*span, UNKNOWN) for span in others))
    return Case(case.pair._replace(evidence=rest), False, (*case.spans, *labelled))


def _touches(spans: Sequence[Labelled], start: int, end: int) -> bool:
    return any(span.start < end and start < span.end for span in spans)


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w{4,}", text.lower())}
