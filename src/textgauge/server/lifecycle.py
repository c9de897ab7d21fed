"""Run the server: open its socket, answer probes while the models load, and stop on a signal."""

import asyncio
import errno
import gc
import ipaddress
import os
import re
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from uvicorn.protocols.http.auto import AutoHTTPProtocol

from textgauge.core.errors import SettingsError
from textgauge.core.runtime import Runtime
from textgauge.jobs.options import warn
from textgauge.server.admission import TOKEN_VARIABLE, Access, ServerLimits
from textgauge.server.app import make_app
from textgauge.server.service import ServedMetrics
from textgauge.server.state import State

_SECONDS_FOR_LAST_READERS = 10
# A load balancer must be the first to close an idle connection, and most keep one for a minute.
_IDLE_SECONDS = 75
HEADER_SECONDS = 10
_POLL_SECONDS = 0.1
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_TOKEN = re.compile("[!-~]*")


def serve(
    served: ServedMetrics, limits: ServerLimits, runtime: Runtime, host: str, port: int, *, no_token: bool, quiet: bool
) -> None:
    """Answer requests until SIGTERM or Ctrl-C. It takes over the process: its signals and its garbage collection."""

    def say(line: str) -> None:
        if not quiet:
            print(line, file=sys.stderr)

    opened, access = listen(host, port, no_token=no_token)
    state = State(served, access, limits)
    with opened, answering(state, opened):
        say(f"Loading {', '.join(metric.label for metric in served.every_metric)}.")
        with state.ready(runtime) as scorer_set, _signals() as wait:
            warn([*(served.policy.warnings if served.policy else ()), *scorer_set.warnings])
            # The command seldom looks for cycles, which suits a run that ends. Refusals leave some behind.
            gc.freeze()
            gc.set_threshold(10_000)
            # A probe needs the interpreter's lock several times, and by default waits 5 ms for it beside a busy thread.
            sys.setswitchinterval(0.0005)
            scorer_set.start_process()
            print(f"Ready at {url_of(opened)}", flush=True)
            wait()
            say("Stopping, once the requests in hand are answered.")


def listen(host: str, port: int, *, no_token: bool) -> tuple[socket.socket, Access]:
    """Open the socket, before anything slow happens, and settle who may use it."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not _TOKEN.fullmatch(token):
        raise SettingsError(f"{TOKEN_VARIABLE} cannot be sent in a header. Use ASCII characters, and no spaces.")
    if token and no_token:
        raise SettingsError(f"{TOKEN_VARIABLE} is set, and --no-token is given. Keep one.")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, _, protocol, _, address = min(found, key=lambda one: one[0] != socket.AF_INET)
        if not (token or no_token or ipaddress.ip_address(address[0]).is_loopback):
            raise SettingsError(
                f"Other machines can reach {host}. Put a secret in {TOKEN_VARIABLE} for clients to send, or add "
                "--no-token if something else keeps strangers out."
            )
        # asyncio turns off Nagle's delay, 40 ms a response, only for a socket that names its protocol.
        opened = socket.socket(proto=protocol, fileno=socket.create_server(address, family=family).detach())
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise SettingsError(f"Port {port} of {host} is in use. Stop what has it, or give another --port.") from None
        raise SettingsError(f"Cannot listen on {host!r}, port {port}: {error}. Check --host and --port.") from None
    return opened, Access(token=token or None, any_name=no_token)


def url_of(opened: socket.socket) -> str:
    host, port = opened.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Connection(AutoHTTPProtocol):  # type: ignore[misc, valid-type]
    """Closes a connection whose headers do not come. uvicorn's own timer runs only from an answer to the next byte."""

    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._deadline = self.loop.call_later(HEADER_SECONDS, transport.close)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle and not self.cycle.response_complete:
            self._cancel_deadline()
        elif not self._deadline:
            self._deadline = self.loop.call_later(HEADER_SECONDS, self.transport.close)

    def connection_lost(self, error: Exception | None) -> None:
        self._cancel_deadline()
        super().connection_lost(error)

    def _cancel_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None


@contextmanager
def answering(state: State, opened: socket.socket) -> Iterator[None]:
    """Run uvicorn in a thread of its own, where it leaves signals alone."""
    config = uvicorn.Config(
        make_app(state),
        log_config=None,
        log_level="error",
        access_log=False,
        lifespan="off",
        http=_Connection,
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=_SECONDS_FOR_LAST_READERS,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([opened],), name="textgauge-http", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def _signals() -> Iterator[Callable[[], None]]:
    """Gives the call that waits for SIGTERM or Ctrl-C. A second one, after the block, has its usual effect."""
    received: list[int] = []

    def wait() -> None:
        while not received:
            time.sleep(_POLL_SECONDS)

    for number in _SIGNALS:
        signal.signal(number, lambda number, _: received.append(number))
    try:
        yield wait
    finally:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_DFL)
