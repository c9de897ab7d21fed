import pickle
import re
import socket
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest
from fake_llm import FakeLLM
from support import ROOT, TINY, sentences, write_rows

from textgauge.core.errors import SettingsError
from textgauge.core.metric import Scorer
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.metrics.registry import as_metrics
from textgauge.rows import Dataset
from textgauge.scoring.engine import cut_into_chunks, most_chunks
from textgauge.scoring.ray import engine
from textgauge.scoring.ray.connection import ClusterError, connected
from textgauge.scoring.ray.engine import _prepared_on_driver, _RemoteScorer
from textgauge.scoring.ray.pool import ActorPool, plan_workers
from textgauge.scoring.ray.worker import WorkerReply

ANSWERS = ROOT / "examples" / "answers.jsonl"
CPUS = [{"CPU": 0}, {"CPU": 16}, {"CPU": 8}]
GPUS = [{"CPU": 8}, {"CPU": 8, "GPU": 4}, {"CPU": 32, "GPU": 1}]


@pytest.fixture(scope="module")
def corpus():
    rows = [
        Row(id=str(n), candidate=c, references=(r, '{"a": 1}'), columns={"required": r.split()[0], "stars": n})
        for n, (c, r) in enumerate(zip(['{"a": 1}', "", *sentences(10)], sentences(12, seed=1), strict=True))
    ]
    return Dataset.from_rows(rows, "rows")


@pytest.mark.parametrize(
    "spec",
    [
        f"bertscore:model={TINY},layer=2,idf=true",
        *"cider bleu chrf ter rouge wer cer exact token_f1 contains".split(),
        *"terms json column:name=stars regex:pattern=a".split(),
    ],
)
def test_a_metric_prepared_again_without_the_corpus_is_the_same_metric(corpus, spec):
    def found(scorer):
        return [(o.statistics, o.notes, o.details and o.details()) for o in scorer.start(list(corpus))()]

    (metric,) = as_metrics(spec)
    with closing(metric.prepare(corpus, Runtime())) as first:
        settled, corpus_state = pickle.loads(pickle.dumps((first.metric, first.corpus_state)))
        with closing(settled.prepare_again(corpus_state, Runtime())) as twin:
            assert twin.signature == first.signature
            assert set(twin.warnings) <= set(first.warnings)
            assert found(twin) == found(first)


def test_a_worker_with_a_model_resumes_the_run_of_one_machine(command, in_process, monkeypatch):
    monkeypatch.setattr("textgauge.scoring.engine._MOST_ROWS_IN_A_CHUNK", 8)
    write_rows(Path("rows.jsonl"), sentences(24), sentences(24, 1))
    score = ["score", "rows.jsonl", "-m", f"bertscore:model={TINY},layer=1,idf=true", "--out", "run"]
    alone, rows = command(*score), pq.read_table("run/rows").to_pylist()
    max(Path("run/rows").iterdir()).unlink()
    resumed = command(*score, *in_process)
    assert (resumed.status, resumed.out) == (0, alone.out) and "Resuming" in resumed.err
    assert pq.read_table("run/rows").to_pylist() == rows and rows[-1]["details:bertscore"]


def test_an_llm_stays_on_the_driver_with_one_budget(command, in_process, monkeypatch):
    asked, start = set(), ActorPool.start
    monkeypatch.setattr(ActorPool, "start", lambda pool, label, rows: asked.add(label) or start(pool, label, rows))
    with FakeLLM() as llm:
        done = command("score", ANSWERS, "-m", "exact", "-m", llm.spec(max_calls=5), *in_process)
        assert (done.status, len(llm.requests), asked) == (0, 5, {"exact"})


def test_an_error_in_a_worker_is_told_in_our_own_words(command, in_process, monkeypatch):
    Path("phrases.txt").write_text("a")
    # The driver has read the file by then, and no worker has.
    monkeypatch.setattr(engine, "plan_workers", lambda *asked: Path("phrases.txt").unlink() or plan_workers(*asked))
    done = command("score", ANSWERS, "-m", "terms:required_file=phrases.txt", *in_process)
    assert (done.status, done.out) == (2, "")
    assert re.fullmatch(r"error: The worker on \S+ cannot score\. .*phrases\.txt.*\n", done.err)


def test_an_error_in_ray_data_is_told_without_a_traceback(command, in_process, monkeypatch):
    monkeypatch.setattr(ActorPool, "_run", lambda pool: (int(batch_size=1) for _ in "a"))
    done = command("score", ANSWERS, "-m", "exact", *in_process)
    assert done.status == 2 and re.fullmatch(r"error: Ray Data \S+ stopped \(TypeError: .*\n", done.err)


@pytest.mark.parametrize("part", ["ray_constants.ENABLE_RAY_CLUSTER", "node.Node.start_api_server", None])
def test_a_ray_that_cannot_be_kept_to_this_machine_is_refused_and_can_be_joined(command, monkeypatch, part):
    started = []
    monkeypatch.setattr("ray.init", lambda address, **_: started.append(address))
    monkeypatch.setattr("ray.nodes", lambda: [{"NodeManagerAddress": "192.0.2.1"}])
    monkeypatch.delattr("ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV")
    if part:
        monkeypatch.delattr(f"ray._private.{part}")
    done = command("score", ANSWERS, "-m", "exact", "--engine", "ray")
    assert done.status == 2 and re.fullmatch(r"error: textgauge cannot keep Ray .*--address auto.*\n", done.err)
    with connected("auto", 1):
        assert started == (["auto"] if part else ["local", "auto"])


def test_each_reply_must_bear_the_runs_signature(corpus):
    (metric,) = as_metrics(f"bertscore:model={TINY},layer=2")
    own = _prepared_on_driver(metric, corpus, Runtime(device="cuda", precision="fast"))

    def twin_of(*changes):
        facts = [own.facts | change for change in changes]
        replies = (
            WorkerReply(0, f"node-{n}", (), _Plain(own.metric, some).signature, some) for n, some in enumerate(facts)
        )
        return _RemoteScorer(own, SimpleNamespace(start=lambda label, rows: lambda: next(replies)))

    twin = twin_of({"precision": "fp16"}, {"precision": "fp16"}, {"precision": "int8"})
    assert twin.signature == own.signature.replace("fp32", "fp16")
    assert twin.start([])() == []
    with pytest.raises(ClusterError, match=r"(?s)node-2 would score bertscore unlike.*fp16.*int8"):
        twin.start([])()
    with pytest.raises(ClusterError, match=r"(?s)node-0 would score.*weights=other"):
        twin_of({"weights": "other"})


class _Plain(Scorer):
    start = None


@pytest.mark.parametrize("characters", [1, 50, 333, 10**6])
def test_there_is_a_ticket_for_every_chunk(corpus, characters):
    assert len(list(cut_into_chunks(corpus, characters, skip=0))) <= most_chunks(corpus, characters)


@pytest.mark.parametrize(
    ("nodes", "asked", "workers_cores_gpus_room"),
    [
        (CPUS, ("auto", None, None), (6, 4, 0, 6)),
        ([{"CPU": 6}], ("auto", None, None), (3, 2, 0, 3)),
        (CPUS, ("cpu", 3, None), (3, 8, 0, 3)),
        (CPUS, ("cpu", None, 5), (4, 5, 0, 4)),
        (CPUS, ("cpu", 100, None), (100, 1, 0, 24)),
        (GPUS, ("auto", None, None), (5, 2, 1, 5)),
        (GPUS, ("cpu", None, None), (12, 4, 0, 12)),
        (CPUS, ("cuda", 2, None), (2, 4, 1, 0)),
    ],
)
def test_the_workers_fill_the_cluster(nodes, asked, workers_cores_gpus_room):
    resources = plan_workers(nodes, *asked)
    assert (resources.workers, resources.cores, resources.gpus, resources.room) == workers_cores_gpus_room


@pytest.mark.parametrize(("asked", "remedy"), [(("cuda", None, None), 'device="cpu"'), (("cpu", None, 17), "threads=")])
def test_a_worker_that_fits_no_node_is_refused(asked, remedy):
    with pytest.raises(SettingsError, match=remedy):
        plan_workers(CPUS, *asked)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--workers", "2"], "Add --engine ray"),
        (["--engine", "ray", "--device", "cuda:1"], "Choose from: auto, cpu, cuda."),
        (["--engine", "ray", "--address", "nonsense"], "is not HOST:PORT"),
        (["--engine", "ray", "-m", "column:name=absent"], "has no column 'absent'"),
    ],
)
def test_mistakes_are_refused_before_ray_starts(command, monkeypatch, words, message):
    monkeypatch.setattr("ray.init", None)
    done = command("score", ANSWERS, "-m", "exact", *words)
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_an_address_where_nothing_listens_is_refused(command):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        done = command("score", ANSWERS, "-m", "exact", "--engine", "ray", "--address", address)
    assert done.status == 2
    assert f"No Ray answers at {address}" in done.err


def test_without_ray_only_its_engine_is_missing(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray.data", None)
    assert command("score", ANSWERS, "-m", "exact").status == 0
    done = command("score", ANSWERS, "-m", "exact", "--engine", "ray")
    assert done.status == 2 and done.err.endswith("Run: pip install 'textgauge[ray]'\n")
