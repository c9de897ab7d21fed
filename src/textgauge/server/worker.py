"""The thread that does the scoring for many requests, in batches that they share."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

from textgauge.core.metric import Outcome, Scorer
from textgauge.core.rows import Row
from textgauge.scoring.outcomes import start_outcomes
from textgauge.scoring.scorer_set import score_isolating_failures
from textgauge.server.limits import work_of
from textgauge.server.refusal import client_left

T = TypeVar("T")

# A run's chunk takes a quarter of a minute or so, which is too long for a request to wait behind.
_LARGEST_BATCH, _SMALLEST_HALF = 1 / 8, 1 / 32


class _Piece(NamedTuple):
    """Rows of one job that go into a batch together."""

    job: "_Job"
    first: int
    rows: list[Row]
    work: int


@dataclass(eq=False)
class _Task:
    left: threading.Event
    future: Future[Any] = field(default_factory=Future, init=False)


@dataclass(eq=False)
class _Call(_Task):
    """Made with no batch under way."""

    call: Callable[[], Any]


@dataclass(eq=False)
class _Job(_Task):
    """One request's rows for one metric."""

    scorer: Scorer
    size: int
    pieces: deque[_Piece] = field(default_factory=deque)
    """Those that no batch has yet."""
    work: int = 0
    """The characters in those pieces."""
    outcomes: dict[int, Outcome] = field(default_factory=dict)


class _Batch(NamedTuple):
    scorer: Scorer
    pieces: list[_Piece]
    wait: Callable[[], list[Outcome]]


class Worker:
    """Any thread may give it work. It never waits for company: a batch is what came while the last ones ran."""

    def __init__(self, scored: Callable[[str, Sequence[Outcome]], None]) -> None:
        """`scored` hears of each batch."""
        self._scored = scored
        self._changed = threading.Condition()
        self._waiting: deque[_Job | _Call] = deque()
        self._under_way: deque[_Batch] = deque()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="textgauge-worker", daemon=True)
        self._thread.start()

    def score(self, rows: Sequence[Row], scorer: Scorer, left: threading.Event) -> Future[list[Outcome]]:
        """Once `left` is set, the rows that have not been begun are skipped."""
        job, first = _Job(left, scorer, len(rows)), 0
        if not rows:
            job.future.set_result([])
        # The trials of a reranked row have its id. Apart, they would have their shared texts encoded again.
        for some in (list(group) for _, group in groupby(rows, lambda row: row.id)):
            job.pieces.append(_Piece(job, first, some, sum(map(work_of, some))))
            job.work += job.pieces[-1].work
            first += len(some)
        return self._add(job)

    def alone(self, call: Callable[[], T], left: threading.Event) -> Future[T]:
        return self._add(_Call(left, call))

    def close(self) -> None:
        """Finish what is waiting, and stop."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _add(self, task: _Job | _Call) -> Future[Any]:
        with self._changed:
            self._waiting.append(task)
            self._changed.notify()
        return task.future

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._under_way or self._closed)
                if not (self._waiting or self._under_way):
                    return
                step = self._next_step()
            step()
            del step  # An idle server should not keep the last batch's vectors.

    def _next_step(self) -> Callable[[], None]:
        for task in self._waiting:
            if task.left.is_set():
                _fail(task, client_left())
        self._waiting = deque(task for task in self._waiting if not task.future.done())
        head = self._waiting[0] if self._waiting else None
        # With a second batch behind the first, the cores have work while this thread tokenises and matches.
        if isinstance(head, _Job) and len(self._under_way) < 2:
            return partial(self._begin, head.scorer, self._take(head.scorer))
        if self._under_way:
            return partial(self._finish, self._under_way.popleft())
        if isinstance(head, _Call):
            self._waiting.popleft()
            return partial(_make, head)
        return lambda: None

    def _take(self, scorer: Scorer) -> list[_Piece]:
        """Jobs give a piece each in turn, so that a small request does not wait for the whole of a large one."""
        jobs = deque(task for task in self._waiting if isinstance(task, _Job) and task.scorer is scorer)
        begun = sum(piece.work for batch in self._under_way if batch.scorer is scorer for piece in batch.pieces)
        chunk = scorer.chunk_characters
        # Half of the work in hand, as clients that all wait for one batch would leave nothing to put behind it.
        room = min(max((begun + sum(job.work for job in jobs)) / 2, chunk * _SMALLEST_HALF), chunk * _LARGEST_BATCH)
        pieces: list[_Piece] = []
        while jobs and (room > 0 or not pieces):
            job = jobs.popleft()
            pieces.append(job.pieces.popleft())
            job.work -= pieces[-1].work
            room -= pieces[-1].work
            if job.pieces:
                jobs.append(job)
        served = {piece.job for piece in pieces}
        self._waiting = deque(task for task in self._waiting if task not in served)
        self._waiting += (job for job in jobs if job in served)
        return pieces

    def _begin(self, scorer: Scorer, pieces: list[_Piece]) -> None:
        try:
            self._under_way.append(_Batch(scorer, pieces, start_outcomes(scorer, _rows(pieces), None)))
        except BaseException:
            self._retry_apart(pieces)

    def _finish(self, batch: _Batch) -> None:
        try:
            outcomes = batch.wait()
        except BaseException:
            self._retry_apart(batch.pieces)
        else:
            self._deliver(batch.scorer, batch.pieces, outcomes)

    def _retry_apart(self, pieces: list[_Piece]) -> None:
        """Whatever made the batch fail then reaches only the request that it came from."""

        def retry(job: _Job) -> None:
            own = [piece for piece in pieces if piece.job is job]
            try:
                outcomes = score_isolating_failures(job.scorer, _rows(own), None)
            except BaseException as error:
                _fail(job, error)
            else:
                self._deliver(job.scorer, own, outcomes)

        jobs = dict.fromkeys(piece.job for piece in pieces)
        with self._changed:
            self._waiting.extendleft(_Call(threading.Event(), partial(retry, job)) for job in jobs)

    def _deliver(self, scorer: Scorer, pieces: list[_Piece], outcomes: Sequence[Outcome]) -> None:
        self._scored(scorer.metric.label, outcomes)
        remaining = iter(outcomes)
        for job, first, rows, _ in pieces:
            job.outcomes.update(zip(range(first, first + len(rows)), remaining, strict=False))
            if len(job.outcomes) == job.size and not job.future.done():
                job.future.set_result([job.outcomes[place] for place in range(job.size)])


def _rows(pieces: Sequence[_Piece]) -> list[Row]:
    return [row for piece in pieces for row in piece.rows]


def _make(task: _Call) -> None:
    try:
        task.future.set_result(task.call())
    except BaseException as error:
        _fail(task, error)


def _fail(task: _Job | _Call, error: BaseException) -> None:
    if isinstance(task, _Job):
        # Each piece refers to its job, and the collector of cycles seldom runs.
        task.pieces.clear()
    if not task.future.done():
        # A panic in a Rust library, or a metric's call to exit, must end neither this thread nor the server's.
        task.future.set_exception(error if isinstance(error, Exception) else _as_fault(error))


def _as_fault(error: BaseException) -> Exception:
    fault = RuntimeError(f"A metric raised {type(error).__name__}.")
    fault.__cause__ = error
    return fault
