"""A panel that many requests use at once."""

import threading
from collections.abc import Callable, Collection, Sequence
from copy import copy
from typing import Self, TypeVar

from textgauge.core.metric import Metric, Outcome
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.server.worker import Worker
from textgauge.store.chunks import Chunk
from textgauge.workflows.panel import Panel

T = TypeVar("T")

_LLM_COST = 3
_WARM_UP = Row(
    id="1",
    candidate="The shop sent the parcel on Monday, and the courier left it with a neighbour two days later, at noon.",
    references=("It came on Wednesday.",),
    question="When did the parcel come?",
    source="It was delivered on Wednesday.",
)


class SharedPanel(Panel):
    """`score` hands its rows to a worker and waits, so a workflow runs unchanged in each request's thread.

    One worker has the local metrics. Each LLM has its own, so that a slow endpoint holds up nothing else.
    """

    def __init__(
        self, metrics: Sequence[Metric], runtime: Runtime, scored: Callable[[str, Sequence[Outcome]], None]
    ) -> None:
        super().__init__(metrics, runtime)
        self._left = threading.Event()
        local = [label for label, scorer in self.scorers.items() if scorer.metric.cost < _LLM_COST]
        try:
            # Weights are packed when they are first used, which would fall to the first client.
            super().score([_WARM_UP], local)
        except BaseException:
            super().close()
            raise
        self._workers = dict.fromkeys(local, Worker(self, scored)) if local else {}
        self._workers |= {label: Worker(self, scored) for label in self.scorers if label not in local}

    def until(self, left: threading.Event) -> Self:
        """The panel for one request, whose rows are skipped once `left` is set."""
        view = copy(self)
        view._left = left
        return view

    def score(self, rows: Sequence[Row], only: Collection[str] | None = None) -> Chunk:
        labels = self.scorers if only is None else only
        futures = {label: self._workers[label].score(rows, label, self._left) for label in labels}
        return Chunk(rows, {label: future.result() for label, future in futures.items()})

    def alone(self, label: str, call: Callable[[], T]) -> T:
        """Make a call on that metric's scorer, while it has no chunk under way."""
        return self._workers[label].alone(call, self._left).result()

    def close(self) -> None:
        for worker in set(self._workers.values()):
            worker.close()
        super().close()
