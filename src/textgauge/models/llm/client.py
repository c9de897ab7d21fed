"""Calls to an endpoint through the official client, within a budget."""

import asyncio
import threading
from collections import Counter
from collections.abc import Coroutine, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar

from textgauge.core.errors import ModelError, SettingsError, require
from textgauge.models.llm import protocol
from textgauge.models.llm.endpoint import Endpoint
from textgauge.models.llm.pacing import Call, Concurrency, Pacing, asked_pause, backoff, stretched
from textgauge.models.llm.protocol import (
    NO_CAP,
    ChatRequest,
    CutShortError,
    RequestError,
    complaint,
    decoded,
    lengthened,
    may_be_cut,
    prompt_tokens,
    value_at,
)

T = TypeVar("T")

_TOKENS = ("prompt_tokens", "completion_tokens")
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}
_SECONDS_TO_CONNECT = 10
_OVERLOADED = (429, 503, 504, 529)
_TOO_LONG = "the row is too long for the model"


@dataclass(frozen=True)
class ChatReply:
    """What the model answered."""

    text: str
    model: str
    """The model that answered, which may not be the one that was asked for."""
    without: frozenset[str]
    """The parts of the request that the endpoint does not take."""


class _TransientError(RequestError):
    """The endpoint's trouble and not the row's, so a later call may succeed."""

    def __init__(self, cause: str, detail: str = "", pause: float | None = None, *, crowded: bool = False) -> None:
        super().__init__(cause, detail)
        self.pause, self.crowded = pause, crowded


class ChatClient:
    """Calls an endpoint from an event loop on a thread of its own, where a deadline or Ctrl-C can end a call.

    `submit` and `close` are for other threads. All else runs on that loop, and so needs no locks.
    """

    def __init__(
        self, endpoint: Endpoint, *, max_calls: int | None, concurrency: int, timeout: float, retries: int
    ) -> None:
        self._openai = require("openai", extra="llm")
        self.endpoint = endpoint
        self.usage: Counter[str] = Counter(dict.fromkeys(("calls", *_TOKENS), 0))
        self._max_calls, self._timeout, self._retries = max_calls, timeout, retries
        self._pacing, self._concurrency, self._tickets = Pacing(), Concurrency(concurrency, timeout), count()
        self._without = frozenset(["max_tokens"] if endpoint.is_openai else [])
        try:
            self._client = self._new_client()
        except Exception as error:
            raise SettingsError(
                f"Cannot prepare to call {endpoint.url:.200}: {str(error).rstrip('.')}. Check base_url, and the "
                "environment variables that name a proxy or certificates, such as HTTPS_PROXY and SSL_CERT_FILE."
            ) from None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="textgauge-llm", daemon=True)
        self._thread.start()

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        if not self._thread.is_alive():
            work.close()
            raise ModelError(
                "llm was closed, or was prepared before this process forked. Make the gate in each process."
            )
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def close(self) -> None:
        if self._thread.is_alive():
            self.submit(self._stop()).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def ask(self, request: ChatRequest) -> ChatReply:
        """The reply. Raises `RequestError` where only this request is lost, and `ModelError` where all would be."""
        reply, without = await self._send(request)
        if may_be_cut(request, counted := prompt_tokens(reply)):
            again, _ = await self._send(lengthened(request))
            if prompt_tokens(again) == counted:
                remedy = "Give the server a larger context, as with OLLAMA_CONTEXT_LENGTH."
                raise RequestError(_TOO_LONG, f"The endpoint read only {counted:,} tokens of the prompt. {remedy}")
        try:
            return ChatReply(protocol.text_of(reply), value_at(reply, str, "model"), without)
        except CutShortError as failure:
            if NO_CAP in without:
                raise RequestError("the reply did not end within the model's own limit", failure.detail) from None
            raise

    async def _send(self, request: ChatRequest) -> tuple[Any, frozenset[str]]:
        """The endpoint's reply after any retries, and the parts of the request that it does not take."""
        async with self._pacing.turn():
            self._require_budget()
            if self._pacing.down:
                raise RequestError("not sent, as the endpoint is failing")
            retries = 0 if self._pacing.in_doubt else self._retries
            failures, ticket = 0, next(self._tickets)
            while True:
                try:
                    return await self._negotiate(request, ticket)
                except _TransientError as failure:
                    failures += 1
                    wait = failure.pause
                    if wait is None:
                        wait = stretched(backoff(failures), failures) if failure.crowded else backoff(failures)
                    for_all = failure.crowded or failure.pause is not None
                    if for_all:
                        self._pacing.pause(wait)
                    if failures > retries or self._pacing.down or self._spent:
                        self._pacing.failed()
                        raise
                    if not for_all:
                        await asyncio.sleep(wait)

    def _new_client(self) -> Any:
        # A redirect, or a proxy between two local processes, would take texts where nobody sent them.
        http = self._openai.DefaultAsyncHttpxClient(
            follow_redirects=False, trust_env=not self.endpoint.is_local, event_hooks={"request": [self._set_headers]}
        )
        return self._openai.AsyncOpenAI(
            base_url=self.endpoint.address,
            default_query=self.endpoint.query,
            api_key="set with the headers",
            max_retries=0,
            timeout=self._openai.Timeout(None, connect=_SECONDS_TO_CONNECT),
            http_client=http,
        )

    @property
    def _spent(self) -> bool:
        return self._max_calls is not None and self.usage["calls"] >= self._max_calls

    def _require_budget(self) -> None:
        if self._spent:
            raise RequestError("the budget of max_calls is spent")

    async def _negotiate(self, request: ChatRequest, ticket: int) -> tuple[Any, frozenset[str]]:
        """Call, and call again without any part that the endpoint refuses by name."""
        without = self._without
        while True:
            async with self._concurrency.call(ticket) as call:
                await self._pacing.ready()
                status, headers, reply = await self._call(call, request.body(self.endpoint.model, without))
            if (refused := protocol.refused_parts(status, reply)) <= without:
                break
            without |= refused
        if status >= 300:
            raise self._failure(status, headers, reply, request)
        self._pacing.answered()
        # Only now is it known that those parts were at fault, and not the row. A long row may leave no room for a cap.
        self._without |= without - ({NO_CAP} if prompt_tokens(reply) > request.max_tokens else set())
        return reply, without

    async def _call(self, call: Call, body: Mapping[str, Any]) -> tuple[int, Mapping[str, str], Any]:
        self._require_budget()
        self.usage["calls"] += 1
        try:
            # The client's own limit starts again with each byte, so a trickle would never meet it.
            async with self._concurrency.timed(call):
                reply = decoded(await self._client.post("/chat/completions", body=body, cast_to=bytes))
        except TimeoutError:
            raise _TransientError(f"no reply within the timeout of {self._timeout:g} s") from None
        except self._openai.APIConnectionError as error:
            raise _TransientError(f"cannot reach {self.endpoint.url}", str(error.__cause__ or "")) from None
        except self._openai.APIStatusError as error:
            if error.status_code in _OVERLOADED:
                self._concurrency.overloaded(call)
            return error.status_code, error.response.headers, decoded(error.response.content)
        self._concurrency.answered()
        self.usage.update({key: max(value_at(reply, int, "usage", key), 0) for key in _TOKENS})
        return 200, {}, reply

    def _failure(self, status: int, headers: Mapping[str, str], reply: Any, request: ChatRequest) -> Exception:
        """The error that an HTTP status and its body stand for."""
        endpoint, said = self.endpoint, complaint(reply)
        answered = f"{endpoint.url} answered HTTP {status}"
        quoted = f" ({endpoint.without_key(said)[:300]!r})" if said else ""
        if status < 400:
            return ModelError(f"{answered}, a redirect, which is not followed. Give the final address as base_url.")
        if protocol.refuses_key(status, reply):
            # Its own words are left out, since they may quote a part of the key.
            if endpoint.headers:
                return ModelError(f"{answered}: it refuses the key. Check the key, and its right to {endpoint.model}.")
            return ModelError(f"{answered}, and no key was sent. Name the key's variable with api_key_env.")
        if status in (404, 405):
            return ModelError(
                f"{answered}{quoted}. Check that it has the model {endpoint.model}, and that base_url is all of the "
                "address before /chat/completions, which often ends in /v1."
            )
        if request.reasoning_effort and protocol.refuses_effort(status, reply):
            return ModelError(f"{answered}{quoted}. Give {endpoint.model} another reasoning_effort, or leave it out.")
        if protocol.out_of_credit(reply):
            return ModelError(f"{answered}{quoted}. The account has no credit left. Add some, and run this again.")
        pause = protocol.retry_delay(reply) if (asked := asked_pause(headers)) is None else asked
        if status == 429:
            return _TransientError("the endpoint is limiting calls (HTTP 429)", said, pause, crowded=True)
        if protocol.cap_too_small(reply):
            self._pacing.answered()
            return CutShortError(said=said)
        if protocol.too_long(status, reply):
            self._pacing.answered()
            return RequestError(_TOO_LONG, said)
        if status in (408, 409) or status >= 500:
            return _TransientError(f"the endpoint failed (HTTP {status})", said, pause)
        self._pacing.answered()
        return RequestError(f"the endpoint rejected the request (HTTP {status})", said)

    async def _set_headers(self, request: Any) -> None:
        # The client adds an organisation, a project and any headers from OPENAI_ variables, whatever the host.
        if not self.endpoint.is_openai:
            for name in set(request.headers) - _PLAIN_HEADERS:
                del request.headers[name]
        request.headers.update(self.endpoint.headers)

    async def _stop(self) -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._client.close()
        await self._loop.shutdown_asyncgens()
