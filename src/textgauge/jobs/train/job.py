"""What the user asks of training, whatever the task."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import xxhash
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from textgauge.core.errors import InputError, SettingsError
from textgauge.core.runtime import Runtime
from textgauge.core.spelling import option
from textgauge.jobs.score.evaluation import Observer
from textgauge.rows import Dataset

T = TypeVar("T")

LEAST_GROUPS = 10
_MOST_SYNTHETIC = 100
_SHARE_HELD = 0.1
_ROWS_HELD = (150, 600)


class TrainingObserver(Observer):
    """Progress callbacks for training, which do nothing by default."""

    def stage(self, message: str) -> None:
        """Something begins that has no steps, or has ended."""

    def reading(self, done: int, total: int) -> None:
        """That many rows are made ready to learn from."""

    def step(self, done: int, total: int, loss: float) -> None:
        """That many updates are made."""


@dataclass(frozen=True, kw_only=True)
class Job:
    out: Path
    runtime: Runtime
    base: str | None = None
    """A model to start from, in place of the task's default."""
    human: tuple[str, ...] = ()
    """The columns of labels or ratings, one for each person."""
    cluster: str | None = None
    """A column whose rows must stay on one side of the split."""
    validation: Dataset | None = None
    """Rows to stop and calibrate by, in place of a part of the data."""
    rubric: Path | None = None
    synthetic: float | None = None
    """How many examples to make for each question, rated row or faithful answer."""
    epochs: int | None = None
    seed: int = 0
    observer: TrainingObserver = TrainingObserver()  # noqa: RUF009 (it has no state)

    def __post_init__(self) -> None:
        if self.epochs is not None and self.epochs < 1:
            raise SettingsError(f"{option('epochs')} is {self.epochs}. Give a whole number from 1 up, or leave it out.")
        if self.synthetic is not None and not 0 <= self.synthetic <= _MOST_SYNTHETIC:
            raise SettingsError(
                f"{option('synthetic')} is {self.synthetic}. Give a number from 0 to {_MOST_SYNTHETIC}."
            )
        if self.seed < 0:
            raise SettingsError(f"{option('seed')} is {self.seed}. Give a whole number from 0 up.")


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
