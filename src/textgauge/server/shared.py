"""A panel that many requests use at once."""

import threading
from collections.abc import Callable, Collection, Sequence
from typing import Self, TypeVar

from textgauge.core.metric import Metric, Outcome
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.server.limits import work_of
from textgauge.server.refusal import client_left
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
    """`score` hands its rows to the worker and waits, so a workflow runs unchanged in each request's thread.

    An LLM is asked from that thread itself: its client shares out its own calls, and the worker must not wait for it.
    """

    def __init__(
        self, metrics: Sequence[Metric], runtime: Runtime, scored: Callable[[str, Sequence[Outcome]], None]
    ) -> None:
        super().__init__(metrics, runtime)
        self._scored, self._left = scored, threading.Event()
        self._local = [label for label, scorer in self.scorers.items() if scorer.metric.cost < _LLM_COST]
        try:
            # Weights are packed when they are first used, which would fall to the first client.
            super().score([_WARM_UP], self._local)
        except BaseException:
            super().close()
            raise
        self._worker = Worker(scored)

    def until(self, left: threading.Event) -> Self:
        """The panel for one request, whose rows are skipped once `left` is set."""
        view = self.for_request()
        view._left = left
        return view

    def score(self, rows: Sequence[Row], only: Collection[str] | None = None) -> Chunk:
        labels = self.scorers if only is None else only
        local = {
            label: self._worker.score(rows, self.scorers[label], self._left) for label in labels if label in self._local
        }
        return Chunk(rows, {name: local[name].result() if name in local else self._ask(name, rows) for name in labels})

    def alone(self, label: str, call: Callable[[], T]) -> T:
        """Make a call on that metric's scorer, while it has no chunk under way."""
        return self._worker.alone(call, self._left).result() if label in self._local else call()

    def close(self) -> None:
        self._worker.close()
        super().close()

    def _ask(self, label: str, rows: Sequence[Row]) -> list[Outcome]:
        """A chunk at a time, so that other requests get their turns, and a client that left costs little more."""
        size = 1 + len(rows) * self.scorers[label].chunk_characters // (1 + sum(map(work_of, rows)))
        outcomes: list[Outcome] = []
        for first in range(0, len(rows), size):
            if self._left.is_set():
                raise client_left()
            outcomes += super().score(rows[first : first + size], [label]).outcomes[label]
            self._scored(label, outcomes[first:])
        return outcomes
