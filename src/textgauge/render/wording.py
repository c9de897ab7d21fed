"""The words that every document uses for numbers, counts, lists, verdicts and causes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from textgauge.render.document import Badge, Cell, Entry, Note, Number, Section, Table

VERDICT_BADGES: Mapping[str, Badge] = {
    "pass": Badge("Pass", "good"),
    "fail": Badge("Fail", "bad"),
    "inconclusive": Badge("Inconclusive", "unsure"),
}
CHANGE_BADGES: Mapping[str | None, Badge] = {
    "better": Badge("better", "good"),
    "worse": Badge("worse", "bad"),
    None: Badge("no clear change", optional=True),
}
# The most serious comes first.
CLAIM_BADGES: Mapping[str, Badge] = {
    "contradicted": Badge("contradicted", "bad"),
    "unsupported": Badge("unsupported", "unsure"),
    "supported": Badge("supported", "good"),
}
P_VALUE = {"p": "How often chance alone would give a difference this large. Below 0.05, it is called clear."}
_MOST_NAMED = 3


@dataclass(frozen=True)
class Scale:
    """Writes the numbers of one score alike. Calling it gives the rounded form that a page uses."""

    decimals: int = 4
    page_decimals: int = 4

    @classmethod
    def of(cls, values: ArrayLike | Sequence[float | None]) -> "Scale":
        """The scale for these values. If any reaches 10, a page gives them all two decimals."""
        sizes = np.abs(np.asarray(values, dtype=float))
        return cls(page_decimals=2 if (sizes[np.isfinite(sizes)] >= 10).any() else 4)

    def __call__(self, value: float | None, sign: str = "") -> str:
        """`sign` is "+" for a change, which is written with its sign unless it is zero."""
        if value is None or math.isnan(value):
            return "–"
        notation = "f" if abs(value) < 1e9 else "e"
        return f"{value:{sign if value else ''},.{self.page_decimals}{notation}}".replace("-", "−")

    def number(self, value: float | None, sign: str = "") -> Number:
        return Number("-" if value is None else f"{value:{sign}.{self.decimals}f}", self(value, sign))

    def estimate(self, entry: Entry, key: str = "value", sign: str = "") -> Number:
        """The entry's figure under `key`, with the interval from its `low` to its `high`."""
        value, low, high = (self.number(entry[name], sign) for name in (key, "low", "high"))
        if entry[key] is None or entry["low"] is None:
            return value
        interval = Number(f"{low.text} to {high.text}", f"{low.rounded} to {high.rounded}")
        return Number(value.text, value.rounded, interval)


def count(rows: int) -> Number:
    return Number(f"{rows:,}")


def p_value(p: float | None) -> Number:
    if p is None:
        return Number("-", "–")
    return Number("<0.001" if p < 0.001 else f"{p:.3f}")


def counted(number: int, noun: str = "row") -> str:
    """The number with its noun, as in `1 row` and `2 rows`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def direction(higher_is_better: bool) -> str:
    return f"{'higher' if higher_is_better else 'lower'} is better"


def score_range(low: float | None, high: float | None) -> str:
    if low is None:
        return "any" if high is None else f"up to {high:g}"
    return f"from {low:g}" if high is None else f"{low:g} to {high:g}"


def name_list(names: Iterable[str]) -> str:
    """The distinct names as `a, b and c`, or as `a, b, c and 2 more`."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) > _MOST_NAMED + 1:
        distinct[_MOST_NAMED:] = [f"{len(distinct) - _MOST_NAMED:,} more"]
    if len(distinct) > 1:
        return f"{', '.join(distinct[:-1])} and {distinct[-1]}"
    return "".join(distinct)


def gate_line(gate: Entry) -> str:
    return f"{gate['verdict'].upper()}: {gate['reason']}"


def gate_notes(summary: Entry) -> list[Note]:
    """A line for each gate, and the overall verdict where there are several."""
    gates = summary.get("gates", ())
    notes = [Note([gate_line(gate)], VERDICT_BADGES[gate["verdict"]].tone) for gate in gates]
    if len(gates) > 1:
        notes.append(Note([f"Verdict: {summary['verdict']}"], VERDICT_BADGES[summary["verdict"]].tone))
    return notes


def deciding_gates(summary: Entry) -> list[Entry]:
    """The gates whose verdict is the overall one."""
    return [gate for gate in summary["gates"] if gate["verdict"] == summary["verdict"]]


def causes_table(label: str, columns: Mapping[str, Mapping[str, int]]) -> Table:
    """How many rows have each of a metric's causes. `columns` has the counts of each system, or of all rows."""
    causes = next(iter(columns.values()))
    rows: list[list[Cell]] = [[cause, *(count(counts[cause]) for counts in columns.values())] for cause in causes]
    return Table("", [f"{label}.cause", *columns], rows)


def causes_section(tables: Sequence[Table]) -> Section:
    return Section(
        "Causes",
        "Why rows failed. retrieval: the passages lack the answer. generation: they hold it, and the reply is wrong or "
        "unsupported. refused: they hold it, and the reply declines. off_topic: the reply does not address the "
        "question.",
        blocks=tables,
    )


def usage_note(summary: Entry) -> Note:
    """The calls and tokens of each metric that costs money."""
    lines = []
    for label, usage in summary.get("usage", {}).items():
        amounts = (f"{key.replace('_', ' ')} {amount:,}" for key, amount in usage.items())
        lines.append(f"usage of {label}: {', '.join(amounts)}")
    return Note(lines)


def signatures_of(summary: Entry) -> dict[str, str]:
    return {score: entry["signature"] for score, entry in summary["scores"].items()}
