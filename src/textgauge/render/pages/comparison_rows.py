"""A comparison's table of rows: each pair, or where it is unpaired, each row of each side."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from textgauge.analysis.worst_rows import Excerpt, worst_first
from textgauge.core.metric import Floats
from textgauge.core.scored import Scored
from textgauge.jobs.compare.pairing import Pairing
from textgauge.jobs.compare.systems import Side
from textgauge.render.pages.rows import MOST_ROWS, Column, Line, Listing, line
from textgauge.stats.interval import Integers


class _Rows(NamedTuple):
    """Some of a side's rows, by their places in it."""

    side: Side
    rows: Integers

    def values(self, results: Mapping[str, Scored], score: str) -> Floats:
        return results[self.side.input][score][self.side.places[self.rows]]


def values_of(pairing: Pairing, results: Mapping[str, Scored], score: str) -> list[Floats]:
    """The base's, then the new system's."""
    return [half.values(results, score) for half in _halves(pairing)]


def compared_listing(pairings: Sequence[Pairing], results: Mapping[str, Scored], higher: Mapping[str, bool]) -> Listing:
    """`higher` has the scores to show, the leading one first, and whether higher is better for each."""
    paired, lead = pairings[0].paired, next(iter(higher))
    # A block is consecutive lines of the table, and has the rows of each side that they show.
    blocks = [_halves(pairing) for pairing in pairings]
    if not paired:
        blocks = [blocks[0][:1], *(halves[1:] for halves in blocks)]

    def values(half: int, score: str) -> Floats:
        return np.concatenate([block[half].values(results, score) for block in blocks])

    with np.errstate(invalid="ignore"):
        columns = [
            Column(f"change in {score}", values(1, score) - values(0, score), higher_is_better=up, change=True)
            if paired
            else Column(score, values(0, score), higher_is_better=up)
            for score, up in higher.items()
        ]
    places = worst_first([column.merit for column in columns])[:MOST_ROWS]
    if paired:
        names = pairings[0].base.name, pairings[0].new.name if len(pairings) == 1 else "new"
        levels = [Column(f"{lead} of {n}", values(i, lead), higher_is_better=higher[lead]) for i, n in enumerate(names)]
        columns[1:1] = levels
    lines = _lines(blocks, results, places, lead)
    return Listing(columns, columns[0], lines, "that worsened most" if paired else "that scored worst")


def _halves(pairing: Pairing) -> list[_Rows]:
    return [_Rows(pairing.base, pairing.rows[0]), _Rows(pairing.new, pairing.rows[1])]


def _lines(
    blocks: Sequence[Sequence[_Rows]], results: Mapping[str, Scored], places: Integers, lead: str
) -> Iterator[Line]:
    starts = np.cumsum([0, *(len(block[0].rows) for block in blocks)])
    chosen = [
        [(side, int(rows[place - starts[number]])) for side, rows in blocks[number]]
        for place, number in zip(places, np.searchsorted(starts, places, side="right") - 1, strict=True)
    ]
    excerpts = {
        name: Excerpt(result, [int(s.places[row]) for both in chosen for s, row in both if s.input == name], lead)
        for name, result in results.items()
    }
    for place, both in zip(places.tolist(), chosen, strict=True):
        answers = {side.name: (excerpts[side.input], int(side.places[row])) for side, row in both}
        # As in the slices' figures, the base's label of a row comes before the other's.
        labels = {column: each[row] for side, row in reversed(both) for column, each in side.slices.items()}
        yield line(place, answers, [*[both[-1][0].name] * (len(blocks) > 1), *labels.values()])
