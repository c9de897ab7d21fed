"""A comparison's table of rows: each pair, or where it is unpaired, each row of each side."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from textgauge.analysis.comparison import Pairing, Side
from textgauge.analysis.worst_rows import SelectedRows, worst_first
from textgauge.core.metric import Floats
from textgauge.core.result import Result
from textgauge.render.row_listing import MOST_ROWS, ListedRow, RowListing, ValueColumn, listed_row
from textgauge.render.wording import counted
from textgauge.stats.interval import Integers


class _SideRows(NamedTuple):
    """Some of a side's rows, by their places in it."""

    side: Side
    rows: Integers

    def values(self, results: Mapping[str, Result], score: str) -> Floats:
        return results[self.side.input][score][self.side.places[self.rows]]


def values_of(pairing: Pairing, results: Mapping[str, Result], score: str) -> list[Floats]:
    """The base's, then the new system's."""
    return [half.values(results, score) for half in _both_sides(pairing)]


def compared_listing(
    pairings: Sequence[Pairing], results: Mapping[str, Result], higher: Mapping[str, bool]
) -> RowListing:
    """`higher` has the scores to show, the leading one first, and whether higher is better for each."""
    paired, lead = pairings[0].paired, next(iter(higher))
    # A block is consecutive lines of the table, and has the rows of each side that they show.
    blocks = [_both_sides(pairing) for pairing in pairings]
    if not paired:
        blocks = [blocks[0][:1], *(halves[1:] for halves in blocks)]

    def values(half: int, score: str) -> Floats:
        return np.concatenate([block[half].values(results, score) for block in blocks])

    with np.errstate(invalid="ignore"):
        columns = [
            ValueColumn(f"change in {score}", values(1, score) - values(0, score), higher_is_better=up, change=True)
            if paired
            else ValueColumn(score, values(0, score), higher_is_better=up)
            for score, up in higher.items()
        ]
    places = worst_first([column.merit for column in columns])[:MOST_ROWS]
    if paired:
        names = pairings[0].base.name, pairings[0].new.name if len(pairings) == 1 else "new"
        levels = [
            ValueColumn(f"{lead} of {n}", values(i, lead), higher_is_better=higher[lead]) for i, n in enumerate(names)
        ]
        columns[1:1] = levels
    rows = _listed_rows(blocks, results, places, lead)
    unpaired = sum(len(ids) for pairing in pairings for ids in pairing.left_out)
    absent = f"This leaves out {counted(unpaired)} that only one side has." if unpaired else ""
    return RowListing(columns, columns[:1], rows, "that worsened most" if paired else "that scored worst", absent)


def _both_sides(pairing: Pairing) -> list[_SideRows]:
    return [_SideRows(pairing.base, pairing.rows[0]), _SideRows(pairing.new, pairing.rows[1])]


def _listed_rows(
    blocks: Sequence[Sequence[_SideRows]], results: Mapping[str, Result], places: Integers, lead: str
) -> Iterator[ListedRow]:
    starts = np.cumsum([0, *(len(block[0].rows) for block in blocks)])
    chosen = [
        [(side, int(rows[place - starts[number]])) for side, rows in blocks[number]]
        for place, number in zip(places, np.searchsorted(starts, places, side="right") - 1, strict=True)
    ]
    excerpts = {
        name: SelectedRows(result, [int(s.places[row]) for both in chosen for s, row in both if s.input == name], lead)
        for name, result in results.items()
    }
    for place, both in zip(places.tolist(), chosen, strict=True):
        answers = {side.name: (excerpts[side.input], int(side.places[row])) for side, row in both}
        # As in the slices' figures, the base's label of a row comes before the other's.
        labels = {column: each[row] for side, row in reversed(both) for column, each in side.slices.items()}
        system = [both[-1][0].name] if len(blocks) > 1 else []
        yield listed_row(place, answers, [*system, *labels.values()])
