"""Cut a text into the pieces that a terminal or a page shades."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from textgauge.core.explanation import Mark

# The scores below which a word gets one more step of colour.
STEPS = (0.8, 0.6, 0.4, 0.2)


class Piece(NamedTuple):
    text: str
    score: float | None
    """None between words."""

    @property
    def shade(self) -> int:
        """From 0, a good match, to 4."""
        return 0 if self.score is None else sum(self.score < step for step in STEPS)


class Stretch(NamedTuple):
    pieces: list[Piece]
    rank: int | None
    """For a listed span, its place in the list, from 1."""


def stretches(text: str, shades: Sequence[Mark], listed: Sequence[Mark] = ()) -> list[Stretch]:
    """The whole text, in order. Neither the shades nor the listed spans overlap among themselves."""
    shade_from = {mark.start: mark for mark in shades}
    rank_from = {mark.start: rank for rank, mark in enumerate(listed, 1)}
    borders = {0, *(place for mark in listed for place in mark[:2])}
    found: list[Stretch] = []
    shade = Mark(0, 0, 0)
    for start, end in pairwise(sorted({len(text), *borders, *(place for mark in shades for place in mark[:2])})):
        if start in borders:
            found.append(Stretch([], rank_from.get(start)))
        shade = shade_from.get(start, shade)
        found[-1].pieces.append(Piece(text[start:end], shade.score if start < shade.end else None))
    return found
