"""How much a request may ask for, and how much the server holds at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from textgauge.core.rows import Row
from textgauge.server.refusal import Refusal

MOST_ROWS = 1000
MOST_COMPARISONS = 10_000
"""In one reranking: its candidates, and its pairs under consensus."""
MOST_EXPLAINED_CHARACTERS = 20_000
"""An explanation has the models to itself, and matches every word with every other."""
MOST_NAME_CHARACTERS = 20_000
"""Of the distinct names of a request's columns. The readers remember names, and compare them with each other."""
BODY_SECONDS = 30


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The two that the operator may set."""

    size: int = 1_000_000
    """The most bytes in a body, and the most characters that a request has scored."""
    requests: int = 128

    @property
    def queued_characters(self) -> int:
        """So that the largest request leaves room for others."""
        return 2 * self.size


def work_of(row: Row) -> int:
    """Its characters, with the candidate's once for each reference that it is compared with."""
    return max(1, row.characters + len(row.candidate) * max(0, len(row.references) - 1))


class Ticket:
    """One request's place in a queue."""

    def __init__(self, queue: "Queue") -> None:
        self._queue = queue
        self.characters = 0
        self.left = threading.Event()
        """Set once the client has gone."""

    def hold(self, characters: int) -> None:
        """Count the request as this large, if that is more than before."""
        self._queue.grow(self, characters)


class Queue:
    """Counts the requests that were accepted and are not yet answered, and refuses those that do not fit."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._lock = threading.Lock()
        self.requests = self.characters = 0

    @contextmanager
    def admit(self, announced: int) -> Iterator[Ticket]:
        """An announced size is checked but not held, or a client that sends nothing could fill the queue."""
        with self._lock:
            self._require_room(1, announced)
            self.requests += 1
        ticket = Ticket(self)
        try:
            yield ticket
        finally:
            with self._lock:
                self.requests -= 1
                self.characters -= ticket.characters

    def grow(self, ticket: Ticket, characters: int) -> None:
        with self._lock:
            more = max(0, characters - ticket.characters)
            self._require_room(0, more)
            self.characters += more
            ticket.characters += more

    def _require_room(self, requests: int, characters: int) -> None:
        limits = self._limits
        if self.requests + requests > limits.requests or self.characters + characters > limits.queued_characters:
            raise Refusal(
                429,
                f"The queue is full: it has {self.requests:,} of {limits.requests:,} requests, and {self.characters:,} "
                f"of {limits.queued_characters:,} characters. Try again shortly.",
                {"Retry-After": "1"},
            )
