"""How every document writes numbers, counts and lists."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from textgauge.render.document import Entry, Number

_MOST_NAMED = 3


@dataclass(frozen=True)
class Scale:
    """Writes the numbers of one score alike. Calling it gives the rounded form that a page uses."""

    decimals: int = 4
    page_decimals: int = 4

    @classmethod
    def of(cls, values: ArrayLike | Sequence[float | None]) -> "Scale":
        sizes = np.abs(np.asarray(values, dtype=float))
        return cls(page_decimals=2 if (sizes[np.isfinite(sizes)] >= 10).any() else 4)

    def __call__(self, value: float | None, sign: str = "") -> str:
        if value is None or math.isnan(value):
            return "–"
        notation = "f" if abs(value) < 1e9 else "e"
        return f"{value:{sign if value else ''},.{self.page_decimals}{notation}}".replace("-", "−")

    def number(self, value: float | None, sign: str = "") -> Number:
        return Number("-" if value is None else f"{value:{sign}.{self.decimals}f}", self(value, sign))

    def estimate(self, entry: Entry, key: str = "value", sign: str = "") -> Number:
        """With the interval from the entry's `low` to its `high`."""
        value, low, high = (self.number(entry[name], sign) for name in (key, "low", "high"))
        if entry[key] is None or entry["low"] is None:
            return value
        interval = Number(f"{low.text} to {high.text}", f"{low.rounded} to {high.rounded}")
        return Number(value.text, value.rounded, interval)


def count(rows: int) -> Number:
    return Number(f"{rows:,}")


def p_value(p: float | None) -> Number:
    return Number("-", "–") if p is None else Number("<0.001" if p < 0.001 else f"{p:.3f}")


def counted(number: int, noun: str = "row") -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def direction(higher_is_better: bool) -> str:
    return f"{'higher' if higher_is_better else 'lower'} is better"


def score_range(low: float | None, high: float | None) -> str:
    if low is None:
        return "any" if high is None else f"up to {high:g}"
    return f"from {low:g}" if high is None else f"{low:g} to {high:g}"


def listed(names: Iterable[str]) -> str:
    """The distinct names as `a, b and c`, or as `a, b, c and 2 more`."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) > _MOST_NAMED + 1:
        distinct[_MOST_NAMED:] = [f"{len(distinct) - _MOST_NAMED:,} more"]
    return " and ".join(filter(None, [", ".join(distinct[:-1]), *distinct[-1:]]))
