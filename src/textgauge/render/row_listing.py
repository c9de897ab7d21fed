"""A page's table of rows: each row's numbers, its texts with what was added and left out, and the reasons."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from textgauge.analysis.comparison import Pairing, SideRows
from textgauge.analysis.explanation import ClaimSummary, claim_summary
from textgauge.analysis.worst_rows import SelectedRows, worst_first
from textgauge.core.explanation import Findings, ScoredSpan
from textgauge.core.metric import Details, Floats
from textgauge.core.result import Result
from textgauge.core.rows import SYSTEM_COLUMN, Row
from textgauge.render.wording import CLAIM_BADGES, Scale, counted

MOST_ROWS = 2000
_MOST_COLUMNS = 6
_MOST_CHARACTERS = 4000
_MOST_OF_A_MARK = 600
_CHARACTERS_AROUND_A_MARK = 150
_MOST_CLAIMS = 20
_LONGEST_SYSTEM_NAME = 40


class Gap(NamedTuple):
    """A part of a long text that is not shown."""

    characters: int
    marks: int


class TextPiece(NamedTuple):
    """A part of a text that is shown, either all marked or not at all."""

    text: str
    marked: bool


class ListedText(NamedTuple):
    """One of a row's texts, with what it added or what was left out of it marked."""

    label: str
    pieces: Sequence[TextPiece | Gap]
    element: str
    """The HTML element of its marks."""

    @property
    def shortened(self) -> bool:
        return any(isinstance(piece, Gap) for piece in self.pieces)


class ClaimList(NamedTuple):
    """The claims of one text, the contradicted first."""

    label: str
    faulty: Sequence[ClaimSummary]
    supported: Sequence[ClaimSummary]
    more: int
    """How many there is no room for."""


@dataclass(frozen=True, kw_only=True)
class ListedRow:
    """All that the table shows of one row, but for its numbers."""

    place: int
    """Where its numbers are in the values of the listing's columns."""
    id: str
    tags: Sequence[str]
    facts: Mapping[str, str]
    texts: Sequence[ListedText]
    reasons: Sequence[tuple[str, str]]
    """Pairs of a metric's name and the reason that it gave."""
    claims: Sequence[ClaimList]
    notes: Sequence[str]
    marked_by: str | None
    """The metric or the method that found the marks."""


class ValueColumn:
    """A number for every row. A column of changes is signed, and coloured by whether the row improved."""

    def __init__(self, title: str, values: Floats, *, higher_is_better: bool = True, change: bool = False) -> None:
        self.title, self.values, self.higher_is_better, self._change = title, values, higher_is_better, change
        self.merit = values if higher_is_better else -values
        """The values, turned so that higher is better."""
        known = values[np.isfinite(values)]
        self._scale = Scale(0, 0) if (known == known.round()).all() else Scale.of(known)

    def text(self, place: int) -> str:
        return self._scale(self.values[place], "+" if self._change else "")

    def tone(self, place: int) -> str:
        if self._change and abs(self.merit[place]) > 0:
            return "good" if self.merit[place] > 0 else "bad"
        return ""


class RowListing(NamedTuple):
    """The table of rows: numbers for every row, and texts for those that matter most."""

    columns: Sequence[ValueColumn]
    order: Sequence[ValueColumn]
    """What the table is sorted by at first, and then what breaks ties."""
    rows: Iterable[ListedRow]
    """Those that matter most come first, since the page takes only as many as it has room for."""
    which: str
    """Words that follow "the rows" and say which come first, such as "that scored worst"."""
    absent: str = ""
    """A sentence on rows of the input that the columns have no place for."""

    def sorted_places(self, rows: Sequence[ListedRow]) -> list[int]:
        """The positions in `rows`, in the order in which the table first shows them."""
        places = np.array([row.place for row in rows], dtype=np.intp)
        order: list[int] = np.lexsort((places, *(column.merit[places] for column in reversed(self.order)))).tolist()
        return order


def column_names(every: Sequence[str], leads: Sequence[str]) -> list[str]:
    """All the scores if they fit, and otherwise the leading ones."""
    return list(dict.fromkeys([*leads, *every])) if len(every) <= _MOST_COLUMNS else list(leads)


def listed_row(
    place: int, answers: Mapping[str, tuple[SelectedRows, int]], tags: Iterable[str], facts: Mapping[str, str] = {}
) -> ListedRow:
    """One row, with each system's answer to it. What is marked as left out of the reference is the last system's.

    `answers` has, by the system's name, its selected rows and this row's place in its result.
    """
    texts, reasons, causes, notes = [], [], [], []
    claims: list[ClaimList] = []
    for name, (selected, own) in answers.items():
        row, result = selected.rows[own], selected.result
        marked_by, found = selected.findings(own)
        whose = f" of {name}" if len(answers) > 1 else ""
        texts.append(marked_text(name, row.candidate, "ins", found.unsupported))
        reasons += [(f"{label}{whose}", reason) for label, given in result.reasons.items() if (reason := given[own])]
        causes += [f"{label}.cause{whose}: {given[own]}" for label, given in result.causes.items() if given[own]]
        claims += _claim_lists(row, selected.details.get(own, {}), whose)
        notes += [f"{name}: {note}" if whose else note for note in dict.fromkeys(result.notes[own])]
    context = [marked_text("question", row.question)] if row.question else []
    if marked_by:
        several = found.against == "reference" and len(row.references) > 1
        label = f"reference {found.reference + 1} of {len(row.references)}" if several else found.against
        context.append(marked_text(label, found.target(row), "del", found.missing))
    return ListedRow(
        place=place,
        id=row.id,
        tags=list(dict.fromkeys([*causes, *tags])),
        facts=facts,
        texts=[*context, *texts],
        reasons=reasons,
        claims=claims,
        notes=notes,
        marked_by=marked_by,
    )


def rows_of_one_run(
    result: Result, places: Sequence[int], lead: str, slices: Mapping[str, Sequence[str]]
) -> Iterator[ListedRow]:
    """The rows at these places, marked by the metric of the score `lead`, and tagged with their system and slices."""
    selected = SelectedRows(result, places, lead)
    for place in places:
        tags = [labels[place] for labels in slices.values()]
        system = selected.rows[place].columns.get(SYSTEM_COLUMN)
        # The column may hold a system prompt instead of a name.
        if isinstance(system, str) and 0 < len(system) <= _LONGEST_SYSTEM_NAME:
            tags.insert(0, system)
        yield listed_row(place, {"candidate": (selected, place)}, tags)


def compared_listing(pairings: Sequence[Pairing], higher: Mapping[str, bool]) -> RowListing:
    """A comparison's table: a line for each pair, or where it is unpaired, for each row of each side.

    `higher` has the scores to show, the leading one first, and whether higher is better for each.
    """
    first, lead = pairings[0], next(iter(higher))
    if not first.paired:
        sides = [first.before, *(pairing.after for pairing in pairings)]
        columns = [ValueColumn(score, _joined(sides, score), higher_is_better=up) for score, up in higher.items()]
        rows = _compared_rows([[side] for side in sides], columns, lead)
        return RowListing(columns, columns[:1], rows, "that scored worst")

    before, after = [pairing.before for pairing in pairings], [pairing.after for pairing in pairings]
    changes = []
    for score, up in higher.items():
        with np.errstate(invalid="ignore"):
            change = _joined(after, score) - _joined(before, score)
        changes.append(ValueColumn(f"change in {score}", change, higher_is_better=up, change=True))
    new_name = first.new.name if len(pairings) == 1 else "new"
    columns = [
        changes[0],
        ValueColumn(f"{lead} of {first.base.name}", _joined(before, lead), higher_is_better=higher[lead]),
        ValueColumn(f"{lead} of {new_name}", _joined(after, lead), higher_is_better=higher[lead]),
        *changes[1:],
    ]
    rows = _compared_rows(list(zip(before, after, strict=True)), changes, lead)
    unmatched = sum(len(side.left_out) for side in [*before, *after])
    absent = f"This leaves out {counted(unmatched)} that only one side has." if unmatched else ""
    return RowListing(columns, changes[:1], rows, "that worsened most", absent)


def _joined(sides: Sequence[SideRows], score: str) -> Floats:
    return np.concatenate([side.values(score) for side in sides])


def _compared_rows(parts: Sequence[Sequence[SideRows]], by: Sequence[ValueColumn], lead: str) -> Iterator[ListedRow]:
    """The lines that are worst by these columns. Each part is consecutive lines, and has the sides that they show."""
    starts = np.cumsum([0, *(len(part[0]) for part in parts)])
    lines = {}
    for place in worst_first([column.merit for column in by])[:MOST_ROWS].tolist():
        part = np.searchsorted(starts, place, side="right") - 1
        lines[place] = [(shown.side, int(shown.rows[place - starts[part]])) for shown in parts[part]]
    # Each input is read once, though it may hold several systems.
    results, wanted = {}, defaultdict(list)
    for side, row in chain.from_iterable(lines.values()):
        results[side.input] = side.result
        wanted[side.input].append(int(side.places[row]))
    selected = {name: SelectedRows(result, wanted[name], lead) for name, result in results.items()}
    for place, line in lines.items():
        answers = {side.name: (selected[side.input], int(side.places[row])) for side, row in line}
        # As in the slices' figures, the base's label of a row comes before the other's.
        labels = {column: each[row] for side, row in reversed(line) for column, each in side.slices.items()}
        system = list(answers)[-1:] if len(parts) > 1 else []
        yield listed_row(place, answers, [*system, *labels.values()])


def _claim_lists(row: Row, stored: Mapping[str, Details], whose: str) -> Iterator[ClaimList]:
    """For each metric that checked any: the candidate's claims, and those of the other text that it contradicts."""
    seen = []
    for label, details in stored.items():
        if not details.get("claims"):
            continue
        found = Findings.of_details(details)
        # `rag` has the claims of `facts`.
        if set(found.claims) in seen:
            continue
        seen.append(set(found.claims))
        claims = [claim for claim in found.claims if claim.side == "candidate" or claim.verdict == "contradicted"]
        claims.sort(key=lambda claim: list(CLAIM_BADGES).index(claim.verdict))
        shown = [claim_summary(claim, row, found) for claim in claims[:_MOST_CLAIMS]]
        faulty = sum(claim["verdict"] != "supported" for claim in shown)
        yield ClaimList(f"{label}{whose}", shown[:faulty], shown[faulty:], len(claims) - len(shown))


def marked_text(label: str, text: str, element: str = "", marks: Sequence[ScoredSpan] = ()) -> ListedText:
    """Cut a text at its marks, of which the worst come first. Of a long text, only some parts are kept."""
    pieces: list[TextPiece | Gap] = []
    done = 0
    for start, end in [*_parts_to_show(len(text), marks), (len(text), len(text))]:
        if start > done:
            pieces.append(Gap(start - done, sum(done <= mark.start and mark.end <= start for mark in marks)))
        inside = {max(mark.start, start): min(mark.end, end) for mark in marks if mark.start < end and start < mark.end}
        cuts = sorted({start, end, *inside, *inside.values()})
        pieces += [TextPiece(text[first:last], first in inside) for first, last in pairwise(cuts)]
        done = end
    return ListedText(label, pieces, element)


def _parts_to_show(length: int, marks: Sequence[ScoredSpan]) -> list[tuple[int, int]]:
    """A long text keeps its worst marks with the words around them, and then as much of its start as fits."""
    if length <= _MOST_CHARACTERS:
        return [(0, length)]
    shown, room = np.zeros(length, bool), _MOST_CHARACTERS
    for mark in marks:
        end = min(mark.end, mark.start + _MOST_OF_A_MARK)
        around = shown[max(0, mark.start - _CHARACTERS_AROUND_A_MARK) : end + _CHARACTERS_AROUND_A_MARK]
        if (added := int((~around).sum())) > room:
            break
        around[:] = True
        room -= added
    shown[np.flatnonzero(~shown)[:room]] = True
    edges = np.flatnonzero(np.diff(shown, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
