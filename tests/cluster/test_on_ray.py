"""Real Ray, on loopback: one cluster of two nodes, and the Ray that the command starts for itself."""

import json
import os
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
import ray
from ray.cluster_utils import Cluster
from support import sentences, write_rows

from textgauge.render.progress import ProgressDisplay
from textgauge.scoring.ray.connection import loopback_only
from textgauge.scoring.ray.pool import ActorPool


@pytest.fixture
def short_folder():
    """Ray's sockets are in it, and a socket's path is limited to about 100 bytes."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield folder


@pytest.fixture
def cluster(short_folder):
    """Ask for it before `command`, after which child processes do not see changes to the environment."""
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


def worker_of(node):
    for child in psutil.Process(node.all_processes["raylet"][0].process.pid).children(recursive=True):
        with suppress(psutil.Error):
            if "".join(child.cmdline()).startswith("ray::MapWorker") and running(child):
                return child


def waiting_workers(pool):
    return ray.get(pool._tasks.__ray_call__.remote(lambda tasks: len(tasks._queue._getters)))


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


def test_two_nodes_that_lose_a_worker_and_then_a_node_give_the_run_of_one_machine(cluster, command, monkeypatch):
    """One test, so that the cluster starts once however the tests are shared out."""
    monkeypatch.setattr("textgauge.scoring.engine._MOST_ROWS_IN_A_CHUNK", 4)
    Path("parts").mkdir()
    for part in range(3):
        candidates, references = sentences(60, part), sentences(60, part + 3)
        candidates[7], references[50] = "", None
        write_rows(Path(f"parts/{part}.jsonl"), candidates, references)
    score = ["score", "parts", "-m", "cider", "-m", "bleu", "--by", "file", "--threads", 1, "--format", "jsonl"]
    alone = command(*score, "--out", "alone")
    (node,), advance, start, done, pools = cluster.worker_nodes, ProgressDisplay.advance, ActorPool.start, [], []

    def lose_node():
        # Its worker would go on for a moment without it.
        worker = worker_of(node)
        worker.suspend()
        cluster.remove_node(node, allow_graceful=False)
        with suppress(psutil.NoSuchProcess):
            worker.kill()

    # Further apart than the seven chunks under way, so that each has its own effect.
    mishaps = {90: lambda: worker_of(node).kill(), 135: lose_node}

    def watched(self, rows, characters):
        advance(self, rows, characters)
        done.append(rows)
        if mishaps and sum(done) >= min(mishaps):
            # A worker that has asked for a job is sure to lose one. Any other might not be missed.
            until(lambda: waiting_workers(pools[0]) == 2)
            mishaps.pop(min(mishaps))()

    monkeypatch.setattr(ProgressDisplay, "advance", watched)
    monkeypatch.setattr(ActorPool, "start", lambda pool, *job: pools.append(pool) or start(pool, *job))
    shared = command(*score, "--out", "shared", "--engine", "ray", "--address", cluster.address)
    assert (shared.status, shared.out, mishaps) == (0, alone.out, {}), shared.err
    assert shared.err.count("A worker was lost") >= 2
    rows, manifest = stored("shared")
    assert (rows, manifest) == stored("alone")
    assert len(rows) == 180 and rows[50]["cider"] is None


def test_its_own_ray_is_quiet_stays_on_loopback_and_ends_with_a_killed_driver(tmp_path, short_folder):
    (tmp_path / "xxhash.py").write_text("raise SystemExit('A worker imported from the folder of the data.')")
    program = """if True:
        import sys, ray
        from textgauge.scoring.ray.connection import connected
        with connected(None, 1):
            print(ray.get(ray.remote(lambda: __import__("xxhash").__name__).remote()), file=sys.__stdout__, flush=True)
            input()
    """
    environment = {key: value for key, value in os.environ.items() if not key.startswith("RAY_")}
    with psutil.Popen(
        [sys.executable, "-P", "-c", program],
        cwd=tmp_path,
        env=environment | {"RAY_TMPDIR": short_folder, "HOME": str(tmp_path / "home")},
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
    ) as driver:
        try:
            said = driver.stdout.readline()
            started, commands, hosts = driver.children(recursive=True), [], set()
            for process in [driver, *started]:
                with suppress(psutil.Error):
                    commands += process.cmdline()
                    ends = [end for one in process.net_connections() for end in (one.laddr, one.raddr) if end]
                    hosts |= {ip_address(end.ip) for end in ends}
        finally:
            driver.kill()
        assert (driver.stderr.read(), said, driver.wait()) == (b"", b"xxhash\n", -signal.SIGKILL)
    assert hosts and all((getattr(host, "ipv4_mapped", None) or host).is_loopback for host in hosts)
    assert not [word for word in commands if word.endswith("dashboard.py")]
    assert not (tmp_path / "home" / ".ray").exists()
    until(lambda: not any(map(running, started)))


def running(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
