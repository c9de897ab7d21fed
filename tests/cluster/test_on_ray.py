"""Real Ray, on loopback: one cluster of two nodes, and the Ray that the command starts for itself."""

import json
import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest
from fake_llm import FakeLLM
from ray.cluster_utils import Cluster
from support import TINY, sentences, write_rows

from textgauge.report.progress import ProgressDisplay
from textgauge.workflows.cluster import engine
from textgauge.workflows.cluster.connection import loopback_only


@pytest.fixture(scope="module")
def short_folder():
    """Ray's sockets are in it, and a socket's path is limited to about 100 bytes."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield folder


@pytest.fixture(scope="module")
def cluster(short_folder):
    with pytest.MonkeyPatch.context() as patch, loopback_only():
        patch.setenv("RAY_TMPDIR", short_folder)
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        handler, nodes = signal.getsignal(signal.SIGTERM), Cluster()
        try:
            for _ in range(2):
                nodes.add_node(
                    num_cpus=1,
                    resources={"TPU": 0},
                    object_store_memory=80 << 20,
                    include_log_monitor=False,
                    no_monitor=True,
                )
            yield nodes
        finally:
            nodes.shutdown()
            signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def on_ray(cluster):
    return "--engine", "ray", "--address", cluster.address


@pytest.fixture
def halfway(monkeypatch):
    """Have the next run call a function once, when half of its rows are stored."""

    def arrange(act):
        advance = ProgressDisplay.advance

        def watched(self, rows, characters):
            advance(self, rows, characters)
            if self._rows >= self._total_rows / 2:
                monkeypatch.setattr(ProgressDisplay, "advance", advance)
                act()

        monkeypatch.setattr(ProgressDisplay, "advance", watched)

    return arrange


def workers_under(process):
    found = []
    for child in process.children(recursive=True):
        with suppress(psutil.Error):
            found += [child] if "".join(child.cmdline()).startswith("ray::MapWorker") else []
    return found


def worker_of(node):
    raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
    return until(lambda: workers_under(raylet))[0]


def until(find):
    for _ in range(600):
        if found := find():
            return found
        time.sleep(0.5)
    pytest.fail("It never happened.")


def stored(run):
    """Every column of every row, and the manifest without its times."""
    manifest = json.loads(Path(run, "manifest.json").read_text(encoding="utf-8"))
    assert manifest.pop("started") <= manifest.pop("finished")
    return pq.read_table(Path(run, "rows")).to_pylist(), manifest


def stop():
    raise KeyboardInterrupt


def test_two_nodes_with_a_worker_killed_halfway_give_the_run_of_one_machine(command, cluster, on_ray, halfway):
    Path("parts").mkdir()
    for part in range(3):
        candidates, references = sentences(240, part, (30, 70)), sentences(240, part + 3, (30, 70))
        candidates[7], references[200] = "", None
        write_rows(Path(f"parts/{part}.jsonl"), candidates, references)
    metrics = ["-m", f"bertscore:model={TINY},layer=1,idf=true", "-m", "cider", "-m", "bleu"]
    score = ["score", "parts", *metrics, "--by", "file", "--threads", 1, "--format", "jsonl"]
    alone = command(*score, "--out", "alone")

    def kill():
        _, victim = map(worker_of, cluster.list_all_nodes())
        victim.kill()
        killed.append(victim)

    killed = []
    halfway(kill)
    shared = command(*score, "--out", "shared", *on_ray)
    assert killed
    assert (shared.status, shared.out) == (0, alone.out), shared.err
    rows, manifest = stored("shared")
    assert (rows, manifest) == stored("alone")
    assert len(rows) == 720
    assert rows[0]["details:bertscore"] and rows[200]["cider"] is None

    max(Path("shared/rows").iterdir()).unlink()
    assert "Resuming" in command(*score, "--out", "shared").err
    assert stored("shared") == (rows, manifest)


def test_an_error_in_a_worker_is_told_in_our_own_words(command, on_ray, monkeypatch):
    write_rows(Path("rows.jsonl"), ["a"], ["a"])
    Path("phrases.txt").write_text("a")
    # The driver has read the file by then, and no worker has.
    lay_out = engine.lay_out
    monkeypatch.setattr(engine, "lay_out", lambda *asked: Path("phrases.txt").unlink() or lay_out(*asked))
    done = command("score", "rows.jsonl", "-m", "terms:required_file=phrases.txt", "--workers", 1, *on_ray)
    assert (done.status, done.out) == (2, "")
    assert re.fullmatch(r"error: The worker on \S+ cannot score\. .*phrases\.txt.*\n", done.err)


def test_a_resumed_run_outlives_a_node_and_keeps_one_budget_for_an_llm(command, cluster, on_ray, halfway):
    """The last to use the cluster, which it leaves with one node."""
    write_rows(Path("rows.jsonl"), sentences(300, 0, (30, 70)), sentences(300, 1, (30, 70)))

    def lose():
        (node,) = cluster.worker_nodes
        worker_of(node)
        cluster.remove_node(node)

    with FakeLLM() as llm:
        metrics = ["-m", "cider", "-m", llm.spec(max_calls=5, concurrency=1)]
        score = ["score", "rows.jsonl", *metrics, "--out", "run", "--cache", "cache"]
        halfway(stop)
        assert command(*score).status == 130
        llm.requests.clear()
        halfway(lose)
        resumed = command(*score, *on_ray)
        assert (resumed.status, len(llm.requests)) == (0, 5), resumed.err
    assert "Resuming" in resumed.err
    assert not cluster.worker_nodes
    assert command("score", "rows.jsonl", "-m", "cider", "--out", "alone").status == 0
    found, expected = ([(row["id"], row["cider"]) for row in stored(run)[0]] for run in ("run", "alone"))
    assert found == expected


def test_its_own_ray_is_quiet_stays_on_loopback_and_ends_with_a_killed_driver(tmp_path, short_folder):
    # More output than a pipe holds, and so the driver cannot end before it is killed.
    write_rows(tmp_path / "rows.jsonl", sentences(5000), sentences(5000, 1))
    (tmp_path / "xxhash.py").write_text("raise SystemExit('A worker imported from the folder of the data.')")
    words = ["score", "rows.jsonl", "-m", "exact", "--engine", "ray", "--out", "run", "--format", "jsonl", "-q"]
    environment = {key: value for key, value in os.environ.items() if not key.startswith("RAY_")}
    with psutil.Popen(
        [Path(sys.executable).with_name("textgauge"), *words],
        cwd=tmp_path,
        env=environment | {"RAY_TMPDIR": short_folder, "HOME": str(tmp_path / "home")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as driver:
        try:
            until(lambda: workers_under(driver) or driver.poll() is not None)
            started, commands, hosts = driver.children(recursive=True), [], set()
            for process in started:
                with suppress(psutil.Error):
                    commands += process.cmdline()
                    hosts |= {
                        ip_address(end.ip) for c in process.net_connections() for end in (c.laddr, c.raddr) if end
                    }
            until(lambda: list(tmp_path.glob("run/rows/*.parquet")) or driver.poll() is not None)
        finally:
            driver.kill()
        assert (driver.wait(), driver.stderr.read()) == (-signal.SIGKILL, b"")
    assert hosts and all((getattr(host, "ipv4_mapped", None) or host).is_loopback for host in hosts)
    assert not [word for word in commands if word.endswith("dashboard.py")]
    assert not (tmp_path / "home" / ".ray").exists()
    until(lambda: not any(map(running, started)))


def running(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
