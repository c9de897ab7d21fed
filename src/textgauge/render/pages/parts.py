"""What a page is made of, and how it writes numbers."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from textgauge.analysis.primary_score import leading_scores
from textgauge.render.pages.charts import Chart

Entry = Mapping[str, Any]
Tone = Literal["good", "bad", "unsure", "plain"]

_MOST_LINES_IN_A_TABLE = 40


@dataclass(frozen=True)
class Cell:
    """A number, a word with a tone, or an interval to draw. A plain `str` is a cell of text."""

    kind: Literal["number", "badge", "bar"]
    text: str = ""
    tone: Tone = "plain"
    detail: str = ""
    places: Sequence[float] = ()
    """For a bar, in percent of its width: the guide, the low end, the value and the high end."""


Cells = Sequence[Sequence[str | Cell]]


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    rows: Cells

    @property
    def shown(self) -> Cells:
        return self.rows[:_MOST_LINES_IN_A_TABLE]


@dataclass(frozen=True)
class Section:
    """Left out if it has nothing to show."""

    title: str
    lead: str
    charts: Sequence[Chart] = ()
    tables: Sequence[Table] = ()


@dataclass(frozen=True)
class Verdict:
    tone: Tone
    word: str
    headline: str
    reasons: Sequence[str]


@dataclass(frozen=True)
class Card:
    """One score at a glance."""

    title: str
    figure: str
    lines: Sequence[str]
    badge: Cell | None = None


GATES: Mapping[str, tuple[Tone, str]] = {
    "pass": ("good", "Pass"),
    "fail": ("bad", "Fail"),
    "inconclusive": ("unsure", "Inconclusive"),
}


@dataclass(frozen=True)
class Scale:
    """Writes one score's numbers alike."""

    decimals: int

    @classmethod
    def of(cls, values: ArrayLike | Sequence[float | None]) -> "Scale":
        sizes = np.abs(np.asarray(values, dtype=float))
        return cls(2 if (sizes[np.isfinite(sizes)] >= 10).any() else 4)

    def __call__(self, value: float | None, sign: str = "") -> str:
        if value is None or math.isnan(value):
            return "–"
        return f"{value:{sign if value else ''},.{self.decimals}{'f' if abs(value) < 1e9 else 'e'}}".replace("-", "−")

    def span(self, entry: Entry, sign: str = "") -> str:
        return "" if entry["low"] is None else f"{self(entry['low'], sign)} to {self(entry['high'], sign)}"

    def cell(self, entry: Entry, key: str = "value", sign: str = "") -> Cell:
        """With its interval below it."""
        return Cell("number", self(entry[key], sign), detail=self.span(entry, sign))


def count(rows: int) -> Cell:
    return Cell("number", f"{rows:,}")


def rows_in_words(rows: int) -> str:
    return f"{rows:,} {'row' if rows == 1 else 'rows'}"


def p_value(p: float | None) -> Cell:
    return Cell("number", "–" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}")


def direction(higher_is_better: bool) -> str:
    return f"{'higher' if higher_is_better else 'lower'} is better"


def bars(entries: Sequence[Entry], guide: float, key: str = "value", tones: Sequence[Tone] = ()) -> list[Cell]:
    """Each entry's interval, all on one scale, beside a line at `guide`."""
    numbers = np.array([[guide, e["low"], e[key], e["high"]] for e in entries], dtype=float).reshape(-1, 4)
    numbers = np.where(np.isfinite(numbers), numbers, numbers[:, [2]])
    known = np.append(numbers[np.isfinite(numbers)], guide)
    with np.errstate(invalid="ignore"):
        places = 4 + 92 * ((numbers - known.min()) / np.ptp(known) if np.ptp(known) else numbers * 0 + 0.5)
    return [
        Cell("bar", tone=tones[i] if tones else "plain", places=row.round(1).tolist() if np.isfinite(row).all() else ())
        for i, row in enumerate(places)
    ]


def leading(names: Iterable[str], gates: Sequence[Entry] = ()) -> list[str]:
    """The scores to go into: the gated ones, failures first, then the main one of each metric."""
    main = leading_scores((name, name.partition(".")[0]) for name in names)
    urgency = ("fail", "inconclusive", "pass")
    gated = sorted(gates, key=lambda gate: (urgency.index(gate["verdict"]), gate["score"] not in main))
    return list(dict.fromkeys([*(gate["score"] for gate in gated), *main]))
