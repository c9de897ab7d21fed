"""How much a request may ask for, and how much the server holds at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from textgauge.core.rows import Row
from textgauge.jobs.limits import Limit
from textgauge.server.refusal import Refusal

MOST_ROWS = 1000
CANDIDATES = Limit(10_000, "candidates", "Send fewer rows at a time.")
"""In one reranking. Under consensus, it limits the pairs of candidates too."""
EXPLAINED_CHARACTERS = 20_000
"""An explanation has the models to itself, and matches every word with every other."""
COLUMN_NAMES = Limit(20_000, "characters", "Leave out the columns that no metric reads.")
"""Of the distinct names of a request's columns. The readers remember names, and compare them with each other."""
BODY_SECONDS = 30
_RETRY = {"Retry-After": "1"}


@dataclass(frozen=True, kw_only=True)
class ServerLimits:
    """The limits that the operator may set."""

    size: int = 1_000_000
    """The most bytes in a body, and the most characters that a request has scored."""
    requests: int = 128
    """The most requests in a queue."""

    def scored_characters(self, *, explaining: bool = False) -> Limit:
        """The limit on a request's `work_of`."""
        most = min(self.size, EXPLAINED_CHARACTERS) if explaining else self.size
        remedy = "A candidate counts once for each text that it is compared with. Send fewer or shorter texts."
        return Limit(most, "characters", remedy)

    @property
    def queued_characters(self) -> int:
        """So that the largest request leaves room for others."""
        return 2 * self.size

    @property
    def arriving_bytes(self) -> int:
        """Of all the bodies that are not yet whole."""
        return 64 * self.size

    @property
    def small(self) -> int:
        """A request of at most this size is not refused for the size of others."""
        return self.size // 100


def work_of(row: Row) -> int:
    """A row's characters, with the candidate's counted once for each reference that it is compared with."""
    return max(1, row.characters + len(row.candidate) * max(0, len(row.references) - 1))


class Ticket:
    """One request's place in a queue."""

    def __init__(self, queue: "Queue") -> None:
        self._queue = queue
        self.characters = 0
        self.queued = False
        """False while its body is arriving."""
        self.left = threading.Event()
        """Set once the client has gone."""

    def hold(self, characters: int) -> None:
        """Count the request as this large, if that is more than before."""
        self._queue.grow(self, characters)


class Queue:
    """Counts the requests that were accepted and are not yet answered, and refuses those that do not fit.

    A request takes its place only once its body is whole, so clients that send slowly keep nobody out.
    """

    def __init__(self, limits: ServerLimits) -> None:
        self._limits = limits
        self._lock = threading.Lock()
        self.requests = self.characters = 0
        """`requests` includes those whose bodies are arriving."""
        self._queued = self._arriving_bytes = 0

    @contextmanager
    def admit(self, announced: int) -> Iterator[Ticket]:
        """Count a request from its headers to its answer. Its announced size is checked, but no room is reserved."""
        with self._lock:
            self._require_room(1, announced, announced)
            self.requests += 1
        ticket = Ticket(self)
        try:
            yield ticket
        finally:
            with self._lock:
                self.requests -= 1
                if ticket.queued:
                    self._queued -= 1
                    self.characters -= ticket.characters
                else:
                    self._arriving_bytes -= ticket.characters

    def enqueue(self, ticket: Ticket) -> None:
        """Take a place in the queue, once the request's body is whole."""
        with self._lock:
            self._require_room(1, ticket.characters, ticket.characters)
            self._arriving_bytes -= ticket.characters
            self.characters += ticket.characters
            self._queued += 1
            ticket.queued = True

    def grow(self, ticket: Ticket, characters: int) -> None:
        with self._lock:
            more = max(0, characters - ticket.characters)
            if ticket.queued:
                self._require_room(0, more, characters)
                self.characters += more
            elif self._arriving_bytes + more > self._limits.arriving_bytes and characters > self._limits.small:
                raise Refusal(429, "Too many large bodies are arriving at once. Try again shortly.", _RETRY)
            else:
                self._arriving_bytes += more
            ticket.characters += more

    def _require_room(self, requests: int, characters: int, request_size: int) -> None:
        limits = self._limits
        too_long = (
            characters and request_size > limits.small and self.characters + characters > limits.queued_characters
        )
        if too_long or self._queued + requests > limits.requests:
            raise Refusal(
                429,
                f"The queue is full: it has {self._queued:,} of {limits.requests:,} requests, and {self.characters:,} "
                f"of {limits.queued_characters:,} characters. Try again shortly.",
                _RETRY,
            )
