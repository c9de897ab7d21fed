"""One set of scorers that many requests use at once."""

import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Self, TypeVar

from textgauge.core.metric import Metric, Outcome
from textgauge.core.rows import STREAMING, Row
from textgauge.core.runtime import Runtime
from textgauge.scoring.engine import COST_OF_AN_LLM
from textgauge.scoring.scorer_set import ScorerSet
from textgauge.server.admission import client_left, work_of
from textgauge.server.batcher import Batcher
from textgauge.server.processes import ProcessPool, runs_in_any_process
from textgauge.storage.chunks import Chunk

T = TypeVar("T")

_SMALL_REQUEST = 2000
"""The most characters to compare in this process. TER, the slowest with no model, takes a fraction of a second."""
_WARM_UP = Row(
    id="1",
    candidate="The shop sent the parcel on Monday, and the courier left it with a neighbour two days later, at noon.",
    references=("It came on Wednesday.",),
    question="When did the parcel come?",
    source="It was delivered on Wednesday.",
)


class SharedScorerSet(ScorerSet):
    """`score` hands its rows to a `Batcher` and waits, so a job runs unchanged in each request's thread.

    The models share one batcher. Each built-in metric without a model has its own for small requests, and child
    processes for the rest. An LLM is asked from the request's thread itself, as its client shares out its own calls.
    """

    def __init__(
        self, metrics: Sequence[Metric], runtime: Runtime, scored: Callable[[str, Sequence[Outcome]], None]
    ) -> None:
        one_core = replace(runtime, threads=1)
        modelless = {metric: metric.prepare(STREAMING, one_core) for metric in metrics if runs_in_any_process(metric)}
        super().__init__(metrics, runtime, prepared=modelless)
        self._scored, self._left = scored, threading.Event()
        self._local = [label for label, scorer in self.scorers.items() if scorer.metric.cost < COST_OF_AN_LLM]
        try:
            # Weights are packed when they are first used, which would fall to the first client.
            super().score([_WARM_UP], self._local)
        except BaseException:
            super().close()
            raise
        self._batcher, self._processes = Batcher(scored), ProcessPool(runtime)
        self._own_batchers = {scorer.metric.label: Batcher(scored) for scorer in modelless.values()}

    def start_process(self) -> None:
        """Have a child ready, so that the first large request does not wait for one to start."""
        for label in self._own_batchers:
            self._processes.score([_WARM_UP], self.scorers[label], self._left)

    def until(self, left: threading.Event) -> Self:
        """The scorers for one request, whose rows are skipped once `left` is set."""
        view = self.for_request()
        view._left = left
        return view

    def score(self, rows: Sequence[Row], only: Collection[str] | None = None) -> Chunk:
        labels = self.scorers if only is None else only
        in_children = self._own_batchers if sum(map(work_of, rows)) > _SMALL_REQUEST else {}
        queued = {
            label: self._batcher_of(label).score(rows, self.scorers[label], self._left)
            for label in labels
            if label in self._local and label not in in_children
        }
        found = {label: self._in_children(label, rows) for label in labels if label in in_children}
        found |= {label: future.result() for label, future in queued.items()}
        return Chunk(rows, {label: found[label] if label in found else self._ask(label, rows) for label in labels})

    def alone(self, label: str, call: Callable[[], T]) -> T:
        """Make a call on that metric's scorer, while it has no chunk under way."""
        return self._batcher_of(label).alone(call, self._left).result() if label in self._local else call()

    def close(self) -> None:
        for batcher in (self._batcher, *self._own_batchers.values()):
            batcher.close()
        self._processes.close()
        super().close()

    def _batcher_of(self, label: str) -> Batcher:
        return self._own_batchers.get(label, self._batcher)

    def _in_children(self, label: str, rows: Sequence[Row]) -> list[Outcome]:
        if (outcomes := self._processes.score(rows, self.scorers[label], self._left)) is None:
            return self._batcher_of(label).score(rows, self.scorers[label], self._left).result()
        self._scored(label, outcomes)
        return outcomes

    def _ask(self, label: str, rows: Sequence[Row]) -> list[Outcome]:
        """Ask an LLM a chunk at a time, so that other requests get turns, and a client that left costs little more."""
        size = 1 + len(rows) * self.scorers[label].chunk_characters // (1 + sum(map(work_of, rows)))
        outcomes: list[Outcome] = []
        for first in range(0, len(rows), size):
            if self._left.is_set():
                raise client_left()
            outcomes += super().score(rows[first : first + size], [label]).outcomes[label]
            self._scored(label, outcomes[first:])
        return outcomes
