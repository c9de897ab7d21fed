import gc
import os
import sys
import time
from collections import namedtuple

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Hypothesis would also draw constants from whichever modules are loaded, so examples would depend on the tests' order.
providers._get_local_constants = providers.Constants

# Every run needs these. The rest add about 5 GB.
_USUAL_MODELS = ("roberta-large", "distil", "google/bert_uncased", "t5-small", "albert")
Finished = namedtuple("Finished", "status out err")


def pytest_addoption(parser):
    parser.addoption("--all-models", action="store_true", help="also check the reference values of larger models")


def pytest_collection_modifyitems(config, items):
    for item in items:
        case = item.callspec.params.get("golden") if hasattr(item, "callspec") else None
        if case and not case["model"].startswith(_USUAL_MODELS) and not config.getoption("--all-models"):
            item.add_marker(pytest.mark.skip(reason="needs --all-models"))


@pytest.fixture(scope="session", autouse=True)
def _own_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEXTGAUGE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("MPLBACKEND", "agg")
        yield


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Run `textgauge ...` in this process, from an empty folder."""
    from textgauge.cli.main import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(gc, "set_threshold", lambda *_: None)
    monkeypatch.setattr("warnings.formatwarning", None)

    def run(*words):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["textgauge", *map(str, words)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Finished(stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def encoded(monkeypatch):
    """The token ids of every text that reaches our encoder."""
    from textgauge.models.encoder.bert import Bert

    texts, original = [], Bert.__call__

    def spy(self, batch, every_layer=False):
        texts.extend(tuple(ids) for ids in batch)
        return original(self, batch, every_layer)

    monkeypatch.setattr(Bert, "__call__", spy)
    return texts


@pytest.fixture
def eager_workers(monkeypatch):
    """Two cores, and a worker process as soon as any shared work has been done."""
    from textgauge.core import runtime
    from textgauge.metrics import worker_pool

    monkeypatch.setattr(runtime, "available_cores", lambda: 2)
    monkeypatch.setattr(worker_pool, "_SECONDS_TO_DOUBLE", 1e-5)


@pytest.fixture
def leave_to_the_worker(monkeypatch):
    """Call it once a worker has started. From then on this process only waits for what the worker delivers."""
    from textgauge.metrics.worker_pool import WorkerPool

    def wait(pool, piece):
        deadline = time.monotonic() + 60
        while piece.results is None:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return piece.results

    return lambda: monkeypatch.setattr(WorkerPool, "_finish", wait)


@pytest.fixture(scope="session")
def tiny():
    """The smallest real model and its tokenizer, as transformers loads them."""
    from support import TINY
    from transformers import AutoModel, AutoTokenizer

    from textgauge.models.loading.hub import locate

    return AutoModel.from_pretrained(locate(TINY)).eval(), AutoTokenizer.from_pretrained(locate(TINY))


@pytest.fixture
def saved(tmp_path, tiny):
    """Save a model beside the tiny tokenizer, and give its folder."""

    def save(model, name="model", **options):
        model.save_pretrained(tmp_path / name, **options)
        tiny[1].save_pretrained(tmp_path / name)
        return tmp_path / name

    return save
