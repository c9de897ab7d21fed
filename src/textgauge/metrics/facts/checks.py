"""Direct checks of what a small model overlooks: numbers, units, dates, names and negation."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import regex
from rapidfuzz import fuzz, process

from textgauge.metrics.facts.passage import Passage, Sentence, stem
from textgauge.metrics.facts.quantities import Quantity, quantities
from textgauge.metrics.text.english_words import FUNCTION_WORDS, Word, words

_MONTHS = ("January February March April May June July August September October November December").split()
_DAYS = ("Monday Tuesday Wednesday Thursday Friday Saturday Sunday").split()
_NUMERIC_DATE = regex.compile(r"\b\d{4}-(\d\d)-\d\d|\b(\d\d?)[/.](\d\d?)[/.]\d{2,4}\b")
_NEGATORS = frozenset(("not", "no", "never", "cannot", "neither", "nor", "nobody", "nothing", "none", "without"))
_ALSO_NEGATIVE = regex.compile(
    r"(?i)\b(?:fail|refus|den[iy]|declin|lack|reject|avoid|prevent|stop|ceas|unable|un\w+(?:ed|ble|ful)|hardly|only|yet"
    r"|free|absen|miss|forg[eo]t|until|unless|few|ban|remain|still|rul\w+ out)"
)
# Capitals in mid-sentence.
_NAME = regex.compile(r"(?<=[\w,] )(?P<part>\p{Lu}\p{L}+)(?: (?P<part>\p{Lu}\p{L}+))*")
_CONTRACTED = regex.compile(r"(?i)(?<=n ?['’] ?)t\b")
_SHARED_START = 4
_LEAST_SIMILARITY = 80


class Fault(Enum):
    CONFLICT = auto()
    """The evidence says something else."""
    ABSENT_NUMBER = auto()
    ABSENT_NAME = auto()


class Finding(NamedTuple):
    fault: Fault
    reason: str


def check(claim: Sentence, evidence: Sentence, passage: Passage, other: str) -> list[Finding]:
    """What is wrong with the claim, gravest first. `other` is what a reason calls the passage."""
    found = [
        *_amounts(claim, evidence, passage, other),
        *_dates(claim, evidence, passage, other),
        *_negation(claim, evidence, other),
        *_names(claim, passage, other),
    ]
    return sorted(found, key=lambda finding: finding.fault.value)


def _amounts(claim: Sentence, evidence: Sentence, passage: Passage, other: str) -> Iterator[Finding]:
    claimed = quantities(claim.text)
    unclaimed = [q for q in quantities(evidence.text) if q.firm and not any(ours.agrees_with(q) for ours in claimed)]
    for ours in claimed:
        if not ours.firm or any(map(ours.agrees_with, quantities(evidence.text))):
            continue
        rival = next(filter(ours.rivals, unclaimed), None)
        # A long text has most small numbers somewhere. Against a rival, only one of the same kind will do.
        if any(
            ours.agrees_with(q) and (not rival or q.dimension == ours.dimension) for q in _distinct_amounts(passage)
        ):
            continue
        if rival:
            yield Finding(Fault.CONFLICT, f"{ours.text} where the {other} has {rival.text}")
        else:
            yield Finding(Fault.ABSENT_NUMBER, f"{ours.text} is not in the {other}")


@lru_cache(maxsize=32)
def _distinct_amounts(passage: Passage) -> list[Quantity]:
    return list({(q.value, q.dimension, q.size, q.leeway): q for q in quantities(passage.text)}.values())


def _dates(claim: Sentence, evidence: Sentence, passage: Passage, other: str) -> Iterator[Finding]:
    for names in (_MONTHS, _DAYS):
        claimed = _named(claim.text).intersection(names)
        rivals = _named(evidence.text).intersection(names) - claimed
        for name in sorted(claimed - _named(passage.text, True)) if rivals else ():
            yield Finding(Fault.CONFLICT, f"{name} where the {other} has {min(rivals)}")


@lru_cache(maxsize=64)
def _named(text: str, leniently: bool = False) -> frozenset[str]:
    """The months and days in a text. Leniently, also in lower case, cut short or in figures."""
    if not leniently:
        return frozenset(regex.findall(r"(?<=.)\b\w+", text)).intersection((*_MONTHS, *_DAYS))
    written = set(regex.findall(r"\w+", text.title()))
    found = {name for name in (*_MONTHS, *_DAYS) if written & {name, f"{name}s", name[:3], name[:4]}}
    figures = {int(part) for match in _NUMERIC_DATE.findall(text) for part in match if part}
    return frozenset(found | {_MONTHS[number - 1] for number in figures if 1 <= number <= 12})


def _negation(claim: Sentence, evidence: Sentence, other: str) -> Iterator[Finding]:
    """One of two sentences denies a word that the other, which denies nothing, states."""
    # With other words as well, it may be the same thing said by its opposite.
    if claim.stems - evidence.stems - set(map(stem, _NEGATORS)):
        return
    for denying, stating in ((claim, evidence), (evidence, claim)):
        cues = {cue.lower() for cue in _ALSO_NEGATIVE.findall(stating.text)}
        if list(_denied(stating)) or cues - {cue.lower() for cue in _ALSO_NEGATIVE.findall(denying.text)}:
            continue
        for word in _denied(denying):
            stated = [one for one in denying.words if one.key == word.key]
            if len(stated) == 1 and stem(word.key) in stating.stems:
                text = denying.text[word.start : word.end]
                yield Finding(
                    Fault.CONFLICT, f'"{text}" is denied {f"in the {other}" if stating is claim else "here"} only'
                )
                return


def _denied(sentence: Sentence) -> Iterator[Word]:
    """The first word of content after each negation."""
    for i, word in enumerate(sentence.words):
        if word.key in _NEGATORS or _CONTRACTED.match(sentence.text, word.start):
            following = next((later for later in sentence.words[i + 1 : i + 5] if later.has_content), word)
            numbered = word.key == "no" and isinstance(following.key, float)
            if following.key not in ("only", "just") and not numbered:
                yield following


def _names(claim: Sentence, passage: Passage, other: str) -> Iterator[Finding]:
    names = list(_NAME.finditer(claim.text))
    # In a headline, capitals mark no names.
    if 2 * sum(len(name.captures("part")) for name in names) > len(claim.words) > 8:
        return
    keys, starts, initials = _vocabulary(passage)
    for name in names:
        parts = name.captures("part")
        if len(parts) > 1 and "".join(part[0] for part in parts).lower() in keys:
            continue
        for part in parts:
            key = str(words(part)[0].key) if len(part) > 2 and words(part) else ""
            spelt_out = part.isupper() and part in initials
            if (
                not key
                or spelt_out
                or key in FUNCTION_WORDS
                or key[:_SHARED_START] in starts
                or part in _named(passage.text, True)
            ):
                continue
            if not process.extractOne(key, keys, scorer=fuzz.ratio, score_cutoff=_LEAST_SIMILARITY):
                yield Finding(Fault.ABSENT_NAME, f"{part} is not in the {other}")


@lru_cache(maxsize=32)
def _vocabulary(passage: Passage) -> tuple[set[str], set[str], str]:
    """Its words; their starts, which England and English share; and the first letters of those with capitals."""
    keys = {str(word.key) for sentence in passage.sentences for word in sentence.words}
    starts = {key[:length] for key in keys for length in (_SHARED_START - 1, _SHARED_START)}
    return keys, starts, "".join(regex.findall(r"\b\p{Lu}", passage.text))
