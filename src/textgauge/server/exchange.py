"""A request from its headers to its answer: the check of access, the queue, the body, and the one shape of errors."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TypeVar

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from textgauge.core.errors import InputError, SettingsError, TextgaugeError
from textgauge.core.spelling import as_field, as_flag, spelling
from textgauge.rows.limits import TOO_DEEP
from textgauge.server.admission import Refusal, Ticket, client_left
from textgauge.server.schemas import encoded
from textgauge.server.service import Service
from textgauge.server.state import State

T = TypeVar("T")

BODY_SECONDS = 30
_LINGER_SECONDS = 2
_log = logging.getLogger(__name__)
_SET_AT_START = ("keep_reasoning", "lang", "device", "precision", "threads", "cache")


class Middleware:
    """What every request passes through, around the routes. `paths` are those that the counts may name."""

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


async def exchange(state: State, queue: str, request: Request, work: Callable[[Service, bytes], T]) -> T:
    """Answer one POST. The cheapest checks come first, and parsing comes last.

    `work` runs in a thread, so that a large body or answer does not hold up the other connections.
    """
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Refusal(415, "The body must be JSON. Send the header Content-Type: application/json.")
    announced = int(request.headers.get("content-length", 0))
    _require_small(announced, state.limits.size)
    with state.queues[queue].admit(announced) as ticket:
        # Only now, so that a server that begins to stop either refuses the request or counts it.
        scorer_set = state.scorer_set()
        body = await _read(request, ticket, state.limits.size)
        state.queues[queue].enqueue(ticket)
        watch = asyncio.create_task(_watch(request, ticket))
        service = Service(state.served, scorer_set, ticket, state.limits)
        try:
            return await asyncio.get_running_loop().run_in_executor(state.threads, _spelt_for_json, work, service, body)
        except (InputError, SettingsError) as error:
            raise Refusal(422, str(error)) from None
        except RecursionError:
            # A text that spells out a chat is parsed in its turn.
            raise Refusal(422, f"The request: {TOO_DEEP}") from None
        finally:
            watch.cancel()


def _spelt_for_json(work: Callable[[Service, bytes], T], service: Service, body: bytes) -> T:
    with spelling(_as_field_or_flag):
        return work(service, body)


def _as_field_or_flag(name: str, value: object) -> str:
    """What a request cannot set is set when the server starts."""
    return f"the server's {as_flag(name, value)}" if name in _SET_AT_START else as_field(name, value)


async def _read(request: Request, ticket: Ticket, most: int) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for block in request.stream():
                body += block
                _require_small(len(body), most)
                ticket.hold(len(body))
    except TimeoutError:
        raise Refusal(408, f"The body did not arrive within {BODY_SECONDS} seconds. Send it again.") from None
    except ClientDisconnect:
        raise client_left() from None
    return bytes(body)


async def _watch(request: Request, ticket: Ticket) -> None:
    """Tell the ticket when the client leaves."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
    ticket.left.set()


def _require_small(size: int, most: int) -> None:
    if size > most:
        raise Refusal(413, f"The body is larger than the limit of {most:,} bytes. Send fewer rows at a time.")
