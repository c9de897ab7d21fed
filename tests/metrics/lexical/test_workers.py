"""Rows shared with other processes."""

import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import closing

import pytest

import textgauge as tg
from textgauge.core import runtime as runtime_module
from textgauge.core.errors import InputError
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.metrics import worker_pool
from textgauge.metrics.rowwise_scorer import RowScorer

pytestmark = pytest.mark.skipif(not sys.platform.startswith("linux"), reason="reads /proc")

MEASURES = """
import os, time
from textgauge.core.errors import InputError
from textgauge.core.metric import Outcome

def where(row):
    print("noise")
    time.sleep(0.002)
    return Outcome((int(row.id), os.getpid()))

def fails_elsewhere(row):
    if os.getpid() != row.columns["parent"]:
        open(row.columns["mark"], "w").close()
        os._exit(1) if row.candidate == "die" else 1 / 0
    return where(row)

def refuses(row):
    if row.candidate == "refuse" and row.id == "5":
        raise InputError("row 5 is bad")
    return where(row)
"""
SCRIPT = """
import multiprocessing, sys, textgauge as tg
from textgauge.core import runtime
from textgauge.metrics import worker_pool
runtime.available_cores, worker_pool._SECONDS_TO_DOUBLE = lambda: 2, 0.001
print("began", flush=True)
def work():
    tg.score(["the cat sat on the mat " * 20] * 20_000, [f"a cat {i} " * 40 for i in range(20_000)], "chrf")
if sys.argv[1] == "daemonic":
    process = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    process.start()
    print(process.pid, flush=True)
    process.join()
else:
    print(multiprocessing.current_process().pid, flush=True)
    work()
"""


@pytest.fixture
def measures(tmp_path, monkeypatch):
    (tmp_path / "measures.py").write_text(MEASURES)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(runtime_module, "available_cores", lambda: 8)
    monkeypatch.setattr(worker_pool, "_SECONDS_TO_DOUBLE", 1e-5)
    yield __import__("measures")
    del sys.modules["measures"]


def children(pid):
    found = []
    for entry in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        if (state := state_of(entry)) and int(state[1]) == pid:
            found.append(int(entry))
    return found


def state_of(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:  # noqa: PTH123
            return file.read().rpartition(")")[2].split()
    except OSError:
        return None


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def chunk(scorer, candidate="", **columns):
    """Score some rows, check their order, and give the processes that measured them."""
    outcomes = scorer.start([Row(id=str(i), candidate=candidate, columns=columns) for i in range(24)])()
    assert [outcome.statistics[0] for outcome in outcomes] == list(range(24))
    return {outcome.statistics[1] for outcome in outcomes}


def test_metrics_share_their_workers_within_the_thread_limit_and_leave_none(measures):
    before, runtime = set(children(os.getpid())), Runtime(threads=2)
    first, second = (RowScorer(tg.Exact(), measures.where, runtime) for _ in range(2))
    with closing(first), closing(second):
        workers = [until(lambda scorer=scorer: chunk(scorer) - {os.getpid()}) for scorer in (first, second)]
        assert workers[0] == workers[1] == set(children(os.getpid())) - before
        assert len(workers[0]) == 1
    assert set(children(os.getpid())) <= before


def test_one_thread_and_small_inputs_start_no_process(measures, monkeypatch, corpus):
    monkeypatch.setattr(worker_pool.WorkerPool, "_start_worker", lambda _: pytest.fail("a worker was started"))
    with closing(RowScorer(tg.Exact(), measures.where, Runtime(threads=1))) as scorer:
        assert chunk(scorer) == {os.getpid()}
    monkeypatch.setattr(worker_pool, "_SECONDS_TO_DOUBLE", 0.25)
    tg.score(*corpus, "chrf")


@pytest.mark.parametrize("how", ["die", "raise"])
def test_a_worker_that_fails_loses_no_row(measures, tmp_path, how):
    columns = {"parent": os.getpid(), "mark": str(tmp_path / "failed")}
    with closing(RowScorer(tg.Exact(), measures.fails_elsewhere, Runtime(threads=2))) as scorer:
        until(lambda: chunk(scorer, how, **columns) and (tmp_path / "failed").exists())
        assert chunk(scorer, how, **columns) == {os.getpid()}


def test_an_error_reaches_the_caller_as_itself(measures):
    with closing(RowScorer(tg.Exact(), measures.refuses, Runtime(threads=2))) as scorer:
        until(lambda: len(chunk(scorer)) > 1)
        with pytest.raises(InputError, match="row 5 is bad"):
            chunk(scorer, "refuse")


def test_a_measure_that_does_not_pickle_stays_here(measures):
    with closing(RowScorer(tg.Exact(), lambda row: measures.where(row), Runtime(threads=2))) as scorer:
        assert chunk(scorer) | chunk(scorer) == {os.getpid()}


@pytest.mark.parametrize(
    "spec", ["bleu", "bleu:tokenize=intl", "chrf", "ter", "rouge", "meteor", "cider", "wer", "cer", "contains"]
)
def test_every_metric_can_be_sent_to_a_worker(spec, corpus, monkeypatch):
    expected = tg.score(*corpus, spec).summary
    take_on = worker_pool.WorkerPool.open
    monkeypatch.setattr(
        worker_pool.WorkerPool, "open", lambda self, measure: take_on(self, pickle.loads(pickle.dumps(measure)))
    )
    assert tg.score(*corpus, spec).summary == expected


@pytest.mark.parametrize(("how", "ending"), [("plain", signal.SIGINT), ("daemonic", signal.SIGKILL)])
def test_a_script_without_a_main_guard_runs_once_and_leaves_no_process(tmp_path, how, ending):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "script.py", how]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as script:
        assert script.stdout.readline() == "began\n"
        scoring = int(script.stdout.readline())
        (worker,) = until(lambda: children(scoring))
        os.kill(scoring, ending)
        assert script.stdout.read() == ""
    until(lambda: (state_of(worker) or "Z")[0] == "Z")
