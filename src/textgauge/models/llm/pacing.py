"""When an endpoint may be called: not while it has asked for a pause, and seldom while it is down."""

import asyncio
import math
import random
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from time import monotonic

_LONGEST_PAUSE = 120
"""In seconds. Rows do not wait for an endpoint that asks for more."""
_LONGEST_UNASKED_PAUSE = 64
_LONGEST_ABSENCE = 3600
_FAILURES_WHEN_DOWN = 8
_LONGEST_BETWEEN_PROBES = 30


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
        """One request was told to wait, which holds for all."""
        if seconds > _LONGEST_PAUSE:
            self._down_until = max(self._down_until, monotonic() + min(seconds, _LONGEST_ABSENCE))
        else:
            self._paused_until = max(self._paused_until, monotonic() + seconds)

    def answered(self) -> None:
        if self.in_doubt:
            self._down_until = -math.inf
        self._failures = 0

    def failed(self) -> None:
        """A request has used up its retries."""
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
