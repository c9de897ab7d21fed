"""uvicorn in a thread of its own. It answers probes while the caller loads the models, and leaves signals alone."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from textgauge.server.app import make_app
from textgauge.server.state import State

_SECONDS_FOR_LAST_READERS = 10
# A load balancer must be the first to close an idle connection, and most keep one for a minute.
_IDLE_SECONDS = 75


@contextmanager
def answering(state: State, opened: socket.socket) -> Iterator[None]:
    config = uvicorn.Config(
        make_app(state),
        log_config=None,
        log_level="error",
        access_log=False,
        lifespan="off",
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
