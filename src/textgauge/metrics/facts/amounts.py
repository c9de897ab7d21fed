"""Writing a claim's amounts as its source does where they are equal, since a small model cannot convert units."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from textgauge.metrics.text.claims import Sentence
from textgauge.metrics.text.markdown import Prose
from textgauge.metrics.text.numerals import numerals

# For each dimension, the spellings of each unit and its size. Only exact conversions are here.
_SIZES: dict[str, dict[str, float]] = {
    "time": {"sec second": 1, "min minute": 60, "hr hour": 3600, "day": 86_400, "week": 604_800},
    "calendar": {"month": 1, "year": 12, "decade": 120},
    "mass": {"mg milligram": 1, "g gram": 1e3, "kg kilo kilogram": 1e6, "tonne": 1e9},
    "length": {
        "mm millimetre millimeter": 1,
        "cm centimetre centimeter": 10,
        "metre meter": 1e3,
        "km kilometre kilometer": 1e6,
    },
    "volume": {"ml millilitre milliliter": 1, "l litre liter": 1e3},
}
_UNITS = {
    name: (kind, size) for kind, sizes in _SIZES.items() for names, size in sizes.items() for name in names.split()
}
_UNIT = re.compile(rf"[ \u00a0]?({'|'.join(_UNITS)})s?\b")
_ROUGHLY = re.compile(r"\b(?:[Aa]bout|[Aa]round|[Rr]oughly|[Aa]pproximately) \Z")
_MAY_DIFFER = re.compile(rf"(?:\d|\w ){_UNIT.pattern}|illion|thousand|(?:bout|round|oughly|ately) \W?\d")
_SHARE_ROUNDED_OFF = 0.05


class _Amount(NamedTuple):
    value: float
    dimension: str
    """That of its unit, or else its currency sign, if it has either."""
    start: int
    end: int


def restated(claims: Sequence[Sentence], source: str) -> list[Sentence]:
    """If the source has them, "120 minutes" replaces "two hours", and "about 4,870" replaces "about 5,000"."""
    found, theirs = list(claims), None
    for i, claim in enumerate(claims):
        if not _MAY_DIFFER.search(claim.text):
            continue
        prose = claim.prose
        for ours in reversed(list(_amounts(claim.text))):
            rough = _ROUGHLY.search(claim.text, max(0, ours.start - 20), ours.start)
            if claim.text[ours.start : ours.end] in source or not (rough or ours.dimension or ours.value >= 1000):
                continue
            theirs = list(_amounts(source)) if theirs is None else theirs
            # A year is a name for a time, not a quantity to round.
            slack = _SHARE_ROUNDED_OFF if rough and not claim.text[ours.start : ours.end].isdigit() else 1e-9
            same = [
                a for a in theirs if a.dimension == ours.dimension and math.isclose(a.value, ours.value, rel_tol=slack)
            ]
            if same:
                best = min(same, key=lambda amount: abs(amount.value - ours.value))
                prose = _replaced(prose, ours, source[best.start : best.end])
        found[i] = claim._replace(prose=prose)
    return found


def _amounts(text: str) -> Iterator[_Amount]:
    for numeral in numerals(text):
        written = text[numeral.start : numeral.end]
        ordinal = written.endswith(("st", "nd", "rd", "th")) and not written.endswith("thousand")
        # The half in "two and a half hours" is no amount by itself.
        if ordinal or text.endswith("and a ", 0, numeral.start):
            continue
        if unit := _UNIT.match(text, numeral.end):
            dimension, size = _UNITS[unit[1]]
            yield _Amount(numeral.value * size, dimension, numeral.start, unit.end())
        else:
            yield _Amount(numeral.value, written[0] if written[0] in "$£€" else "", numeral.start, numeral.end)


def _replaced(prose: Prose, amount: _Amount, text: str) -> Prose:
    """The new characters share the places of the old, so that a mark on them falls on what the user wrote."""
    old = prose.places[amount.start : amount.end]
    new = Prose(text, [old[i * (len(old) - 1) // max(len(text) - 1, 1)] for i in range(len(text))])
    return Prose.joined([prose[: amount.start], new, prose[amount.end :]])
