"""Find the systems in a comparison's inputs, and match each one's rows with the base's. No text is kept."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from textgauge.analysis.clusters import any_shared, column_clusters, merged, row_keys
from textgauge.analysis.comparison import Pairing, Side, SideRows
from textgauge.analysis.row_labels import NO_VALUE, fields, labels, members, no_such_column
from textgauge.analysis.summary import counted_ids
from textgauge.core.errors import InputError, SettingsError, choices
from textgauge.core.result import Result, Rows
from textgauge.core.rows import SYSTEM_COLUMN
from textgauge.core.spelling import option
from textgauge.jobs.compare.inputs import ComparedInput
from textgauge.rows import find_column
from textgauge.stats.interval import Integers, Mask

MOST_SLICES = 1000
_TASK_KEYS = slice(1, 4)
"""The columns of `row_keys` that say which task a row answers: its references, its question and its source."""
_IDS_ARE_NUMBERS = "Their ids are row numbers, so the rows may be out of step: give both files an id column. "


def find_sides(
    inputs: Mapping[str, ComparedInput], by: Sequence[str], cluster: str | None, baseline: str | None
) -> list[Side]:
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


def sides_of(name: str, item: ComparedInput, by: Sequence[str], cluster: str | None, alone: bool) -> list[Side]:
    """A side for each system in one input. `alone` says that there is no other input."""
    rows: Rows
    if isinstance(item, Result):
        rows, ids, keys = item.rows, item.ids, item.keys
    else:
        rows, ids, keys = item, [key for (key,) in fields(item, ["id"])], row_keys(item)
    slices = {column: found for column in by if (found := slice_labels(rows, column))}
    clusters = column_clusters(rows, cluster) if cluster else None
    systems = {system if alone else f"{name}/{system}": places for system, places in _systems(rows, ids, alone).items()}
    sides = []
    for system, places in (systems or {name: np.arange(len(ids))}).items():
        side = Side(
            name=system,
            input=name,
            rows=rows,
            places=places,
            ids=[ids[i] for i in places.tolist()] if systems else ids,
            keys=keys[places],
            slices={column: [found[i] for i in places.tolist()] for column, found in slices.items()},
            clusters=None if clusters is None else clusters[places],
        )
        if isinstance(item, Result):
            side.result = item
        sides.append(side)
    return sides


def slice_labels(rows: Rows, column: str) -> list[str] | None:
    """Each row's label in a column to slice by. None if no row has one."""
    found = list(labels(rows, column))
    if len(distinct := set(found)) > MOST_SLICES:
        raise InputError(
            f"{column!r} has {len(distinct):,} values in {rows.name}, and {option('by')} takes up to {MOST_SLICES:,}. "
            f"Give a coarser column, or give this one to {option('cluster')}."
        )
    return None if distinct == {NO_VALUE} else found


def pair_by_id(base: Side, new: Side, by: Sequence[str], cluster: str | None) -> Pairing:
    """Match rows by id. A pair takes its slices and its cluster from the base, if that has the column."""
    repeats = any(len(set(side.ids)) < len(side.ids) for side in (base, new))
    base_rows, new_rows = _match(*(_numbered(side.ids) if repeats else side.ids for side in (base, new)))
    if not len(base_rows):
        raise InputError(
            f"{base.name} and {new.name} have no id in common: theirs start with {base.ids[0]!r} and {new.ids[0]!r}. "
            f"Name the right column with {option('fields', {'id': 'NAME'})}, "
            f"or compare different rows with {option('unpaired', True)}."
        )
    warnings = _check_tasks(base, new, base_rows, new_rows)
    if not cluster:
        clusters = merged(base.items[base_rows], new.items[new_rows])
    elif base.clusters is not None:
        clusters = base.clusters[base_rows]
    elif new.clusters is not None:
        clusters = new.clusters[new_rows]
    else:
        raise no_such_column(base.rows, cluster, option("cluster"))
    before, after = SideRows(base, base_rows, clusters), SideRows(new, new_rows, clusters)
    for own, other in ((before, new), (after, base)):
        if ids := own.left_out:
            warnings.append(f"Rows of {own.side.name} that {other.name} lacks are left out ({counted_ids(ids)}).")
    if repeats:
        how = "paired in order" if cluster else "paired in order, and count as one cluster"
        warnings.append(f"Rows of {base.name} and {new.name} that share an id are {how}.")
    slices = {}
    for column in by:
        labelled = before if column in base.slices else after
        if (every := labelled.side.slices.get(column)) is None:
            raise no_such_column(base.rows, column, option("by"))
        for label, pairs in members([every[i] for i in labelled.rows.tolist()]).items():
            slices[column, label] = pairs, pairs
    clustered = bool(cluster) or any_shared(clusters)
    return Pairing(before=before, after=after, paired=True, clustered=clustered, slices=slices, warnings=warnings)


def leave_unpaired(base: Side, new: Side, by: Sequence[str], cluster: str | None) -> Pairing:
    """Take all the rows of each side. A cluster that the user named may have rows on both."""

    def all_rows(side: Side, first_cluster: int) -> SideRows:
        if absent := [column for column in by if column not in side.slices]:
            raise no_such_column(side.rows, absent[0], option("by"))
        if cluster and side.clusters is None:
            raise no_such_column(side.rows, cluster, option("cluster"))
        clusters = first_cluster + side.items if side.clusters is None else side.clusters
        return SideRows(side, np.arange(len(side.ids)), clusters)

    before, after = all_rows(base, 0), all_rows(new, len(base.ids))
    none, slices = np.zeros(0, np.int64), {}
    for column in by:
        in_base, in_new = members(base.slices[column]), members(new.slices[column])
        for label in in_base | in_new:
            slices[column, label] = in_base.get(label, none), in_new.get(label, none)
    clustered = bool(cluster) or any_shared(before.clusters) or any_shared(after.clusters)
    return Pairing(before=before, after=after, paired=False, clustered=clustered, slices=slices)


def _systems(rows: Rows, ids: Sequence[str], alone: bool) -> dict[str, Integers]:
    """The rows of each system. Empty if the input is one system.

    A `system` column may hold a system prompt. So it is used only where ids repeat, or the input is the only one.
    """
    distinct = len(set(ids))
    if (distinct == len(ids) and not alone) or find_column(SYSTEM_COLUMN, rows.columns) is None:
        return {}
    systems = list(labels(rows, SYSTEM_COLUMN))
    return members(systems) if alone or len(set(zip(ids, systems, strict=True))) > distinct else {}


def _numbered(ids: Sequence[str]) -> list[tuple[str, int]]:
    """Each id, with how many earlier rows have it."""
    seen: Counter[str] = Counter()
    keys = []
    for key in ids:
        keys.append((key, seen[key]))
        seen[key] += 1
    return keys


def _match(base: Sequence[Hashable], new: Sequence[Hashable]) -> tuple[Integers, Integers]:
    """The positions in each side of the keys that both have."""
    places = {key: place for place, key in enumerate(new)}
    partners = np.fromiter((places.get(key, -1) for key in base), np.int64)
    return np.flatnonzero(partners >= 0), partners[partners >= 0]


def _check_tasks(base: Side, new: Side, base_rows: Integers, new_rows: Integers) -> list[str]:
    """Refuse pairs whose references differ or, with none, whose questions do. Other differences give warnings."""
    before, after = base.keys[base_rows, _TASK_KEYS], new.keys[new_rows, _TASK_KEYS]
    shared = (before != 0) & (after != 0)
    references, questions, sources = (shared & (before != after)).T
    by_number = all(key == str(number) for side in (base, new) for number, key in enumerate(side.ids, 1))
    numbers = _IDS_ARE_NUMBERS if by_number else ""

    def which(differ: Mask) -> str:
        return counted_ids([base.ids[i] for i in base_rows[differ].tolist()])

    for field, differ in (("references", references), ("question", questions & ~shared[:, 0])):
        if differ.any():
            raise InputError(
                f"Rows of {base.name} and {new.name} have the same id but not the same {field} ({which(differ)}). "
                f"{numbers}Score both against the same rows, or compare different rows with {option('unpaired', True)}."
            )
    if by_number and len(base.ids) != len(new.ids) and not (shared & (before == after)).any(axis=1).all():
        raise InputError(
            f"{base.name} has {len(base.ids):,} rows and {new.name} has {len(new.ids):,}, with no reference or "
            f"question to match them by. {numbers}Or compare different rows with {option('unpaired', True)}."
        )
    return [
        f"The {field} differs between {base.name} and {new.name} ({which(differ)}). They are compared all the same."
        for field, differ in (("question", questions), ("source", sources))
        if differ.any()
    ]
