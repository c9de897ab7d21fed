"""Splitting rows three ways, so that rows which belong together stay on one side."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np
import xxhash
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from textgauge.core.errors import InputError

T = TypeVar("T")

LEAST_GROUPS = 10
_SHARE_HELD = 0.1
_ROWS_HELD = (150, 600)


def linked(keys: Sequence[Sequence[Hashable]]) -> list[int]:
    """A number for each item, the same for all that share a key, directly or through others."""
    places: dict[Hashable, int] = {}
    links = [(i, len(keys) + places.setdefault(key, len(places))) for i, some in enumerate(keys) for key in some]
    size = len(keys) + len(places)
    graph = coo_array((np.ones(len(links)), np.array(links, dtype=np.intp).reshape(-1, 2).T), (size, size))
    return list(connected_components(graph, directed=False)[1][: len(keys)])


def split(groups: Iterable[tuple[str, list[T]]], seed: int, name: str, kind: str) -> tuple[list[list[T]], ...]:
    """Whole groups to learn from, to stop and calibrate by, and to report on.

    A group's place follows from its key, so the order of a file does not matter.
    """
    ordered = sorted(groups, key=lambda group: xxhash.xxh3_64_intdigest(group[0].encode(), seed))
    waiting = [rows for _, rows in ordered]
    if len(waiting) < LEAST_GROUPS:
        raise InputError(
            f"{name} has {len(waiting)} distinct {kind}, too few to learn from some and check on others. "
            f"Give at least {LEAST_GROUPS}, and some hundreds for a model worth using."
        )
    wanted = min(max(_SHARE_HELD * sum(map(len, waiting)), _ROWS_HELD[0]), _ROWS_HELD[1])
    most = len(waiting) // 6
    held: list[list[list[T]]] = [[], []]
    for part in held:
        while len(part) < most and sum(map(len, part)) < wanted:
            part.append(waiting.pop())
    return waiting, held[1], held[0]


def flat(groups: Sequence[Sequence[T]]) -> list[T]:
    return [item for group in groups for item in group]
