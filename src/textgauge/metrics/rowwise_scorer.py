"""A scorer for metrics that need no model, and measure each row apart from the others."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from textgauge.core.metric import Metric, Outcome, Scorer
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.metrics.worker_pool import SharedWork


@dataclass(frozen=True)
class BatchMeasure:
    """A measure that takes many rows in one call. A row's outcome must not depend on the others."""

    of_rows: Callable[[Sequence[Row]], list[Outcome]]


Measure = Callable[[Row], Outcome] | BatchMeasure

_LEAST_ROWS_IN_A_BATCH = 128
_CHARACTERS_IN_A_BATCH = 40_000
"""Repeated texts do not count. The arrays of a much larger batch would not fit the processor's cache."""


class RowScorer(Scorer):
    """Calls `measure` on each row, or on many at once if it is a `BatchMeasure`.

    Given a runtime, a long run also does so in other processes, provided that `measure` and its outcomes pickle.
    A row may then be measured twice, so `measure` must have no other effect.
    """

    def __init__(
        self,
        metric: Metric,
        measure: Measure,
        runtime: Runtime | None = None,
        *,
        facts: Mapping[str, str] | None = None,
        warnings: Sequence[str] = (),
    ) -> None:
        super().__init__(metric, facts, warnings)
        self._work: SharedWork[Row, Outcome]
        if isinstance(measure, BatchMeasure):
            self._work = SharedWork(partial(_in_batches, measure), runtime, least_items=_LEAST_ROWS_IN_A_BATCH)
        else:
            self._work = SharedWork(partial(map, measure), runtime)

    def start(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        return self._work.start(rows)

    def close(self) -> None:
        self._work.close()


def _in_batches(measure: BatchMeasure, rows: Sequence[Row]) -> Iterator[Outcome]:
    start, characters, seen = 0, 0, set[str]()
    for end, row in enumerate(rows, 1):
        if not (row.candidate in seen and seen.issuperset(row.references)):
            seen.update(row.references, (row.candidate,))
            characters += row.characters
        if characters >= _CHARACTERS_IN_A_BATCH or end == len(rows):
            yield from measure.of_rows(rows[start:end])
            start, characters, seen = end, 0, set()
