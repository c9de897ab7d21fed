"""Feed whole.txt into a log in ragged pieces, rotate it, and kill the monitor at random points: killer.py SEED CALLS.

A kill comes at a counted call within the package's own files, not at a time, so a busy machine changes nothing.
"""

import gzip
import os
import random
import shutil
import signal
import sys
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

# Once here, and not again in each child.
import pandas  # noqa: F401
import pyarrow.compute
import pyarrow.parquet  # noqa: F401

import textgauge.jobs.monitor.job
import textgauge.metrics.lexical.short_answers
import textgauge.render.documents.monitor
import textgauge.render.terminal  # noqa: F401
from textgauge.cli.main import launch

seed, calls, *flags = sys.argv[1:]
chance, whole, log = random.Random(seed), Path("whole.txt").read_bytes(), Path("app.jsonl")
cuts = [0, *sorted(chance.sample(range(len(whole)), int(calls) - 1)), len(whole)]
STEPS = {"execute", "fsync", "write", "replace", "flush", "open", "close"}


def monitor(steps):
    def count(frame, event, called):
        nonlocal steps
        if event in ("c_call", "c_return") and called.__name__ in STEPS and "textgauge" in frame.f_code.co_filename:
            steps -= 1
            if not steps:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.argv = ["textgauge", "monitor", str(log), "--baseline", "good", "--store", "store", "-q", *flags]
    sys.setprofile(count)
    launch()


def killed():
    global kills, reach
    steps = chance.randint(1, reach)
    if not (child := os.fork()):
        monitor(steps)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 1, -signal.SIGKILL)
    kills += status < 0
    # About three calls in four are killed, so kills fall all through the work, and not only at its start.
    reach = int(reach * (1.25 if status < 0 else 0.5))
    return status < 0


kills, reach = 0, 1000
for number in range(int(calls)):
    with log.open("ab") as file:
        file.write(whole[cuts[number] : cuts[number + 1]])
    killed()
    if chance.random() < 0.2 and (end := whole.find(b"\n", cuts[number + 1], cuts[min(number + 2, int(calls))])) > 0:
        with log.open("ab") as file:
            file.write(whole[cuts[number + 1] : end + 1])
        cuts[number + 1], old = end + 1, Path(f"{log}.{number:04}")
        if (how := chance.choice(["rename", "copytruncate", "gzip"])) == "copytruncate":
            shutil.copy(log, old)
            os.truncate(log, 0)
        else:
            log.rename(old)
        if how == "gzip":
            Path(f"{old}.gz").write_bytes(gzip.compress(old.read_bytes()))
            shutil.copystat(old, f"{old}.gz")
            old.unlink()
while killed():
    pass
print(kills, file=sys.stderr)
