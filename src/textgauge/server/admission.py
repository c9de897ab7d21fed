"""Which requests the server takes: who may send one, how much it may ask for, and how many are held at once."""

import hmac
import ipaddress
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache

from textgauge.core.rows import Row
from textgauge.rows.limits import Limit

TOKEN_VARIABLE = "TEXTGAUGE_TOKEN"
_OPEN_PATHS = ("/", "/health", "/ready")
MOST_ROWS = 1000
CANDIDATES = Limit(10_000, "candidates", "Send fewer rows at a time.")
"""The limit on one reranking. Under consensus, it limits the pairs of candidates too."""
EXPLAINED_CHARACTERS = 20_000
"""An explanation has the models to itself, and matches every word with every other."""
COLUMN_NAMES = Limit(20_000, "characters", "Leave out the columns that no metric reads.")
"""The limit on a request's distinct column names, which the readers remember and compare with each other."""
_RETRY = {"Retry-After": "1"}


class Refusal(Exception):
    """The one way in which a request fails: an HTTP status, and a message with the cause and then the remedy."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


def client_left() -> Refusal:
    """The refusal of a request whose client has gone. Its status is nginx's, and shows only in the counts."""
    return Refusal(499, "The client closed the connection.")


@dataclass(frozen=True, kw_only=True)
class Access:
    """Who may use the server: whoever has its token, or with no token any program, but no page of another site."""

    token: str | None = field(default=None, repr=False)
    any_name: bool = False
    """Whether programs may reach a server that has no token by a name other than localhost."""

    def check(self, path: str, headers: Mapping[str, str]) -> None:
        if self.token is None:
            self._check_site(headers.get("host", "localhost").lower(), headers.get("origin"))
        elif path not in _OPEN_PATHS:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if not hmac.compare_digest(given.strip().encode(), self.token.encode()) or scheme.lower() != "bearer":
                raise Refusal(
                    401,
                    "The token is missing or wrong. Send the server's, as Authorization: Bearer TOKEN.",
                    {"WWW-Authenticate": "Bearer"},
                )

    def _check_site(self, host: str, origin: str | None) -> None:
        remedy = f"Or start the server with a token in {TOKEN_VARIABLE}."
        # A browser says which page a POST comes from.
        if origin is not None and origin.lower().partition("://")[2] != host:
            raise Refusal(403, f"A page of another site may not use this server. Use its own page. {remedy}")
        # A site can point its own name at this machine (DNS rebinding), and its pages then pass for ours.
        if (origin is not None or not self.any_name) and not _is_fixed(host):
            raise Refusal(403, f"This server does not answer to {host!r}. Use localhost or its address. {remedy}")


@lru_cache(maxsize=16)
def _is_fixed(host: str) -> bool:
    """Whether no name server decides where a Host header leads."""
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost"
    return True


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
        """The most characters in a queue. The largest request leaves room for others."""
        return 2 * self.size

    @property
    def arriving_bytes(self) -> int:
        """The most bytes in all the bodies that are not yet whole."""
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
        """Count a request as this large, if that is more than before and there is room."""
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
