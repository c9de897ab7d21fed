"""Real servers, on a free port of the loopback address, in this process."""

import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass
from typing import ClassVar

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from textgauge.core.errors import ModelError
from textgauge.core.metric import Metric, Outcome, Scorer
from textgauge.core.runtime import Runtime
from textgauge.metrics.registry import as_metrics
from textgauge.server.admission import ServerLimits
from textgauge.server.lifecycle import answering, listen, url_of
from textgauge.server.service import ServedMetrics
from textgauge.server.state import State

PATIENCE = 120


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Served(httpx.Client):
    until = staticmethod(until)

    def __init__(self, state, url):
        super().__init__(base_url=url, timeout=PATIENCE, trust_env=False, verify=False)
        self.state, self.url, self.loaded = state, url, ExitStack()

    def load(self):
        self.scorer_set = self.loaded.enter_context(self.state.ready(Runtime(threads=1)))

    def ask(self, route, **body):
        return self.post(f"/v1/{route}", json=body)

    def score(self, *candidates, route="score", **more):
        return self.ask(route, rows=[{"candidate": text, "reference": "x"} for text in candidates], **more)

    def waiting(self):
        """How many requests have reached the worker, and still have rows for it to begin."""
        return len(self.scorer_set._batcher._waiting)

    def sample(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").text)
        return next((s.value for f in families for s in f.samples if (s.name, s.labels) == (name, labels)), None)


@pytest.fixture
def served(monkeypatch):
    with ExitStack() as stack:

        def serve(*metrics, policy=None, token="", no_token=False, load=True, **limits):
            monkeypatch.setenv("TEXTGAUGE_TOKEN", token)
            opened, access = listen("127.0.0.1", 0, no_token=no_token)
            state = State(ServedMetrics(as_metrics(metrics or "chrf"), policy), access, ServerLimits(**limits))
            stack.enter_context(answering(state, stack.enter_context(opened)))
            server = stack.enter_context(Served(state, url_of(opened)))
            stack.enter_context(server.loaded)
            if load:
                server.load()
            return server

        yield serve


@pytest.fixture
def held(served):
    """Makes a metric that gives a candidate's length, and stops at the candidate `hold` until it is let go."""
    made = []

    def make(label="length", metric_cost=0, chunk=1_000_000):
        class HeldScorer(Scorer):
            chunk_characters = chunk

            def start(self, rows):
                texts = [row.candidate for row in rows]
                Held.batches.append(texts)
                Held.events.append("start")
                if "fails at once" in texts:
                    raise ValueError("it cannot be read")

                def finish():
                    Held.events.append("wait")
                    if "hold" in texts:
                        Held.reached.set()
                        assert Held.go.wait(PATIENCE)
                    if "breaks the model" in texts:
                        raise ModelError("The model broke. Use another.")
                    if "exits" in texts:
                        raise SystemExit
                    return [Outcome((len(text),)) for text in texts]

                return finish

        @dataclass(frozen=True, kw_only=True)
        class Held(Metric):
            kind: ClassVar = label
            cost: ClassVar = metric_cost
            batches: ClassVar = []
            events: ClassVar = []
            reached: ClassVar = threading.Event()
            go: ClassVar = threading.Event()

            def prepare(self, corpus, runtime):
                return HeldScorer(self)

        made.append(Held)
        return Held()

    yield make
    for metric in made:
        metric.go.set()
