"""Match a system's rows with the base's, and check that matched rows answer the same task."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from textgauge.analysis.clusters import any_shared, merged
from textgauge.analysis.comparison import CONTEXT, Pairing, Side
from textgauge.analysis.row_labels import no_such_column
from textgauge.analysis.summary import counted, members
from textgauge.core.errors import InputError
from textgauge.core.spelling import option
from textgauge.stats.interval import Integers

_IDS_ARE_NUMBERS = "Their ids are row numbers, so the rows may be out of step: give both files an id column. "


def pair_by_id(base: Side, new: Side, by: Sequence[str], cluster: str | None) -> Pairing:
    """Match rows by id. A pair takes its slices and its cluster from the base, if that has the column."""
    repeats = any(len(set(side.ids)) < len(side.ids) for side in (base, new))
    rows = _match(*(_numbered(side.ids) if repeats else side.ids for side in (base, new)))
    if not len(rows[0]):
        raise InputError(
            f"{base.name} and {new.name} have no id in common: theirs start with {base.ids[0]!r} and {new.ids[0]!r}. "
            f"Name the right column with {option('fields', {'id': 'NAME'})}, "
            f"or compare different rows with {option('unpaired', True)}."
        )
    warnings = _check_context(base, new, rows)
    left_out = _left_out(base, rows[0]), _left_out(new, rows[1])
    for side, other, ids in ((base, new, left_out[0]), (new, base, left_out[1])):
        if ids:
            warnings.append(f"Rows of {side.name} that {other.name} lacks are left out ({counted(ids)}).")
    if repeats:
        how = "paired in order" if cluster else "paired in order, and count as one cluster"
        warnings.append(f"Rows of {base.name} and {new.name} that share an id are {how}.")
    sides = list(zip((base, new), rows, strict=True))
    if cluster:
        found = [side.clusters[places] for side, places in sides if side.clusters is not None]
        if not found:
            raise no_such_column(base.rows, cluster, option("cluster"))
        units = found[0]
    else:
        units = merged(base.items[rows[0]], new.items[rows[1]])
    slices = {}
    for column in by:
        having = [(side.slices[column], places) for side, places in sides if column in side.slices]
        if not having:
            raise no_such_column(base.rows, column, option("by"))
        labels, places = having[0]
        slices[column] = {label: (some, some) for label, some in members([labels[i] for i in places.tolist()]).items()}
    return Pairing(
        base=base,
        new=new,
        paired=True,
        rows=rows,
        units=(units, units),
        clustered=bool(cluster) or any_shared(units),
        slices=slices,
        left_out=left_out,
        warnings=warnings,
    )


def leave_unpaired(base: Side, new: Side, by: Sequence[str], cluster: str | None) -> Pairing:
    """Take all the rows of each side. A cluster that the user named may have rows on both."""
    units, clustered, start = [], bool(cluster), 0
    for side in (base, new):
        if absent := [column for column in by if column not in side.slices]:
            raise no_such_column(side.rows, absent[0], option("by"))
        if cluster and side.clusters is None:
            raise no_such_column(side.rows, cluster, option("cluster"))
        units.append(start + side.items if side.clusters is None else side.clusters)
        clustered |= any_shared(units[-1])
        start += len(side.ids)
    none, slices = np.zeros(0, np.int64), {}
    for column in by:
        before, after = members(base.slices[column]), members(new.slices[column])
        slices[column] = {label: (before.get(label, none), after.get(label, none)) for label in before | after}
    rows = np.arange(len(base.ids)), np.arange(len(new.ids))
    return Pairing(
        base=base,
        new=new,
        paired=False,
        rows=rows,
        units=(units[0], units[1]),
        clustered=clustered,
        slices=slices,
    )


def _numbered(ids: Sequence[str]) -> list[tuple[str, int]]:
    """Each id, with how many earlier rows have it."""
    seen: Counter[str] = Counter()
    keys = []
    for key in ids:
        keys.append((key, seen[key]))
        seen[key] += 1
    return keys


def _match(base: Sequence[Hashable], new: Sequence[Hashable]) -> tuple[Integers, Integers]:
    places = {key: place for place, key in enumerate(new)}
    partners = np.fromiter((places.get(key, -1) for key in base), np.int64)
    return np.flatnonzero(partners >= 0), partners[partners >= 0]


def _left_out(side: Side, taken: Integers) -> list[str]:
    return [side.ids[i] for i in np.flatnonzero(np.bincount(taken, minlength=len(side.ids)) == 0).tolist()]


def _check_context(base: Side, new: Side, rows: tuple[Integers, Integers]) -> list[str]:
    """Refuse pairs whose references differ or, with none, whose questions do. Other differences give warnings."""
    before, after = base.context[rows[0]], new.context[rows[1]]
    shared = (before != 0) & (after != 0)
    references, questions, sources = (shared & (before != after)).T
    by_number = all(key == str(number) for side in (base, new) for number, key in enumerate(side.ids, 1))
    numbers = _IDS_ARE_NUMBERS if by_number else ""

    def which(differ: np.ndarray) -> str:
        return counted([base.ids[i] for i in rows[0][differ].tolist()])

    for field, differ in zip(CONTEXT, (references, questions & ~shared[:, 0]), strict=False):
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
