"""Find one row of a stored run by its id."""

from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from textgauge.core.errors import InputError, choices
from textgauge.core.metric import Outcome
from textgauge.core.rows import SYSTEM_COLUMN, Row
from textgauge.core.spelling import option
from textgauge.storage.run import read_chunks, stored_manifest
from textgauge.storage.stored_rows import StoredRows

_IDS_SEARCHED_FOR_A_HINT = 10_000


class StoredRow(NamedTuple):
    row: Row
    outcomes: dict[str, Outcome]
    """By the metric's label."""
    warnings: list[str]


class RunCorpus(StoredRows):
    """All of a run's rows, to prepare metrics with, so that weights such as IDF are the run's own."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, stored_manifest(path))
        self.systems = tuple(self.manifest["input"]["systems"])


def find_row(run: StoredRows, row_id: str, system: str | None) -> StoredRow:
    """The first row with that id. In a run of several systems, `system` says whose."""
    by_system: dict[str, StoredRow] = {}
    for row, outcomes in _rows_with_id(run, row_id):
        name = str(row.columns.get(SYSTEM_COLUMN, ""))
        if name in by_system:
            by_system[name].warnings[:] = [f"Several rows have the id {row_id!r}. This is the first of them."]
        else:
            by_system[name] = StoredRow(row, outcomes, [])
    if not by_system:
        raise InputError(f"The run {run.path} has no row with the id {row_id!r}. {_hint(run, row_id)}")
    if system is None and len(by_system) > 1:
        raise InputError(
            f"The run {run.path} has a row {row_id!r} for each of several systems. "
            f"Add {option('system', 'NAME')}, with one of: {', '.join(by_system)}."
        )
    name = next(iter(by_system)) if system is None else system
    if name not in by_system:
        remedy = (
            choices(name, by_system) if any(by_system) else f"The run has no systems: leave out {option('system')}."
        )
        raise InputError(f"The row {row_id!r} of the run {run.path} has no system {name!r}. {remedy}")
    return by_system[name]


def _rows_with_id(run: StoredRows, row_id: str) -> Iterator[tuple[Row, dict[str, Outcome]]]:
    for chunk in read_chunks(run.path, run.manifest):
        for place, row in enumerate(chunk.rows):
            if row.id == row_id:
                yield row, {label: outcomes[place] for label, outcomes in chunk.outcomes.items()}


def _hint(run: StoredRows, row_id: str) -> str:
    """Why the id may not be there."""
    ids = [row.id for chunk in read_chunks(run.path, run.manifest) for row in chunk.rows]
    if len(ids) < (total := run.manifest["input"]["rows"]):
        return f"Only {len(ids):,} of its {total:,} rows can be read. Run the command that made it again."
    first = list(dict.fromkeys(ids[:_IDS_SEARCHED_FOR_A_HINT]))
    nearest = get_close_matches(row_id, first, n=1)
    guess = f"Did you mean {nearest[0]!r}? " if nearest else ""
    return f"{guess}Its {total:,} rows begin with the ids {', '.join(first[:3])}."
