"""A scorer for metrics that need no model, and measure each row apart from the others."""

from collections.abc import Callable, Mapping, Sequence

from textgauge.core.metric import Metric, Outcome, Scorer
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime


class RowScorer(Scorer):
    """Calls `measure` on each row. Given a runtime, it may do so in other processes, so `measure` must pickle."""

    def __init__(
        self,
        metric: Metric,
        measure: Callable[[Row], Outcome],
        runtime: Runtime | None = None,
        *,
        facts: Mapping[str, str] | None = None,
        warnings: Sequence[str] = (),
    ) -> None:
        super().__init__(metric, facts, warnings)
        self._measure = measure

    def start(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        return lambda: [self._measure(row) for row in rows]
