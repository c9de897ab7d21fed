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
from textgauge.server.admission import client_left, work_of

T = TypeVar("T")

# A run's chunk takes a quarter of a minute or so, which is too long for a request to wait behind.
_LARGEST_BATCH, _SMALLEST_HALF = 1 / 8, 1 / 32


class _Piece(NamedTuple):
    """Rows of one request that go into a batch together."""

    request: "_Request"
    first: int
    rows: list[Row]
    work: int


@dataclass(eq=False)
class _Waiting:
    """Work in the queue. `left` is set once its client has gone."""

    left: threading.Event
    future: Future[Any] = field(default_factory=Future, init=False)


@dataclass(eq=False)
class _Call(_Waiting):
    """A call that needs the scorers to itself, so it is made with no batch under way."""

    call: Callable[[], Any]


@dataclass(eq=False)
class _Request(_Waiting):
    """One request's rows for one metric."""

    scorer: Scorer
    size: int
    pieces: deque[_Piece] = field(default_factory=deque)
    """The pieces that are not yet in a batch."""
    work: int = 0
    """The characters in those pieces."""
    outcomes: dict[int, Outcome] = field(default_factory=dict)


class _StartedBatch(NamedTuple):
    scorer: Scorer
    pieces: list[_Piece]
    wait: Callable[[], list[Outcome]]


class Batcher:
    """A thread that scores for any other. It never waits for more rows: a batch is what came while the last ran."""

    def __init__(self, scored: Callable[[str, Sequence[Outcome]], None]) -> None:
        """`scored` is called with the metric's label and the outcomes of each batch."""
        self._scored = scored
        self._changed = threading.Condition()
        self._waiting: deque[_Request | _Call] = deque()
        self._under_way: deque[_StartedBatch] = deque()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="textgauge-batcher", daemon=True)
        self._thread.start()

    def score(self, rows: Sequence[Row], scorer: Scorer, left: threading.Event) -> Future[list[Outcome]]:
        """Queue rows for the scorer. Once `left` is set, those that have not been begun are skipped."""
        request, first = _Request(left, scorer, len(rows)), 0
        if not rows:
            request.future.set_result([])
        # The pairs of a reranked row have its id. Apart, they would have their shared texts encoded again.
        for some in (list(group) for _, group in groupby(rows, lambda row: row.id)):
            request.pieces.append(_Piece(request, first, some, sum(map(work_of, some))))
            request.work += request.pieces[-1].work
            first += len(some)
        return self._add(request)

    def alone(self, call: Callable[[], T], left: threading.Event) -> Future[T]:
        """Queue a call that is made with no batch under way."""
        return self._add(_Call(left, call))

    def close(self) -> None:
        """Finish what is waiting, and stop."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _add(self, item: _Request | _Call) -> Future[Any]:
        with self._changed:
            self._waiting.append(item)
            self._changed.notify()
        return item.future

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
        for item in self._waiting:
            if item.left.is_set():
                _fail(item, client_left())
        self._waiting = deque(item for item in self._waiting if not item.future.done())
        head = self._waiting[0] if self._waiting else None
        # With a second batch behind the first, the cores have work while this thread tokenises and matches.
        if isinstance(head, _Request) and len(self._under_way) < 2:
            return partial(self._begin, head.scorer, self._take(head.scorer))
        if self._under_way:
            return partial(self._finish, self._under_way.popleft())
        if isinstance(head, _Call):
            self._waiting.popleft()
            return partial(_make, head)
        return lambda: None

    def _take(self, scorer: Scorer) -> list[_Piece]:
        """Fill a batch with a piece of each request in turn, so that a small one does not wait behind a large one."""
        requests = deque(item for item in self._waiting if isinstance(item, _Request) and item.scorer is scorer)
        begun = sum(piece.work for batch in self._under_way if batch.scorer is scorer for piece in batch.pieces)
        chunk = scorer.chunk_characters
        # Half of the pending work: if every client waited for one batch, no second batch could overlap it.
        room = min(
            max((begun + sum(request.work for request in requests)) / 2, chunk * _SMALLEST_HALF), chunk * _LARGEST_BATCH
        )
        pieces: list[_Piece] = []
        while requests and (room > 0 or not pieces):
            request = requests.popleft()
            pieces.append(request.pieces.popleft())
            request.work -= pieces[-1].work
            room -= pieces[-1].work
            if request.pieces:
                requests.append(request)
        served = {piece.request for piece in pieces}
        self._waiting = deque(item for item in self._waiting if item not in served)
        self._waiting += (request for request in requests if request in served)
        return pieces

    def _begin(self, scorer: Scorer, pieces: list[_Piece]) -> None:
        try:
            self._under_way.append(_StartedBatch(scorer, pieces, start_outcomes(scorer, _rows(pieces), None)))
        except BaseException:
            self._retry_apart(pieces)

    def _finish(self, batch: _StartedBatch) -> None:
        try:
            outcomes = batch.wait()
        except BaseException:
            self._retry_apart(batch.pieces)
        else:
            self._deliver(batch.scorer, batch.pieces, outcomes)

    def _retry_apart(self, pieces: list[_Piece]) -> None:
        """Score a failed batch again a request at a time, so that the failure reaches only the one that caused it."""

        def retry(request: _Request) -> None:
            own = [piece for piece in pieces if piece.request is request]
            try:
                outcomes = score_isolating_failures(request.scorer, _rows(own), None)
            except BaseException as error:
                _fail(request, error)
            else:
                self._deliver(request.scorer, own, outcomes)

        requests = dict.fromkeys(piece.request for piece in pieces)
        with self._changed:
            self._waiting.extendleft(_Call(threading.Event(), partial(retry, request)) for request in requests)

    def _deliver(self, scorer: Scorer, pieces: list[_Piece], outcomes: Sequence[Outcome]) -> None:
        self._scored(scorer.metric.label, outcomes)
        remaining = iter(outcomes)
        for request, first, rows, _ in pieces:
            request.outcomes.update(zip(range(first, first + len(rows)), remaining, strict=False))
            if len(request.outcomes) == request.size and not request.future.done():
                request.future.set_result([request.outcomes[place] for place in range(request.size)])


def _rows(pieces: Sequence[_Piece]) -> list[Row]:
    return [row for piece in pieces for row in piece.rows]


def _make(item: _Call) -> None:
    try:
        item.future.set_result(item.call())
    except BaseException as error:
        _fail(item, error)


def _fail(item: _Request | _Call, error: BaseException) -> None:
    if isinstance(item, _Request):
        # Each piece refers to its request, and the collector of cycles seldom runs.
        item.pieces.clear()
    if not item.future.done():
        # A panic in a Rust library, or a metric's call to exit, must end neither this thread nor the server's.
        item.future.set_exception(error if isinstance(error, Exception) else _as_fault(error))


def _as_fault(error: BaseException) -> Exception:
    fault = RuntimeError(f"A metric raised {type(error).__name__}.")
    fault.__cause__ = error
    return fault
