"""Amounts with their units, and whether two of them say the same."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import regex

from textgauge.metrics.text.numerals import Numeral, numerals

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
_BEFORE = regex.compile(
    r"(?i)(?:\b(?:(?P<about>about|around|roughly|approximately|nearly|almost|some|close to)"
    r"|(?P<above>over|above|(?<!no )more than|at least)"
    r"|(?P<below>under|below|less than|fewer than|more than|at most|up to))"
    r"|(?P<about>~))\W{0,3}$"
)
_ORDINAL = regex.compile(r"(?i)(?:first|second|third|th|\d(?:st|nd|rd))$")
_YEAR = regex.compile(r"(?:1\d|20)\d\d")
_SCALED = regex.compile(r"(?i)(\d+)(?:\.(\d+))? ?(?:[mb]illion|trillion|thousand|[kmb]|[mbt]n)$")
_PARTS_GAP, _RANGE_GAP = regex.compile(r",? (?:and )?(?:a )?"), regex.compile(r" ?[-–] ?| (?:to|and|or) ")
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
    leeway: tuple[float, float]
    """How far below and above the value the truth may lie, as in "about 5" or "over 5"."""
    ordinal: bool
    firm: bool
    """False for "one" or "first", which often count nothing."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def agrees_with(self, other: "Quantity") -> bool:
        if self.dimension and other.dimension:
            slack = _CONVERTED if self.size != other.size else 0
            return self.dimension == other.dimension and self._overlaps(other, other.size / self.size, slack)
        ours, theirs = (side.value + 12 * (side.dimension == "afternoon") for side in (self, other))
        percent = 100 if self.dimension == "share" else 0.01 if other.dimension == "share" else None
        return self._overlaps(other, 1, 0) or ours == theirs or bool(percent and self._overlaps(other, percent, 0.02))

    def rivals(self, other: "Quantity") -> bool:
        """Whether both could be meant for one thing: they measure alike, or differ only in the unit."""
        if self.dimension and other.dimension:
            return self.dimension == other.dimension or self.value == other.value
        return bool(self.counts) and self.counts == other.counts

    def _overlaps(self, other: "Quantity", factor: float, slack: float) -> bool:
        gap = other.value * factor - self.value
        reach = self.leeway[gap > 0] + other.leeway[gap <= 0] * factor
        return abs(gap) <= reach + (slack + 1e-9) * abs(self.value)


@lru_cache(maxsize=64)
def quantities(text: str) -> tuple[Quantity, ...]:
    found: list[Quantity] = []
    for numeral in numerals(text):
        if text[numeral.start - 1 : numeral.end] != ":00":
            this = _quantity(text, numeral)
            found[-1:] = _together(found[-1], this, text) if found else [this]
    return tuple(found)


def restated(claim: str, evidence: str) -> str:
    """The claim with each amount written as the evidence writes it, since a small model cannot convert units."""
    ours, theirs = ([q for q in quantities(text) if q.firm and not q.ordinal] for text in (claim, evidence))
    for one in reversed(ours):
        exact = replace(one, leeway=(0, 0))
        same = [q for q in theirs if exact.agrees_with(replace(q, leeway=(0, 0)))]
        alike = [q for q in same if q.dimension == one.dimension or ":00" in q.text + one.text]
        if alike and one.text not in [q.text for q in same]:
            claim = claim[: one.start] + alike[0].text + claim[one.end :]
    return claim


def _quantity(text: str, numeral: Numeral) -> Quantity:
    after = _AFTER.match(text, numeral.end)
    word = after[1].lower().replace(" ", "") if after else ""
    written = text[numeral.start : numeral.end]
    named = _UNITS.get(word) or _UNITS.get(word.removesuffix("s"))
    dimension, size = _UNITS.get(written.lstrip("-")[:1]) or named or (None, 1)
    end = after.end() if after and named else numeral.end + 3 * text.startswith(":00", numeral.end)
    return Quantity(
        value=numeral.value,
        text=text[numeral.start : end],
        start=numeral.start,
        dimension=dimension,
        size=size,
        counts=word.removesuffix("s"),
        leeway=(0, 0) if _YEAR.fullmatch(text, numeral.start, end) else _leeway(text, numeral),
        ordinal=bool(_ORDINAL.search(written)),
        firm=not numeral.spelt or bool(named) or (numeral.value > 2 and not _ORDINAL.search(written)),
    )


def _leeway(text: str, numeral: Numeral) -> tuple[float, float]:
    if before := _BEFORE.search(text, max(0, numeral.start - 20), numeral.start):
        roughly = _ROUGHLY * abs(numeral.value)
        return (0, math.inf) if before["above"] else (math.inf, 0) if before["below"] else (roughly, roughly)
    # "4.9 million" has been rounded to its last digit.
    scaled = _SCALED.search(text, numeral.start, numeral.end)
    digits = float(scaled[1] + (scaled[2] or "")) if scaled else 0
    half = abs(numeral.value) / digits / 2 if digits >= 10 else 0
    return half, half


def _together(first: Quantity, second: Quantity, text: str) -> list[Quantity]:
    """Two neighbours: as one, as in "1 hour 30 minutes"; or with what a range shares, as in "5 to 10 million"."""
    gap = text[first.end : second.start]
    smaller = first.dimension and first.dimension == second.dimension and first.size > second.size
    fraction = not first.dimension and first.value.is_integer() and 0 < second.value < 1 and "." not in second.text
    if _PARTS_GAP.fullmatch(gap) and (smaller or fraction):
        value = first.value * (first.size / second.size if smaller else 1) + second.value
        return [replace(second, value=value, text=text[first.start : second.end], start=first.start, firm=True)]
    scaled = _SCALED.search(second.text)
    if _RANGE_GAP.fullmatch(gap) and scaled and (short := float(f"{scaled[1]}.{scaled[2] or 0}")) > first.value > 0:
        return [replace(first, value=first.value * round(second.value / short)), second]
    return [first, second]
