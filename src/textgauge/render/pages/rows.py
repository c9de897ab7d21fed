"""The table of rows: each one's numbers, and its texts with what was added and left out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from textgauge.analysis.worst_rows import Excerpt
from textgauge.core.explanation import Mark
from textgauge.core.metric import Floats
from textgauge.core.rows import SYSTEM_COLUMN
from textgauge.render.pages.parts import Scale
from textgauge.render.shading import stretches

MOST_ROWS = 2000
_MOST_COLUMNS = 6
_MOST_CHARACTERS = 4000


class Text(NamedTuple):
    label: str
    pieces: Sequence[tuple[str, bool]]
    """Each with whether it is marked."""
    tag: str
    """The element that marks it."""
    cut: int


@dataclass(frozen=True)
class Line:
    place: int
    """In the values of the listing's columns."""
    id: str
    labels: Sequence[str]
    texts: Sequence[Text]
    notes: Sequence[str]
    marked_by: str | None


class Column:
    def __init__(self, title: str, values: Floats, *, higher_is_better: bool = True, change: bool = False) -> None:
        self.title, self.values, self.higher_is_better, self._change = title, values, higher_is_better, change
        self.merit = values if higher_is_better else -values
        known = values[np.isfinite(values)]
        self._scale = Scale(0) if (known == known.round()).all() else Scale.of(known)

    def text(self, place: int) -> str:
        return self._scale(self.values[place], "+" * self._change)

    def tone(self, place: int) -> str:
        return "" if not self._change else "good" if self.merit[place] > 0 else "bad" if self.merit[place] < 0 else ""


@dataclass(frozen=True)
class Listing:
    columns: Sequence[Column]
    order: Column
    """What the table is sorted by at first."""
    lines: Iterable[Line]
    """Those that matter most come first, since the page takes only as many as it has room for."""
    which: str
    """What those are, to follow "the rows"."""

    def in_order(self, lines: Sequence[Line]) -> list[int]:
        places = np.array([line.place for line in lines], dtype=np.intp)
        order: list[int] = np.lexsort((places, self.order.merit[places])).tolist()
        return order


def column_names(every: Sequence[str], leads: Sequence[str]) -> list[str]:
    """All the scores if they fit, and else the leading ones."""
    return list(dict.fromkeys([*leads, *every])) if len(every) <= _MOST_COLUMNS else list(leads)


def line(place: int, answers: Mapping[str, tuple[Excerpt, int]], labels: Iterable[str]) -> Line:
    """A row, as each of `answers` has it, by name. What is left out of the reference is by the last of them."""
    texts, notes = [], []
    for name, (excerpt, own) in answers.items():
        row, (marked_by, found) = excerpt.rows[own], excerpt.findings(own)
        texts.append(_text(name, row.candidate, "ins", found.unsupported))
        said = [f"{label}: {reasons[own]}" for label, reasons in excerpt.result.reasons.items() if reasons[own]]
        said += excerpt.result.notes[own]
        said += [f"contradicted: {c.reason}" for c in found.claims if c.verdict == "contradicted" and c.reason]
        notes += [f"{name}: {note}" if len(answers) > 1 else note for note in dict.fromkeys(said)]
    context = [_text("question", row.question)] if row.question else []
    if marked_by:
        several = found.against == "reference" and len(row.references) > 1
        label = f"reference {found.reference + 1} of {len(row.references)}" if several else found.against
        context.append(_text(label, found.target(row), "del", found.missing))
    return Line(place, row.id, list(dict.fromkeys(labels)), [*context, *texts], notes, marked_by)


def single_lines(excerpt: Excerpt, places: Sequence[int], slices: Mapping[str, Sequence[str]]) -> Iterator[Line]:
    for place in places:
        labels = [each[place] for each in slices.values()]
        system = excerpt.rows[place].columns.get(SYSTEM_COLUMN)
        # The column may hold a system prompt instead of a name.
        named = [system] if isinstance(system, str) and 0 < len(system) <= 40 else []
        yield line(place, {"candidate": (excerpt, place)}, [*named, *labels])


def _text(label: str, text: str, tag: str = "", marks: Sequence[Mark] = ()) -> Text:
    kept = text[:_MOST_CHARACTERS]
    inside = [mark._replace(end=min(mark.end, len(kept))) for mark in marks if mark.start < len(kept)]
    pieces = [(piece.text, bool(part.rank)) for part in stretches(kept, (), inside) for piece in part.pieces]
    return Text(label, pieces, tag, len(text) - len(kept))
