"""When an endpoint may be called, how many calls it has at once, and how long each may take."""

import asyncio
import math
import random
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from time import monotonic

_LONGEST_PAUSE = 120
"""In seconds. Rows do not wait for an endpoint that asks for more."""
_LONGEST_UNASKED_PAUSE = 64
_LONGEST_ABSENCE = 3600
_FAILURES_WHEN_DOWN = 8
_LONGEST_BETWEEN_PROBES = 30

_SHRINK_BY = 4
_MOST_ANSWERS_TO_GROW = 64


class Pacing:
    """What the requests to one endpoint have learnt of its state. It belongs to one event loop."""

    def __init__(self) -> None:
        self._failures = 0
        self._paused_until = self._down_until = -math.inf
        self._probing = asyncio.Lock()

    @property
    def down(self) -> bool:
        """Whether a request should fail without a call."""
        return monotonic() < self._down_until

    @property
    def in_doubt(self) -> bool:
        """Whether so many requests in a row have failed that the endpoint may be down."""
        return self._failures >= _FAILURES_WHEN_DOWN

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """While the endpoint is in doubt, one request tries it, and the others wait to hear."""
        async with self._probing:
            if self.in_doubt:
                yield
                return
        yield

    async def ready(self) -> None:
        while (left := self._paused_until - monotonic()) > 0:
            await asyncio.sleep(left)

    def pause(self, seconds: float) -> None:
        """Make all requests wait, as one was told to."""
        if seconds > _LONGEST_PAUSE:
            self._down_until = max(self._down_until, monotonic() + min(seconds, _LONGEST_ABSENCE))
        else:
            self._paused_until = max(self._paused_until, monotonic() + seconds)

    def answered(self) -> None:
        if self.in_doubt:
            self._down_until = -math.inf
        self._failures = 0

    def failed(self) -> None:
        """Record that a request has used up its retries."""
        self._failures += 1
        if self.in_doubt:
            rest = min(2 ** (self._failures - _FAILURES_WHEN_DOWN), _LONGEST_BETWEEN_PROBES)
            self._down_until = max(self._down_until, self._paused_until, monotonic() + rest)


def backoff(failures: int) -> float:
    """Seconds to wait where the endpoint gave no hint. Chance keeps requests from returning together."""
    return 2.0 ** min(failures - 2, 3) * (1 - random.SystemRandom().random() / 4)


def stretched(seconds: float, failures: int) -> float:
    """A backoff for a rate limit. Most are by the minute, so the third wait outlasts one."""
    return min(seconds * 2 * 4.0 ** min(failures - 1, 3), _LONGEST_UNASKED_PAUSE)


def asked_pause(headers: Mapping[str, str]) -> float | None:
    """The seconds that a reply asks for, as a number or as a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if (seconds := float(headers[name]) * unit) >= 0:
                return seconds
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(0, mktime_tz(date) - time.time())
    return None


@dataclass(eq=False)
class Call:
    """A call that is under way."""

    limit: int
    """The limit on calls when it began."""
    deadline: asyncio.Timeout | None = None
    overtaken: int = 0
    """How many other calls have been answered since it began."""
    alone: bool = True


class Concurrency:
    """Allows up to `most` calls at once, and fewer while the endpoint is overloaded.

    A server may take many calls and work on one at a time, as Ollama does. So that waiting in its queue is not a
    timeout, a call's time starts again when another is answered.
    """

    def __init__(self, most: int, timeout: float) -> None:
        self._most = self._limit = most
        self._timeout = timeout
        self._calls: list[Call] = []
        self._waiting: set[int] = set()
        self._changed = asyncio.Event()
        self._answers, self._answers_to_grow = 0, 1

    @asynccontextmanager
    async def call(self, ticket: int) -> AsyncIterator[Call]:
        """Wait for room. The lowest ticket goes first, so a request that is made again keeps its place."""
        self._waiting.add(ticket)
        try:
            while len(self._calls) >= self._limit or ticket != min(self._waiting):
                await self._changed.wait()
        finally:
            self._waiting.remove(ticket)
            self._wake()
        self._calls.append(call := Call(self._limit))
        for each in self._calls:
            each.alone &= len(self._calls) == 1
        try:
            yield call
        finally:
            self._calls.remove(call)
            self._wake()

    @asynccontextmanager
    async def timed(self, call: Call) -> AsyncIterator[None]:
        """Give the call its deadline, at which it raises `TimeoutError`."""
        try:
            async with asyncio.timeout(self._timeout) as call.deadline:
                yield
        except TimeoutError:
            if call.alone:
                # Other calls were not the cause.
                self._limit = self._most
            elif not call.overtaken:
                self.overloaded(call)
            raise
        finally:
            call.deadline = None

    def answered(self) -> None:
        for call in self._calls:
            call.overtaken += 1
            # No queue is longer than this, so a call that hangs among others still ends.
            if call.deadline and not call.deadline.expired() and call.overtaken < 2 * self._most:
                call.deadline.reschedule(asyncio.get_running_loop().time() + self._timeout)
        self._answers += 1
        if self._limit == self._most:
            self._answers_to_grow = 1
        elif self._answers >= self._answers_to_grow:
            self._limit, self._answers = self._limit + 1, 0

    def overloaded(self, call: Call) -> None:
        """Lower the limit, once for calls that fail together. Each time, it takes longer to rise again."""
        if call.limit <= self._limit:
            self._limit = max(1, self._limit // _SHRINK_BY)
            self._answers, self._answers_to_grow = 0, min(4 * self._answers_to_grow, _MOST_ANSWERS_TO_GROW)

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()
