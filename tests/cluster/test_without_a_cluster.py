import pickle
import socket
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest
from support import ROOT, TINY, sentences

from textgauge.core.errors import SettingsError
from textgauge.core.metric import Scorer
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.inputs import Dataset
from textgauge.metrics.registry import as_metrics
from textgauge.workflows.cluster.connection import ClusterError
from textgauge.workflows.cluster.engine import _studied, _Twin
from textgauge.workflows.cluster.layout import lay_out
from textgauge.workflows.cluster.worker import Reply
from textgauge.workflows.evaluate import _chunks, most_chunks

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
        settled, learnt = pickle.loads(pickle.dumps((first.metric, first.learnt)))
        with closing(settled.prepare_again(learnt, Runtime())) as twin:
            assert twin.signature == first.signature
            assert set(twin.warnings) <= set(first.warnings)
            assert found(twin) == found(first)


def test_each_reply_must_bear_the_runs_signature(corpus):
    (metric,) = as_metrics(f"bertscore:model={TINY},layer=2")
    own = _studied(metric, corpus, Runtime(device="cuda", precision="fast"))

    def twin_of(*changes):
        facts = [own.facts | change for change in changes]
        replies = (Reply(0, f"node-{n}", (), _Plain(own.metric, some).signature, some) for n, some in enumerate(facts))
        return _Twin(own, SimpleNamespace(start=lambda label, rows: lambda: next(replies)))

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
    assert len(list(_chunks(corpus, characters, skip=0))) <= most_chunks(corpus, characters)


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
    layout = lay_out(nodes, *asked)
    assert (layout.workers, layout.cores, layout.gpus, layout.room) == workers_cores_gpus_room


@pytest.mark.parametrize(
    ("asked", "remedy"), [(("cuda", None, None), "--device cpu"), (("cpu", None, 17), "--threads")]
)
def test_a_worker_that_fits_no_node_is_refused(asked, remedy):
    with pytest.raises(SettingsError, match=remedy):
        lay_out(CPUS, *asked)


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


def test_without_ray_only_its_engine_is_missing():
    program = "import sys; sys.modules['ray'] = None; from textgauge.cli.main import main; main()"
    score = [sys.executable, "-c", program, "score", ANSWERS, "-m", "exact"]
    assert subprocess.run(score, capture_output=True).returncode == 0
    done = subprocess.run([*score, "--engine", "ray"], capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.endswith("Run: pip install 'textgauge[ray]'\n")
