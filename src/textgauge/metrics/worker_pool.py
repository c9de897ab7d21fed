"""Share a run's Python work with other processes: measuring rows, or preparing a model's inputs.

The calling thread does the work itself, and workers take a share. It never waits for one: what a worker has not
delivered, it does too. So a worker that is slow to start, cannot start or dies costs only time, and an error in the
work is raised here, as itself.

Workers are plain child interpreters that stop when their input closes. Those of `multiprocessing` would import the
user's script again, cannot be started from a daemonic process, and outlive a parent that is killed.
"""

import copyreg
import io
import os
import pickle
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, fields
from itertools import count
from operator import attrgetter
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

from textgauge.core.metric import Outcome
from textgauge.core.runtime import Runtime

S = TypeVar("S")
T = TypeVar("T")
Work = Callable[[Sequence[S]], Iterable[T]]
"""Gives one result for each item, in order."""

_SECONDS_TO_DOUBLE = 0.25
"""The number of processes doubles after each such stretch of work, which is about what starting a worker costs."""
_PIECES_PER_CORE = 3
_WORKER = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}

# The metrics of a run share their processes, or together they would use more cores than it allows.
_POOLS: "WeakKeyDictionary[Runtime, WorkerPool]" = WeakKeyDictionary()


class SharedWork(Generic[S, T]):
    """A function of many items, which a long run also calls in its worker processes, until it is closed.

    That takes a runtime, and a function, items and results that pickle. The function goes to each worker once, and
    should be quick to import. It may see an item twice and in any company, so it must have no other effect, and a
    result must depend on its own item alone. It is given `least_items` at a time or more, where there are so many.
    """

    def __init__(self, work: Work[S, T], runtime: Runtime | None, *, least_items: int = 1) -> None:
        self._pool = _POOLS.setdefault(runtime, WorkerPool(runtime.cores)) if runtime else WorkerPool(1)
        self._job, self._least_items = self._pool.open(work), least_items

    def start(self, items: Sequence[S], *, share: bool = True) -> Callable[[], list[T]]:
        """Offer items to the workers, and return the call that gives their results.

        Turn `share` off where something else, such as a model on the CPU, has a use for every core.
        """
        return self._pool.start(self._job, items, self._least_items, share=share)

    def close(self) -> None:
        self._pool.close(self._job)


@dataclass(eq=False)
class _Piece:
    """Consecutive items that one process works on."""

    job: int
    work: Work[Any, Any]
    items: Sequence[Any]
    shared: bool
    results: list[Any] | None = None


class WorkerPool:
    """The processes that the jobs of one run share: this one, and up to `cores - 1` workers."""

    def __init__(self, cores: int) -> None:
        # A frozen program's executable is the program itself.
        self._cores = 1 if getattr(sys, "frozen", False) or not sys.executable else cores
        self._changed = threading.Condition()
        self._numbers = count()
        self._jobs: dict[int, Work[Any, Any]] = {}
        self._local_jobs: set[int] = set()
        """Those that did not pickle, or that failed in a worker."""
        self._queue: deque[_Piece] = deque()
        self._workers: dict[subprocess.Popen[bytes], threading.Thread] = {}
        self._seconds = 0.0
        """The CPU time that this process has spent on shared pieces."""

    def open(self, work: Work[Any, Any]) -> int:
        """Register a function, and return the number of its job."""
        with self._changed:
            job = next(self._numbers)
            self._jobs[job] = work
        return job

    def start(self, job: int, items: Sequence[Any], least_items: int, *, share: bool) -> Callable[[], list[Any]]:
        """Cut the items into pieces for the workers, and return the call that gives their results."""
        share = share and self._cores > 1 and job not in self._local_jobs
        size = max(len(items) // (self._cores * _PIECES_PER_CORE) if share else len(items), least_items)
        pieces = [_Piece(job, self._jobs[job], items[at : at + size], share) for at in range(0, len(items), size)]
        if share:
            with self._changed:
                self._queue.extend(pieces)
                self._changed.notify_all()
        return lambda: [result for piece in pieces for result in self._finish(piece)]

    def close(self, job: int) -> None:
        """Drop a job. The workers end with the last one."""
        with self._changed:
            self._jobs.pop(job, None)
            self._queue = deque(piece for piece in self._queue if piece.job != job)
            if self._jobs:
                return
            workers, self._workers, self._seconds = self._workers, {}, 0.0
            self._changed.notify_all()
        for worker in workers:
            worker.kill()
        for feeder in workers.values():
            feeder.join()

    def _finish(self, wanted: _Piece) -> list[Any]:
        while wanted.results is None:
            piece = wanted
            with self._changed:
                if wanted in self._queue:
                    self._queue.remove(wanted)
                elif self._queue and wanted.shared and wanted.job not in self._local_jobs:
                    # A worker has it. Doing another piece gives it time to deliver.
                    piece = self._queue.popleft()
            # Another piece's error is raised when its own turn comes.
            with nullcontext() if piece is wanted else suppress(Exception):
                self._work_here(piece)
        return wanted.results

    def _work_here(self, piece: _Piece) -> None:
        began = time.thread_time()
        remaining = iter(piece.work(piece.items))
        results = [] if self._workers else list(remaining)
        for result in remaining:
            # A worker may deliver the same piece first.
            if piece.results is not None:
                return
            results.append(result)
        piece.results = results
        if piece.shared:
            self._grow(time.thread_time() - began)

    def _grow(self, seconds: float) -> None:
        """Count work that a worker could have done, and start as many as it has made worthwhile."""
        with self._changed:
            self._seconds += seconds
            worthwhile = 1 << int(self._seconds / _SECONDS_TO_DOUBLE)
            while self._queue and len(self._workers) + 1 < min(worthwhile, self._cores):
                self._start_worker()

    def _start_worker(self) -> None:
        try:
            worker = subprocess.Popen(
                [sys.executable, "-c", _WORKER, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | _ONE_THREAD,
            )
        except OSError:
            self._cores = len(self._workers) + 1
            return
        self._workers[worker] = threading.Thread(target=self._feed, args=(worker,), daemon=True)
        self._workers[worker].start()

    def _feed(self, worker: subprocess.Popen[bytes]) -> None:
        assert worker.stdin and worker.stdout
        sent_jobs: set[int] = set()
        with suppress(OSError, EOFError, pickle.UnpicklingError), worker:
            while piece := self._next_for(worker):
                try:
                    request = _pickled((piece.job, None if piece.job in sent_jobs else piece.work, piece.items))
                except Exception:
                    self._local_jobs.add(piece.job)
                    continue
                sent_jobs.add(piece.job)
                pickle.dump((list(self._jobs), request), worker.stdin)
                worker.stdin.flush()
                if (results := pickle.load(worker.stdout)) is None:
                    self._local_jobs.add(piece.job)
                else:
                    piece.results = results

    def _next_for(self, worker: subprocess.Popen[bytes]) -> _Piece | None:
        with self._changed:
            while worker in self._workers:
                if not self._queue:
                    self._changed.wait()
                elif (piece := self._queue.popleft()).job not in self._local_jobs:
                    return piece
        return None


def serve() -> None:
    """Be a worker: answer each piece with its results, or with None if anything goes wrong."""
    replies, parent = os.fdopen(os.dup(1), "wb"), os.getppid()
    os.dup2(2, 1)  # What the work prints must not pass for a reply.
    jobs: dict[int, Work[Any, Any]] = {}
    while True:
        open_jobs, request = pickle.load(sys.stdin.buffer)
        jobs = {job: work for job, work in jobs.items() if job in open_jobs}
        try:
            job, work, items = pickle.loads(request)
            results = []
            for result in jobs.setdefault(job, work)(items):
                if os.getppid() != parent:
                    return
                results.append(result)
            reply = _pickled(results)
        except Exception:
            reply = _pickled(None)
        replies.write(reply)
        replies.flush()


_values_of_outcome = attrgetter(*(field.name for field in fields(Outcome)))


def _pickled(value: object) -> bytes:
    """Outcomes go as tuples, which is several times faster than a dataclass's own way."""
    pickler = pickle.Pickler(content := io.BytesIO())
    pickler.dispatch_table = copyreg.dispatch_table | {Outcome: lambda one: (Outcome, _values_of_outcome(one))}
    pickler.dump(value)
    return content.getvalue()
