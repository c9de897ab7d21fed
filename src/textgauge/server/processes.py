"""Child processes that score large requests with the metrics that need no model.

In the server's own process such work would hold the interpreter's lock, and with it every other request.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial

from textgauge.core.errors import ModelError, TextgaugeError
from textgauge.core.metric import Metric, Outcome, Scorer
from textgauge.core.rows import STREAMING, Row
from textgauge.core.runtime import Runtime
from textgauge.scoring.scorer_set import score_isolating_failures
from textgauge.server.admission import client_left, work_of

_BATCH_CHARACTERS = 20_000
_POLL_SECONDS = 0.1
_CHILD = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


def runs_in_any_process(metric: Metric) -> bool:
    """Whether a child may score with it. A user's own code may keep state or load a model, so it stays here."""
    return metric.cost == 0 and metric.kind != "function" and type(metric).__module__.startswith("textgauge.")


class ProcessPool:
    """Child processes that any thread may score with. One is started when none is idle, and is kept."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._cores = replace(runtime, threads=1), runtime.cores
        # One long row can take minutes, so such rows have their own turns, and hold up no ordinary ones.
        self._ordinary = ThreadPoolExecutor(self._cores, "textgauge-batch")
        self._long = ThreadPoolExecutor(self._cores, "textgauge-long-row")
        self._lock = threading.Lock()
        self._idle: list[subprocess.Popen[bytes]] = []
        self.busy: dict[subprocess.Popen[bytes], threading.Event] = {}
        """The children that are at work, each with the event that is set once its client has left."""

    def score(self, rows: Sequence[Row], scorer: Scorer, left: threading.Event) -> list[Outcome] | None:
        """The rows' outcomes, or None if a child would score differently since a file of the metric has changed."""
        started: deque[Future[list[Outcome] | None]] = deque()
        found = []
        for batch, work in _batches(rows):
            # Only a few at a time, so that other requests' batches come between them.
            if len(started) == self._cores:
                found.append(self._result(started.popleft(), left))
            threads = self._long if work > _BATCH_CHARACTERS else self._ordinary
            started.append(threads.submit(self._ask_child, batch, scorer, left))
        found += [self._result(future, left) for future in started]
        return None if None in found else [outcome for some in found for outcome in some or ()]

    def close(self) -> None:
        self._ordinary.shutdown()
        self._long.shutdown()
        while self._idle:
            _end(self._idle.pop())

    def _result(self, future: Future[list[Outcome] | None], left: threading.Event) -> list[Outcome] | None:
        while not left.is_set():
            if wait([future], _POLL_SECONDS).done:
                return future.result()
        with self._lock:
            for child, event in self.busy.items():
                if event is left:
                    child.kill()
        raise client_left()

    def _ask_child(self, rows: Sequence[Row], scorer: Scorer, left: threading.Event) -> list[Outcome] | None:
        work = pickle.dumps((scorer.metric, scorer.signature, self._runtime, rows))
        with self._lock:
            if left.is_set():
                raise client_left()
            while self._idle and self._idle[-1].poll() is not None:
                _end(self._idle.pop())
            child = self._idle.pop() if self._idle else _start()
            self.busy[child] = left
        assert child.stdin and child.stdout
        answered = False
        try:
            child.stdin.write(work)
            child.stdin.flush()
            reply: list[Outcome] | TextgaugeError | None = pickle.load(child.stdout)
            answered = True
        except (OSError, EOFError, pickle.UnpicklingError):
            raise ModelError(
                f"The process that scored {scorer.metric.label} has ended, perhaps for lack of memory. "
                "Send the request again, or send shorter texts."
            ) from None
        finally:
            with self._lock:
                del self.busy[child]
                if reusable := answered and not left.is_set():
                    self._idle.append(child)
            if not reusable:
                _end(child)
        if isinstance(reply, TextgaugeError):
            raise reply
        return reply


def _batches(rows: Sequence[Row]) -> Iterator[tuple[list[Row], int]]:
    """Cut the rows into batches, each given with its work, which passes the limit only for a single row."""
    batch: list[Row] = []
    work = 0
    for row in rows:
        more = work_of(row)
        if batch and work + more > _BATCH_CHARACTERS:
            yield batch, work
            batch, work = [], 0
        batch.append(row)
        work += more
    yield batch, work


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-c", _CHILD, *map(str, sys.path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
    )


def _end(child: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), child:
        child.kill()


def serve() -> None:
    """Be a child: answer each batch, until the server closes the pipe."""
    # A terminal or a service manager signals every process, and the server still has requests to finish.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not pass for a reply.
    scorers: dict[tuple[str, str], Scorer | None] = {}
    with suppress(EOFError, BrokenPipeError):
        while True:
            metric, signature, runtime, rows = pickle.load(sys.stdin.buffer)
            if (key := (metric.label, signature)) not in scorers:
                scorers[key] = _prepared(metric, signature, runtime)
            replies.write(pickle.dumps(_reply(scorers[key], rows)))
            replies.flush()


def _reply(scorer: Scorer | None, rows: Sequence[Row]) -> list[Outcome] | TextgaugeError | None:
    try:
        return list(map(_picklable, score_isolating_failures(scorer, rows, None))) if scorer else None
    except TextgaugeError as error:
        return error


def _picklable(outcome: Outcome) -> Outcome:
    return replace(outcome, details=partial(dict, outcome.details())) if outcome.details else outcome


def _prepared(metric: Metric, signature: str, runtime: Runtime) -> Scorer | None:
    try:
        scorer = metric.prepare(STREAMING, runtime)
    except TextgaugeError:
        return None
    return scorer if scorer.signature == signature else None
