import pickle
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from textgauge.scoring.ray import engine
from textgauge.scoring.ray.pool import ActorPool
from textgauge.scoring.ray.worker import Worker


@pytest.fixture
def in_process(monkeypatch):
    """The flags for a Ray whose one worker runs in this process, and is given only what pickles."""

    def run(pool):
        jobs = SimpleNamespace(take=SimpleNamespace(remote=lambda node: next(iter(pool._open.values()))))
        worker = Worker(pickle.loads(pickle.dumps(pool._setup)), jobs)
        while True:
            yield pickle.loads(worker(None)["reply"][0].as_py())

    context = SimpleNamespace(was_current_actor_reconstructed=False, get_node_id=str)
    monkeypatch.setattr("ray.get_runtime_context", lambda: context)
    monkeypatch.setattr("ray.get", lambda value: value)
    monkeypatch.setattr(engine, "connected", lambda *_: nullcontext())
    monkeypatch.setattr(engine, "living_nodes", lambda: {"": {"CPU": 1}})
    monkeypatch.setattr(ActorPool, "_run", run)
    return "--engine", "ray"
