"""A scorer for metrics that need no model, and measure each row apart from the others."""

from collections.abc import Callable, Mapping, Sequence
from weakref import WeakKeyDictionary

from textgauge.core.metric import Metric, Outcome, Scorer
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.metrics.worker_pool import Measure, WorkerPool

# The metrics of a run share their processes, or together they would use more cores than it allows.
_POOLS: WeakKeyDictionary[Runtime, WorkerPool] = WeakKeyDictionary()


class RowScorer(Scorer):
    """Calls `measure` on each row, or on many at once if it is `Batched`.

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
        self._pool = _POOLS.setdefault(runtime, WorkerPool(runtime.cores)) if runtime else WorkerPool(1)
        self._job = self._pool.open(measure)

    def start(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        return self._pool.start(self._job, rows)

    def close(self) -> None:
        self._pool.close(self._job)
