"""A page's table of rows: each row's numbers, its texts with what was added and left out, and the reasons."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from textgauge.analysis.worst_rows import SelectedRows
from textgauge.core.explanation import Findings, Mark
from textgauge.core.metric import Floats
from textgauge.core.rows import SYSTEM_COLUMN, Row
from textgauge.render.document import clipped
from textgauge.render.shading import stretches
from textgauge.render.wording import Scale

MOST_ROWS = 2000
_MOST_COLUMNS = 6
_MOST_CHARACTERS = 4000
_MOST_OF_A_MARK = 600
_CONTEXT = 150
_MOST_CLAIMS = 20
_MOST_OF_A_CLAIM = 400
_LONGEST_SYSTEM_NAME = 40
_CLAIM_ORDER = ("contradicted", "unsupported", "supported")


class Gap(NamedTuple):
    """A part of a long text that is not shown."""

    characters: int
    marks: int


class MarkedText(NamedTuple):
    label: str
    pieces: Sequence[tuple[str, bool] | Gap]
    """Each piece of text comes with whether it is marked."""
    element: str
    """The HTML element of its marks."""

    @property
    def shortened(self) -> bool:
        return any(isinstance(piece, Gap) for piece in self.pieces)


class ListedClaim(NamedTuple):
    verdict: str
    text: str
    reason: str
    evidence: str


class ClaimList(NamedTuple):
    """The claims of one text, the contradicted first."""

    label: str
    faulty: Sequence[ListedClaim]
    supported: Sequence[ListedClaim]
    more: int


@dataclass(frozen=True, kw_only=True)
class ListedRow:
    place: int
    """In the values of the listing's columns."""
    id: str
    tags: Sequence[str]
    facts: Mapping[str, str]
    texts: Sequence[MarkedText]
    reasons: Sequence[tuple[str, str]]
    """Each after the name of the metric that gave it."""
    claims: Sequence[ClaimList]
    notes: Sequence[str]
    marked_by: str | None


class ValueColumn:
    """A number for every row. A column of changes is signed, and coloured by whether the row improved."""

    def __init__(self, title: str, values: Floats, *, higher_is_better: bool = True, change: bool = False) -> None:
        self.title, self.values, self.higher_is_better, self._change = title, values, higher_is_better, change
        self.merit = values if higher_is_better else -values
        known = values[np.isfinite(values)]
        self._scale = Scale(0, 0) if (known == known.round()).all() else Scale.of(known)

    def text(self, place: int) -> str:
        return self._scale(self.values[place], "+" if self._change else "")

    def tone(self, place: int) -> str:
        gain = self.merit[place] if self._change else 0
        return "good" if gain > 0 else "bad" if gain < 0 else ""


class RowListing(NamedTuple):
    columns: Sequence[ValueColumn]
    order: Sequence[ValueColumn]
    """What the table is sorted by at first, and then what breaks ties."""
    rows: Iterable[ListedRow]
    """Those that matter most come first, since the page takes only as many as it has room for."""
    which: str
    """What those are, to follow "the rows"."""
    absent: str = ""
    """A sentence on rows of the input that the columns have no place for."""

    def sorted_places(self, rows: Sequence[ListedRow]) -> list[int]:
        places = np.array([row.place for row in rows], dtype=np.intp)
        order: list[int] = np.lexsort((places, *(column.merit[places] for column in reversed(self.order)))).tolist()
        return order


def column_names(every: Sequence[str], leads: Sequence[str]) -> list[str]:
    """All the scores if they fit, and otherwise the leading ones."""
    return list(dict.fromkeys([*leads, *every])) if len(every) <= _MOST_COLUMNS else list(leads)


def listed_row(
    place: int, answers: Mapping[str, tuple[SelectedRows, int]], tags: Iterable[str], facts: Mapping[str, str] = {}
) -> ListedRow:
    """One row, with each system's answer to it. What is marked as left out of the reference is the last system's."""
    texts, reasons, causes, claims, notes = [], [], [], [], []
    for name, (excerpt, own) in answers.items():
        row, (marked_by, found) = excerpt.rows[own], excerpt.findings(own)
        whose = f" of {name}" if len(answers) > 1 else ""
        texts.append(marked_text(name, row.candidate, "ins", found.unsupported))
        reasons += [
            (f"{label}{whose}", given[own] or "") for label, given in excerpt.result.reasons.items() if given[own]
        ]
        causes += [f"{label}.cause{whose}: {of[own]}" for label, of in excerpt.result.causes.items() if of[own]]
        shown = []
        for label, details in excerpt.details.get(own, {}).items():
            # `rag` has the claims of `facts`.
            if details.get("claims") and (own_claims := set(Findings.of_details(details).claims)) not in shown:
                shown.append(own_claims)
                claims.append(_claims(f"{label}{whose}", row, Findings.of_details(details)))
        notes += [f"{name}: {note}" if whose else note for note in dict.fromkeys(excerpt.result.notes[own])]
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
    excerpt: SelectedRows, places: Sequence[int], slices: Mapping[str, Sequence[str]]
) -> Iterator[ListedRow]:
    for place in places:
        system = excerpt.rows[place].columns.get(SYSTEM_COLUMN)
        # The column may hold a system prompt instead of a name.
        named = [system] if isinstance(system, str) and 0 < len(system) <= _LONGEST_SYSTEM_NAME else []
        yield listed_row(place, {"candidate": (excerpt, place)}, [*named, *(each[place] for each in slices.values())])


def _claims(label: str, row: Row, found: Findings) -> ClaimList:
    """The candidate's claims, and those of the other text that it contradicts. What it leaves out is only marked."""
    target = found.target(row) if row.references or found.against == "source" else ""
    claims = [claim for claim in found.claims if claim.side == "candidate" or claim.verdict == "contradicted"]
    claims.sort(key=lambda claim: _CLAIM_ORDER.index(claim.verdict))
    shown = []
    for claim in claims[:_MOST_CLAIMS]:
        own, other = (row.candidate, target) if claim.side == "candidate" else (target, row.candidate)
        texts = own[claim.start : claim.end], claim.reason or "", other[slice(*claim.evidence or (0, 0))]
        shown.append(ListedClaim(claim.verdict, *(clipped(text, _MOST_OF_A_CLAIM) for text in texts)))
    faulty = sum(claim.verdict != "supported" for claim in shown)
    return ClaimList(label, shown[:faulty], shown[faulty:], len(claims) - len(shown))


def marked_text(label: str, text: str, element: str = "", marks: Sequence[Mark] = ()) -> MarkedText:
    pieces: list[tuple[str, bool] | Gap] = []
    done = 0
    for start, end in [*_parts_to_show(len(text), marks), (len(text), len(text))]:
        if start > done:
            pieces.append(Gap(start - done, sum(done <= mark.start and mark.end <= start for mark in marks)))
        inside = [
            Mark(max(mark.start, start) - start, min(mark.end, end) - start, mark.score)
            for mark in marks
            if mark.start < end and start < mark.end
        ]
        pieces += [
            (piece.text, bool(one.rank)) for one in stretches(text[start:end], (), inside) for piece in one.pieces
        ]
        done = end
    return MarkedText(label, pieces, element)


def _parts_to_show(length: int, marks: Sequence[Mark]) -> list[tuple[int, int]]:
    """Of a long text: the worst marks with the words around them, and then as much of its start as fits."""
    if length <= _MOST_CHARACTERS:
        return [(0, length)]
    shown, room = np.zeros(length, bool), _MOST_CHARACTERS
    for mark in marks:
        around = shown[max(0, mark.start - _CONTEXT) : min(mark.end, mark.start + _MOST_OF_A_MARK) + _CONTEXT]
        if (added := int((~around).sum())) > room:
            break
        around[:], room = True, room - added
    shown[np.flatnonzero(~shown)[:room]] = True
    edges = np.flatnonzero(np.diff(shown, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
