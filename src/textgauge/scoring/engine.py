"""Score a dataset's rows in chunks, on this machine or wherever a subclass of `Engine` sends them."""

import gc
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import islice

import numpy as np

from textgauge.core.metric import Metric
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.rows import Dataset
from textgauge.scoring.scorer_set import ScorerSet
from textgauge.storage.cache import ResultCache
from textgauge.storage.chunks import Chunk

COST_OF_AN_LLM = 3
"""A metric with this `cost` or more asks an endpoint."""
_MOST_ROWS_IN_A_CHUNK = 4096
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class Engine:
    """Where rows are scored. This base class scores them on this machine."""

    def scorer_set(
        self,
        metrics: Sequence[Metric],
        runtime: Runtime,
        data: Dataset,
        cache: ResultCache | None,
        warn: Callable[[str], None],
        *,
        details: bool,
    ) -> AbstractContextManager[ScorerSet]:
        """The metrics, ready for the rows. `details` says whether their outcomes' details will be asked for."""
        return ScorerSet(metrics, runtime, data, cache)


@contextmanager
def rare_collections() -> Iterator[None]:
    """Have Python collect garbage seldom enough that a chunk's objects are freed first.

    Otherwise they survive into the oldest generation, and each collection of that walks all of PyTorch's objects.
    """
    youngest, *older = gc.get_threshold()
    if not 0 < youngest < _OBJECTS_BETWEEN_COLLECTIONS:
        yield  # The caller, or a run in another thread, has already seen to it.
        return
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, *older)
    try:
        yield
    finally:
        gc.set_threshold(youngest, *older)


def scored_chunks(data: Dataset, scorer_set: ScorerSet, skip: int = 0) -> Iterator[Chunk]:
    """Score the rows after the first `skip`, in order, always with the next chunks under way."""
    waiting: deque[Callable[[], Chunk]] = deque()
    for rows in cut_into_chunks(data, scorer_set.chunk_characters, skip):
        waiting.append(scorer_set.start(rows))
        if len(waiting) > scorer_set.ahead:
            yield waiting.popleft()()
    while waiting:
        yield waiting.popleft()()


def cut_into_chunks(data: Dataset, characters: int, skip: int) -> Iterator[list[Row]]:
    """Cut the rows at the same places whatever `skip` is, so that a resumed run does the same arithmetic."""
    remaining, ends = islice(data, skip, None), np.cumsum(data.sizes)
    # A small first chunk gives an early estimate of the time left.
    start, budget = 0, characters // 4
    while start < len(data):
        full = int(np.searchsorted(ends, ends[start] - data.sizes[start] + budget))
        stop = min(max(full, start) + 1, start + _MOST_ROWS_IN_A_CHUNK, len(data))
        if stop > skip:
            yield list(islice(remaining, stop - max(start, skip)))
        start, budget = stop, characters


def most_chunks(data: Dataset, characters: int) -> int:
    """At most how many chunks the rows make. All but the first and the last are full, of text or of rows."""
    return data.characters // characters + len(data) // _MOST_ROWS_IN_A_CHUNK + 2
