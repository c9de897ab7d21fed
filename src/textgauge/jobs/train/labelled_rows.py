"""What people said of each row, and a three-way split that keeps rows which belong together on one side."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np
import xxhash
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from textgauge.analysis.row_labels import NO_VALUE, labels, no_such_column
from textgauge.core.errors import InputError
from textgauge.core.spelling import option
from textgauge.jobs.calibrate.ratings import RowValues, given_ratings
from textgauge.jobs.train.settings import TrainingSettings
from textgauge.rows import Dataset, find_column

T = TypeVar("T")

_LEAST_GROUPS = 10
_SHARE_HELD = 0.1
_ROWS_HELD = (150, 600)
_USUAL_COLUMNS = ("rating", "human", "label", "correct", "score")


def human_values(data: Dataset, settings: TrainingSettings, *, required: bool) -> list[list[float]]:
    """Each row's values: none where it is unrated, and several where several people rated it."""
    usual = [column for name in _USUAL_COLUMNS if (column := find_column(name, data.columns))]
    if len(usual) > 1 and not settings.human:
        settings.observer.warn(
            f"Learning from the column {usual[0]!r}, not {usual[1]!r}. Name another with {option('human')}."
        )
    if required and not (settings.human or usual):
        others = f"Its other columns are: {', '.join(data.columns)}." if data.columns else "It has none but its texts."
        raise InputError(
            f"{data.name} has no column called rating or human. Name the ratings with {option('human')}. {others}"
        )
    ids = [row.id for row in data]
    values: list[list[float]] = [[] for _ in ids]
    for column in settings.human or usual[:1]:
        for number, value in given_ratings(data, ids, RowValues(column)):
            values[number].append(value)
    return values


def shares_of_yes(data: Dataset, settings: TrainingSettings, *, yes: str, no: str) -> list[float | None]:
    """The share of each row's labels that are 1, or None where it has none. `yes` and `no` say what they mean."""
    shares: list[float | None] = []
    for row, values in zip(data, human_values(data, settings, required=False), strict=True):
        if wrong := [value for value in values if value not in (0, 1)]:
            raise InputError(
                f"{data.name}, row with id {row.id}: the label {wrong[0]:g} is not yes or no. Give 1 for {yes} "
                f"and 0 for {no}, or use {option('task', 'rating')}."
            )
        shares.append(sum(values) / len(values) if values else None)
    return shares


def cluster_labels(data: Dataset, settings: TrainingSettings) -> list[str | None]:
    """Each row's value in the column of clusters, where the user named one."""
    if settings.cluster is None:
        return [None] * len(data)
    found = [None if label == NO_VALUE else label for label in labels(data, settings.cluster)]
    if not any(found):
        raise no_such_column(data, settings.cluster, option("cluster"))
    return found


def grouped(
    items: Sequence[T], keys: Sequence[Sequence[Hashable]], name_of: Callable[[T], str]
) -> list[tuple[str, list[T]]]:
    """The groups of items that share any of their keys, for `split`. A group takes the least of its items' names."""
    groups = defaultdict(list)
    for item, number in zip(items, _linked(keys), strict=True):
        groups[number].append(item)
    return [(min(map(name_of, group)), group) for group in groups.values()]


def _linked(keys: Sequence[Sequence[Hashable]]) -> list[int]:
    """A number for each item, the same for all that share a key, directly or through others."""
    places: dict[Hashable, int] = {}
    links = [(i, len(keys) + places.setdefault(key, len(places))) for i, some in enumerate(keys) for key in some]
    size = len(keys) + len(places)
    graph = coo_array((np.ones(len(links)), np.array(links, dtype=np.intp).reshape(-1, 2).T), (size, size))
    return list(connected_components(graph, directed=False)[1][: len(keys)])


def split(groups: Iterable[tuple[str, list[T]]], seed: int, name: str, kind: str) -> tuple[list[list[T]], ...]:
    """Whole groups to learn from, to stop and calibrate by, and to report on.

    A group's place follows from its name, so the order of a file does not matter.
    """
    ordered = sorted(groups, key=lambda group: xxhash.xxh3_64_intdigest(group[0].encode(), seed))
    waiting = [rows for _, rows in ordered]
    if len(waiting) < _LEAST_GROUPS:
        raise InputError(
            f"{name} has {len(waiting)} distinct {kind}, too few to learn from some and check on others. "
            f"Give at least {_LEAST_GROUPS}, and some hundreds for a model worth using."
        )
    wanted = min(max(_SHARE_HELD * sum(map(len, waiting)), _ROWS_HELD[0]), _ROWS_HELD[1])
    most = len(waiting) // 6
    held_out: list[list[T]] = []
    validation: list[list[T]] = []
    for part in (held_out, validation):
        while len(part) < most and sum(map(len, part)) < wanted:
            part.append(waiting.pop())
    return waiting, validation, held_out


def flat(groups: Sequence[Sequence[T]]) -> list[T]:
    """The items of all the groups, in order."""
    return [item for group in groups for item in group]
