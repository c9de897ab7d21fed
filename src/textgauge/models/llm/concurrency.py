"""How many calls an endpoint has at once, and how long each may take."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

_SHRINK_BY = 4
_MOST_ANSWERS_TO_GROW = 64


@dataclass(eq=False)
class Call:
    """One that is under way."""

    limit: int
    """The limit on calls when it began."""
    deadline: asyncio.Timeout | None = None
    overtaken: int = 0
    """How many other calls have been answered since it began."""
    alone: bool = True


class Concurrency:
    """Up to `most` calls, and fewer while the endpoint is overloaded. It belongs to one event loop.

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
        """Raises `TimeoutError`."""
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
        """Calls that fail together lower the limit once. Each time, it takes longer to rise again."""
        if call.limit <= self._limit:
            self._limit = max(1, self._limit // _SHRINK_BY)
            self._answers, self._answers_to_grow = 0, min(4 * self._answers_to_grow, _MOST_ANSWERS_TO_GROW)

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()
