"""uvicorn in a thread of its own. It answers probes while the caller loads the models, and leaves signals alone."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from uvicorn.protocols.http.auto import AutoHTTPProtocol

from textgauge.server.app import make_app
from textgauge.server.state import State

_SECONDS_FOR_LAST_READERS = 10
# A load balancer must be the first to close an idle connection, and most keep one for a minute.
_IDLE_SECONDS = 75
HEADER_SECONDS = 10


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
