"""Amounts with their units, and whether two of them say the same."""

import math
from dataclasses import dataclass
from functools import lru_cache

import regex

from textgauge.metrics.numerals import Numeral, numerals

# For each dimension, the spellings of each unit and its size. Symbols that are English words are left out.
_TABLE: dict[str, dict[str, float]] = {
    "mass": {
        "mcg µg μg microgram": 1e-6, "mg milligram": 1e-3, "g gram": 1, "kg kilo kilogram": 1e3, "tonne ton": 1e6,
        "oz ounce": 28.3495, "lb": 453.592,
    },
    "length": {
        "mm millimetre millimeter": 1e-3, "cm centimetre centimeter": 0.01, "metre meter": 1,
        "km kilometre kilometer": 1e3, "inch inche": 0.0254, "ft foot feet": 0.3048, "yard": 0.9144, "mile": 1609.344,
    },
    "volume": {"ml millilitre milliliter": 1e-3, "l litre liter": 1, "gallon": 3.785},
    "time": {
        "ms millisecond": 1e-3, "sec second": 1, "min minute": 60, "h hr hour": 3600, "day": 86_400,
        "week": 604_800, "month": 2_629_800, "year": 31_557_600, "decade": 315_576_000,
    },
    "data": {"kb kilobyte": 1e3, "mb megabyte": 1e6, "gb gigabyte": 1e9, "tb terabyte": 1e12},
    "power": {"watt": 1, "kw kilowatt": 1e3, "mw megawatt": 1e6},
    "speed": {"mph": 1.609344, "kph km/h": 1},
    "share": {"% percent pct": 1},
    "celsius": {"°c celsius": 1}, "fahrenheit": {"°f fahrenheit": 1},
    "dollars": {"$ dollar usd": 1, "cent": 0.01}, "euros": {"€ euro eur": 1}, "sterling": {"£ gbp": 1},
    "morning": {"am a.m": 1}, "afternoon": {"pm p.m": 1},
}  # fmt: skip
_UNITS = {
    name: (kind, size) for kind, sizes in _TABLE.items() for names, size in sizes.items() for name in names.split()
}
_AFTER = regex.compile(
    r"(?::00)?[ \u00a0-]?(?:degrees )?(%|per cent|° ?[cf]|km/h|[ap]\.m|[€$£](?! ?\d)|\p{L}+)", regex.I
)
_VAGUE = regex.compile(
    r"(?i)\b(?:about|around|roughly|approximately|nearly|almost|some|over|under|than|least|most|to|close|~)\W{0,3}$"
)
_CONVERTED, _ROUGHLY = 0.03, 0.2


@dataclass(frozen=True, slots=True)
class Quantity:
    value: float
    text: str
    start: int
    dimension: str | None
    size: float
    counts: str
    """The word after it, which stands in for a unit."""
    vague: bool
    firm: bool
    """False for "one" or "first", which often count nothing."""

    def agrees_with(self, other: "Quantity") -> bool:
        tolerance = _ROUGHLY if self.vague and not 1000 <= self.value <= 2100 else 1e-9
        if self.dimension and self.dimension == other.dimension:
            tolerance = max(tolerance, _CONVERTED * (self.size != other.size))
            return math.isclose(self.value * self.size, other.value * other.size, rel_tol=tolerance)
        if self.dimension and other.dimension:
            return False
        ours, theirs = (side.value + 12 * (side.dimension == "afternoon") for side in (self, other))
        scaled = (self.value * 100, other.value) if other.dimension == "share" else (self.value, other.value * 100)
        return (
            math.isclose(self.value, other.value, rel_tol=tolerance)
            or ours == theirs
            or ("share" in (self.dimension, other.dimension) and math.isclose(*scaled, rel_tol=max(tolerance, 0.02)))
        )

    def rivals(self, other: "Quantity") -> bool:
        """Whether both could be meant for one thing: they measure alike, or differ only in the unit."""
        if self.dimension and other.dimension:
            return self.dimension == other.dimension or self.value == other.value
        return bool(self.counts) and self.counts == other.counts


@lru_cache(maxsize=64)
def quantities(text: str) -> tuple[Quantity, ...]:
    return tuple(
        _quantity(text, numeral) for numeral in numerals(text) if text[numeral.start - 1 : numeral.end] != ":00"
    )


def restated(claim: str, evidence: str) -> str:
    """The claim with each amount written as the evidence writes it, since a small model cannot convert units."""
    for ours in reversed(quantities(claim)):
        same = [theirs for theirs in quantities(evidence) if ours.firm and theirs.firm and ours.agrees_with(theirs)]
        alike = [q for q in same if q.dimension == ours.dimension or ":00" in q.text + ours.text]
        if alike and not ours.vague and ours.text not in [q.text for q in same]:
            claim = claim[: ours.start] + alike[0].text + claim[ours.start + len(ours.text) :]
    return claim


def _quantity(text: str, numeral: Numeral) -> Quantity:
    after = _AFTER.match(text, numeral.end)
    word = after[1].lower().replace(" ", "") if after else ""
    written = text[numeral.start : numeral.end]
    named = _UNITS.get(word) or _UNITS.get(word.removesuffix("s"))
    dimension, size = _UNITS.get(written.lstrip("-")[:1]) or named or (None, 1)
    return Quantity(
        value=numeral.value,
        text=text[numeral.start : after.end()]
        if after and named
        else written + ":00" * text.startswith(":00", numeral.end),
        start=numeral.start,
        dimension=dimension,
        size=size,
        counts=word.removesuffix("s"),
        vague=bool(_VAGUE.search(text, max(0, numeral.start - 16), numeral.start)),
        firm=not numeral.spelt or (numeral.value > 2 and not written.endswith(("th", "third"))) or bool(named),
    )
