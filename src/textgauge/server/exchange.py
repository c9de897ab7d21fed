"""One POST, from its headers to its answer. The cheapest checks come first, and parsing comes last."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request

from textgauge.core.errors import InputError, SettingsError
from textgauge.core.spelling import as_field, as_flag, spelling
from textgauge.rows.limits import TOO_DEEP
from textgauge.server.limits import BODY_SECONDS, Ticket
from textgauge.server.refusal import Refusal, client_left
from textgauge.server.service import Service
from textgauge.server.state import State

T = TypeVar("T")

_SET_AT_START = ("keep_reasoning", "lang", "device", "precision", "threads", "cache")


async def exchange(state: State, queue: str, request: Request, work: Callable[[Service, bytes], T]) -> T:
    """`work` runs in a thread, so that a large body or answer does not hold up the other connections."""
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
    while (await request.receive())["type"] != "http.disconnect":
        pass
    ticket.left.set()


def _require_small(size: int, most: int) -> None:
    if size > most:
        raise Refusal(413, f"The body is larger than the limit of {most:,} bytes. Send fewer rows at a time.")
