"""Read what people said of each row, and how the rows are grouped, before anything is scored."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from textgauge.analysis.calibration import Ratings
from textgauge.analysis.clusters import find_clusters
from textgauge.analysis.row_labels import NO_VALUE, fields, label, labels, members, no_such_column
from textgauge.core.errors import InputError, choices
from textgauge.core.metric import Floats
from textgauge.core.result import Rows
from textgauge.core.rows import SYSTEM_COLUMN
from textgauge.core.spelling import option
from textgauge.rows import column_value, find_column
from textgauge.rows.column_names import listed
from textgauge.rows.values import as_number, json_safe
from textgauge.stats.interval import Integers

_MOST_SYSTEMS = 100
_MOST_SLICES = 10_000
_LEAST_DISTINCT = 0.8
_FEW_ROWS = 10


@dataclass(frozen=True)
class RowValues:
    """A column of the input by its name, or one value for each row from elsewhere."""

    name: str
    values: Sequence[Any] | None = None


def human_columns(human: Any, rows: Rows, count: int) -> list[RowValues]:
    """The ratings that the user gave. A list is one rating for each row, unless its items are distinct columns."""
    if isinstance(human, list | tuple) and human:
        if all(isinstance(item, RowValues) for item in human):
            return list(human)
        if all(isinstance(item, str) and item in rows.columns for item in human) and len(set(human)) == len(human):
            return list(map(RowValues, human))
    return [row_values("human", human, count)]


def row_values(name: str, given: Any, rows: int) -> RowValues:
    """What the user gave for the option `name`: the name of a column, or any sequence with an item a row."""
    if isinstance(given, str):
        return RowValues(given)
    values = given.to_numpy() if hasattr(given, "columns") and hasattr(given, "to_numpy") else given
    for plain in ("to_pylist", "tolist"):
        values = getattr(values, plain)() if hasattr(values, plain) else values
    if isinstance(values, Set | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"{name} is a {type(given).__name__}. Pass a column's name, or a list with an item a row.")
    items = [item.item() if getattr(item, "ndim", None) == 0 else item for item in values]
    if len(items) != rows:
        raise InputError(
            f"The result has {rows:,} rows but {name} has {len(items):,} items. Give one for each row, "
            "and None where there is none."
        )
    # These are how tables mark what is missing.
    return RowValues(name, [None if repr(item) in ("nan", "<NA>", "NaT") else item for item in items])


def read_ratings(
    rows: Rows,
    human: Sequence[RowValues],
    *,
    higher_is_better: bool = True,
    cluster: RowValues | None = None,
    system: RowValues | None = None,
    by: Sequence[RowValues] = (),
) -> Ratings:
    """Read and check the ratings. Several `human` columns, or a list in a cell, are several people's."""
    ids, lengths, inputs = [], [], []
    for key, candidate, question, source in fields(rows, ["id", "candidate", "question", "source"]):
        ids.append(key)
        lengths.append(len(candidate))
        inputs.append(hash((question, source)) if question or source else len(ids))
    values, binary, warnings = _combine(rows, ids, human, higher_is_better)

    picked = np.zeros(len(ids), bool)
    if "sample" in rows.columns and "picked" in (samples := _groups(rows, RowValues("sample"))):
        picked[samples["picked"]] = True
        values[picked] = np.nan
        if np.isnan(values).all():
            raise InputError(
                f"Every rated row of {rows.name} was picked for review as unusual, and agreement is measured on a "
                f"random sample. Rate the rows whose `sample` is random, which review draws with {option('random')}."
            )
        warnings.append(
            f"The {picked.sum():,} rows that were picked for review, and not drawn at random, are left out."
        )

    def included_groups(column: RowValues, required_for: str = "") -> dict[str, Integers]:
        groups = _groups(rows, column, required_for)
        return {name: kept for name, places in groups.items() if len(kept := places[~picked[places]])}

    clusters = clusters_by(rows, cluster, option("cluster")) if cluster else find_clusters(rows)
    prompts, items = (len(np.unique(keys[~np.isnan(values)])) for keys in (np.array(inputs), clusters))
    if cluster is None and 1 < prompts < _LEAST_DISTINCT * items:
        warnings.append(
            "Many rated items share a question or a source, so the intervals may be too narrow. "
            f"Name what they share, as in {option('cluster', 'question')} or {option('cluster', 'source')}."
        )

    systems = included_groups(system, option("system")) if system else included_groups(RowValues(SYSTEM_COLUMN))
    systems.pop(NO_VALUE, None)
    if len(systems) > _MOST_SYSTEMS:
        warnings.append(
            f"There are over {_MOST_SYSTEMS} systems, so they are not compared. Name others with {option('system')}."
        )

    slices = {column.name: included_groups(column, option("by")) for column in by}
    for name, parts in slices.items():
        if len(parts) > _MOST_SLICES:
            raise InputError(f"{name!r} has {len(parts):,} values. Slice by a column with at most {_MOST_SLICES:,}.")
    return Ratings(
        name=", ".join(column.name for column in human),
        values=values,
        labels=binary,
        higher_is_better=higher_is_better,
        lengths=np.array(lengths, dtype=np.float64),
        cluster_name=cluster.name if cluster else None,
        clusters=clusters,
        included=np.flatnonzero(~picked),
        systems=systems if 1 < len(systems) <= _MOST_SYSTEMS else {},
        slices=slices,
        warnings=warnings,
    )


def clusters_by(rows: Rows, column: RowValues, required_for: str = "") -> Integers:
    """For each row, the number of the first that has its value. A row with no value stands alone."""
    groups = _groups(rows, column, required_for)
    clusters = np.arange(sum(map(len, groups.values())))
    for name, places in groups.items():
        if name != NO_VALUE:
            clusters[places] = places[0]
    return clusters


def _groups(rows: Rows, column: RowValues, required_for: str = "") -> dict[str, Integers]:
    """The rows of each value. Where it is `required_for` an option, a column with no value is refused."""
    names = labels(rows, column.name) if column.values is None else map(label, map(json_safe, column.values))
    groups = members(list(names))
    if required_for and list(groups) == [NO_VALUE]:
        raise no_such_column(rows, column.name, required_for)
    return groups


def given_ratings(rows: Rows, ids: Sequence[str], column: RowValues) -> list[tuple[int, float]]:
    """Each rating in a column, as its row's position and its value."""

    def error(number: int, problem: object) -> InputError:
        return InputError(f"{rows.name}, data row {number + 1} (id {ids[number]}), {column.name!r}: {problem}")

    stored = (column_value(columns, column.name) for (columns,) in fields(rows, ["columns"]))
    given, words, unreadable = [], [], []
    for number, cell in enumerate(stored if column.values is None else column.values):
        for item in cell if isinstance(cell, list | tuple | np.ndarray) else [cell]:
            try:
                value = as_number(item)
            except ValueError as problem:
                unreadable.append((number, item, problem))
                continue
            if value is not None:
                given.append((number, value))
                if isinstance(item, bool | np.bool_) or (isinstance(item, str) and not any(map(str.isdigit, item))):
                    words.append((number, item))
    if unreadable:
        (number, _, cause), *others = unreadable
        cells = listed(list(dict.fromkeys(str(item) for _, item, _ in others)))
        raise error(number, f"{cause} Other such cells ({len(others):,}) hold {cells}." if others else cause)
    numbers = [(number, value) for number, value in given if not 0 <= value <= 1]
    if len(words) > len(numbers) > 0:
        number, value = numbers[0]
        raise error(
            number, f"{value:g} stands among yes/no labels. If it is a total, delete its row. Or write yes or no."
        )
    if words and numbers:
        # Read as 1, a "good" among stars would be the worst of them.
        raise error(words[0][0], f"{words[0][1]!r} stands among ratings that are numbers. Write it as one.")
    if not given and (column.values is not None or find_column(column.name, rows.columns)):
        raise InputError(f"{rows.name} has no rating in {column.name!r}. Give some rows a number, or yes or no.")
    if not given:
        remedy = choices(column.name, rows.columns) if rows.columns else "It has no columns beside its texts."
        raise InputError(f"{rows.name} has no column {column.name!r} of ratings. {remedy}")
    return given


def _combine(
    rows: Rows, ids: Sequence[str], columns: Sequence[RowValues], higher_is_better: bool
) -> tuple[Floats, bool, list[str]]:
    """Each row's mean rating, or its majority where all are labels; whether they are; and warnings."""
    numbered, given = np.array([pair for column in columns for pair in given_ratings(rows, ids, column)]).T
    with np.errstate(invalid="ignore"):
        sums, counts = (np.bincount(numbered.astype(np.intp), weights, len(ids)) for weights in (given, None))
        means = sums / counts
    if len(graded := np.unique(numbered[~np.isin(given, (0, 1))])):
        stray = (
            f"Only the row with id {ids[int(graded[0])]} has a rating other than 0 and 1, which makes them all ratings "
            "and not yes/no labels. If it holds a total, delete it."
        )
        return means, False, [stray] if len(graded) == 1 and np.count_nonzero(counts) > _FEW_ROWS else []
    split = means == 0.5
    warnings = [f"The labels of {split.sum():,} rows are evenly split. Those count as bad."] if split.any() else []
    return np.where(split, float(not higher_is_better), means.round()), True, warnings
