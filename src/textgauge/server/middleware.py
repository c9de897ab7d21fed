"""What every request passes through: the check of access, the one shape of errors, and the counts."""

import asyncio
import logging
import time
from collections.abc import Collection
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from textgauge.core.errors import TextgaugeError
from textgauge.server.bodies import encoded
from textgauge.server.refusal import Refusal
from textgauge.server.state import State

_LINGER_SECONDS = 2
_log = logging.getLogger(__name__)


class Middleware:
    """Wraps the routes. `paths` are those that the counts may name."""

    def __init__(self, app: ASGIApp, state: State, paths: Collection[str]) -> None:
        self._app, self._state, self._paths = app, state, paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, unread = time.perf_counter(), True
        route = scope["path"] if scope["path"] in self._paths else "other"

        async def receiving() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._state.meters.answered(route, message["status"], time.perf_counter() - began)
                message["headers"] = [*message["headers"], (b"x-content-type-options", b"nosniff")]
            await send(message)

        try:
            self._state.access.check(scope["path"], Headers(scope=scope))
            return await self._app(scope, receiving, sending)
        except Exception as error:
            refusal = _response(error)
        await sending({"type": "http.response.start", "status": refusal.status_code, "headers": refusal.raw_headers})
        await send({"type": "http.response.body", "body": refusal.body, "more_body": True})
        # A connection that is closed on a client that is still sending is reset, and the refusal is lost with it.
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                while unread:
                    await receiving()
        await send({"type": "http.response.body"})


def _response(error: Exception) -> Response:
    if isinstance(error, Refusal):
        return Response(encoded({"error": str(error)}), error.status, error.headers, "application/json")
    known = isinstance(error, TextgaugeError)
    message = str(error) if known else "This is a fault in textgauge. Please report it with the server's log."
    _log.error("error: %s", message, exc_info=None if known else error)
    return _response(Refusal(500, message))
