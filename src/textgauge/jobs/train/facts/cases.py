"""Rows with labels, for whole answers or for spans of them."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from textgauge.core.errors import InputError
from textgauge.core.rows import Row
from textgauge.metrics.facts.layout import Label, Pair

WRONG = frozenset({Label.CONTRADICTED, Label.UNSUPPORTED})
UNKNOWN = frozenset(Label)
_LABELS = {label.name.lower(): frozenset({label}) for label in Label} | {"unknown": UNKNOWN}


class Labelled(NamedTuple):
    """A span of a candidate, and the labels that would be right for a claim that holds it."""

    start: int
    end: int
    labels: frozenset[Label] = WRONG
    exact: bool = True
    """Whether its very words are at fault, and not just something among them."""

    @property
    def is_wrong(self) -> bool:
        return self.labels <= WRONG

    def moved(self, by: int) -> "Labelled":
        return self._replace(start=self.start + by, end=self.end + by)


@dataclass(frozen=True)
class Case:
    """An answer with its source and its labels."""

    pair: Pair
    faithful: bool
    spans: tuple[Labelled, ...] = ()


def spans_of(row: Row, file: str) -> tuple[Labelled, ...]:
    """A row's labelled spans. An unknown label, such as a set's own name for an error, marks one of either kind."""
    given: Any = row.columns.get("spans")
    try:
        items = (json.loads(given) if isinstance(given, str) and given.strip() else given) or ()
        spans = tuple(
            Labelled(int(s["start"]), int(s["end"]), _LABELS.get(s.get("label"), WRONG), s.get("exact") is not False)
            for s in items
        )
    except (ValueError, TypeError, KeyError, AttributeError):
        raise InputError(
            f'{file}, row with id {row.id}: its spans cannot be read. Give a list like [{{"start": 0, "end": 12}}].'
        ) from None
    for span in spans:
        if not 0 <= span.start < span.end <= len(row.candidate):
            raise InputError(
                f"{file}, row with id {row.id}: the span from {span.start} to {span.end} is empty or outside the "
                f"candidate's {len(row.candidate):,} characters. Count characters of the candidate, from 0."
            )
    return spans
