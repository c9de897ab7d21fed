"""Share the measuring of rows with other processes.

The calling thread measures rows itself, and workers take a share. It never waits for one: what a worker
has not delivered, it measures too. So a worker that is slow to start, cannot start or dies costs only time,
and an error in a measure is raised here, as itself.

Workers are plain child interpreters that stop when their input closes. Those of `multiprocessing` would import the
user's script again, cannot be started from a daemonic process, and outlive a parent that is killed.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, fields
from itertools import chain, count
from operator import attrgetter

from textgauge.core.metric import Outcome
from textgauge.core.rows import Row


@dataclass(frozen=True)
class Batched:
    """A measure that takes many rows in one call. A row's outcome must not depend on the others."""

    of_rows: Callable[[Sequence[Row]], list[Outcome]]


Measure = Callable[[Row], Outcome] | Batched

_SECONDS_TO_DOUBLE = 0.25
"""The number of processes doubles after each such stretch of work, which is about what starting a worker costs."""
_PIECES_PER_CORE = 3
_LEAST_ROWS_IN_A_BATCH = 128
_CHARACTERS_IN_A_BATCH = 40_000
"""Repeated texts do not count. The arrays of a much larger batch would not fit the processor's cache."""
_WORKER = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
# Tuples pickle several times faster than the dataclasses.
_ROW_FIELDS = tuple(field.name for field in fields(Row))
_flat_row = attrgetter(*_ROW_FIELDS)
_flat_outcome = attrgetter(*(field.name for field in fields(Outcome)))


@dataclass(eq=False)
class RowSlice:
    """Consecutive rows that one process measures."""

    job: int
    measure: Measure
    rows: Sequence[Row]
    outcomes: list[Outcome] | None = None


class WorkerPool:
    """The processes that the measures of one run share: this one, and up to `cores - 1` workers."""

    def __init__(self, cores: int) -> None:
        # A frozen program's executable is the program itself.
        self._cores = 1 if getattr(sys, "frozen", False) or not sys.executable else cores
        self._changed = threading.Condition()
        self._numbers = count()
        self._jobs: dict[int, Measure] = {}
        self._local_jobs: set[int] = set()
        self._queue: deque[RowSlice] = deque()
        self._workers: dict[subprocess.Popen[bytes], threading.Thread] = {}
        self._seconds = 0.0

    def open(self, measure: Measure) -> int:
        """Register a measure, and return the number of its job."""
        with self._changed:
            self._jobs[job := next(self._numbers)] = measure
        return job

    def start(self, job: int, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        """Offer rows to the workers, and return the call that gives their outcomes."""
        size = len(rows) // (self._cores * _PIECES_PER_CORE) or 1
        if isinstance(self._jobs[job], Batched):
            size = max(size, _LEAST_ROWS_IN_A_BATCH)
        pieces = [RowSlice(job, self._jobs[job], rows[first : first + size]) for first in range(0, len(rows), size)]
        if self._cores > 1 and job not in self._local_jobs:
            with self._changed:
                self._queue.extend(pieces)
                self._changed.notify_all()
        return lambda: [outcome for piece in pieces for outcome in self._finish(piece)]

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

    def _finish(self, wanted: RowSlice) -> list[Outcome]:
        while wanted.outcomes is None:
            with self._changed:
                if wanted in self._queue:
                    self._queue.remove(piece := wanted)
                else:
                    # A worker has it. Measuring another piece gives it time to deliver.
                    piece = self._queue.popleft() if self._queue and wanted.job not in self._local_jobs else wanted
            # Another piece's error is raised when its own turn comes.
            with nullcontext() if piece is wanted else suppress(Exception):
                self._measure_here(piece)
        return wanted.outcomes

    def _measure_here(self, piece: RowSlice) -> None:
        began, measured = time.thread_time(), _measured(piece.measure, piece.rows)
        outcomes = [] if self._workers else list(measured)
        # A worker may deliver the same piece first.
        for outcome in measured:
            if piece.outcomes is not None:
                return
            outcomes.append(outcome)
        piece.outcomes = outcomes
        with self._changed:
            self._seconds += time.thread_time() - began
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
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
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
                    measure = None if piece.job in sent_jobs else piece.measure
                    work = pickle.dumps((piece.job, measure, list(map(_flat_row, piece.rows))))
                except Exception:
                    self._local_jobs.add(piece.job)
                    continue
                sent_jobs.add(piece.job)
                pickle.dump((list(self._jobs), work), worker.stdin)
                worker.stdin.flush()
                if (found := pickle.load(worker.stdout)) is None:
                    self._local_jobs.add(piece.job)
                else:
                    piece.outcomes = [Outcome(*outcome) for outcome in found]

    def _next_for(self, worker: subprocess.Popen[bytes]) -> RowSlice | None:
        with self._changed:
            while worker in self._workers:
                if not self._queue:
                    self._changed.wait()
                elif (piece := self._queue.popleft()).job not in self._local_jobs:
                    return piece
        return None


def _measured(measure: Measure, rows: Sequence[Row]) -> Iterator[Outcome]:
    if not isinstance(measure, Batched):
        return map(measure, rows)
    return chain.from_iterable(map(measure.of_rows, _batches(rows)))


def _batches(rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
    start, characters, seen = 0, 0, set[str]()
    for end, row in enumerate(rows, 1):
        if not (row.candidate in seen and seen.issuperset(row.references)):
            seen.update(row.references, (row.candidate,))
            characters += row.characters
        if characters >= _CHARACTERS_IN_A_BATCH or end == len(rows):
            yield rows[start:end]
            start, characters, seen = end, 0, set()


def serve() -> None:
    """Be a worker: answer each piece with its outcomes, or with None if anything goes wrong."""
    replies, parent = os.fdopen(os.dup(1), "wb"), os.getppid()
    os.dup2(2, 1)  # What a measure prints must not pass for a reply.
    measures: dict[int, Measure] = {}
    while True:
        open_jobs, work = pickle.load(sys.stdin.buffer)
        measures = {job: measure for job, measure in measures.items() if job in open_jobs}
        try:
            job, measure, rows = pickle.loads(work)
            measure, outcomes = measures.setdefault(job, measure), []
            for outcome in _measured(measure, [Row(**dict(zip(_ROW_FIELDS, row, strict=True))) for row in rows]):
                if os.getppid() != parent:
                    return
                outcomes.append(_flat_outcome(outcome))
            reply = pickle.dumps(outcomes)
        except Exception:
            reply = pickle.dumps(None)
        replies.write(reply)
        replies.flush()
