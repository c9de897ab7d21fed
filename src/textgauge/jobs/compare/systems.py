"""Find the systems in the inputs, with each row's id, slices and cluster. No text is kept."""

from collections.abc import Mapping, Sequence

import numpy as np

from textgauge.analysis.clusters import row_keys
from textgauge.analysis.comparison import Side
from textgauge.analysis.row_labels import NO_VALUE, clusters, fields, labels
from textgauge.analysis.summary import members
from textgauge.core.errors import InputError, SettingsError, choices
from textgauge.core.result import Result, Rows
from textgauge.core.rows import SYSTEM_COLUMN
from textgauge.core.spelling import option
from textgauge.jobs.compare.inputs import Input
from textgauge.rows import find_column
from textgauge.stats.interval import Integers

MOST_SLICES = 1000


def find_sides(inputs: Mapping[str, Input], by: Sequence[str], cluster: str | None, baseline: str | None) -> list[Side]:
    """The base, then the others. An input that holds several systems gives a side for each."""
    found = [sides_of(name, item, by, cluster, alone=len(inputs) == 1) for name, item in inputs.items()]
    sides = [side for some in found for side in some]
    names = [side.name for side in sides]
    if len(sides) < 2:
        raise SettingsError(
            f"{sides[0].rows.name} holds one system, so there is nothing to compare it with. Give a base and a new one."
        )
    if baseline is None and len(found) > 1 and len(found[0]) > 1:
        raise SettingsError(
            f"The base, {sides[0].rows.name}, holds several systems. Name the one to compare the others with, as in "
            f"{option('baseline', names[0])}. Choose from: {', '.join(names)}."
        )
    if baseline is not None and baseline not in names:
        raise SettingsError(f"There is no system {baseline!r} to be the baseline. {choices(baseline, names)}")
    return [sides.pop(names.index(baseline) if baseline else 0), *sides]


def sides_of(name: str, item: Input, by: Sequence[str], cluster: str | None, alone: bool) -> list[Side]:
    """A side for each system in one input. `alone` says that there is no other input."""
    rows = item.rows if isinstance(item, Result) else item
    ids = item.ids if isinstance(item, Result) else [key for (key,) in fields(rows, ["id"])]
    keys = item.keys if isinstance(item, Result) else row_keys(rows)
    slices = {column: found for column in by if (found := slice_labels(rows, column))}
    numbers = clusters(rows, cluster) if cluster else None
    systems = _systems(rows, ids, alone)
    return [
        Side(
            name=name if system is None else system if alone else f"{name}/{system}",
            input=name,
            rows=rows,
            places=places,
            ids=ids if system is None else [ids[i] for i in places],
            keys=keys[places],
            slices={column: [found[i] for i in places.tolist()] for column, found in slices.items()},
            clusters=None if numbers is None else numbers[places],
        )
        for system, places in (systems.items() if systems else [(None, np.arange(len(ids)))])
    ]


def slice_labels(rows: Rows, column: str) -> list[str] | None:
    """Each row's label in a column to slice by. None if no row has one."""
    found = list(labels(rows, column))
    if len(distinct := set(found)) > MOST_SLICES:
        raise InputError(
            f"{column!r} has {len(distinct):,} values in {rows.name}, and {option('by')} takes up to {MOST_SLICES:,}. "
            f"Give a coarser column, or give this one to {option('cluster')}."
        )
    return None if distinct == {NO_VALUE} else found


def _systems(rows: Rows, ids: Sequence[str], alone: bool) -> dict[str, Integers] | None:
    """The rows of each system, or None if the input is one system.

    A `system` column may hold a system prompt. So it is used only where ids repeat, or the input is the only one.
    """
    distinct = len(set(ids))
    if (distinct == len(ids) and not alone) or find_column(SYSTEM_COLUMN, rows.columns) is None:
        return None
    systems = list(labels(rows, SYSTEM_COLUMN))
    return members(systems) if alone or len(set(zip(ids, systems, strict=True))) > distinct else None
