"""What the routes share, and whether the server is loading its models, ready, or stopping."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from textgauge.core.runtime import Runtime
from textgauge.server.admission import Access, Queue, Refusal, ServerLimits
from textgauge.server.prometheus import Meters
from textgauge.server.service import ServedMetrics
from textgauge.server.shared_scorers import SharedScorerSet

_POLL_SECONDS = 0.02


class State:
    """All that the routes share."""

    def __init__(self, served: ServedMetrics, access: Access, limits: ServerLimits) -> None:
        self.served, self.access, self.limits = served, access, limits
        # The gate has its own queue, which requests that wait for an LLM may fill.
        self.queues = {name: Queue(limits) for name in (["score", "gate"] if served.policy else ["score"])}
        self.threads = ThreadPoolExecutor(limits.requests * len(self.queues), "textgauge-request")
        self.meters = Meters(self.queues, lambda: self._scorer_set is not None)
        self._scorer_set: SharedScorerSet | None = None
        self._why_not = "The server is loading its models. Try again shortly."

    def scorer_set(self) -> SharedScorerSet:
        """The loaded scorers. Unless the server is ready, the request is refused."""
        if (scorer_set := self._scorer_set) is None:
            raise Refusal(503, self._why_not, {"Retry-After": "5"})
        return scorer_set

    @contextmanager
    def ready(self, runtime: Runtime) -> Iterator[SharedScorerSet]:
        """Load the models. On the way out, accept nothing more, and finish what was accepted."""
        with SharedScorerSet(self.served.every_metric, runtime, self.meters.scored) as scorer_set, self.threads:
            self._scorer_set = scorer_set
            try:
                yield scorer_set
            finally:
                self._why_not, self._scorer_set = "The server is stopping. Try another, or this one later.", None
                while any(queue.requests for queue in self.queues.values()):
                    time.sleep(_POLL_SECONDS)
