"""The body of a request, and what a reply means. Servers differ in both, so nothing in a reply is taken for granted."""

import json
import re
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import regex

from textgauge.core.segments import UNSPACED

Message = Mapping[str, str]

NO_CAP = "any cap on the reply"
"""One more part that a request can do without, where the model's own limit is the lower."""
_OPTIONAL = {
    "response_format": re.compile(r"response[_ ]format|json[_ ]schema|structured output", re.IGNORECASE),
    "max_tokens": re.compile("max_tokens"),
    "temperature": re.compile("temperature", re.IGNORECASE),
    "system": re.compile(r"system (role|message)|role.{0,40}'system'|roles must alternate", re.IGNORECASE),
}
"""The parts of a request that it can do without, and how a server names each when it refuses it."""
_TOO_LONG = re.compile(
    r"context[_ ](length|size|window)|(prompt|input) is too long|maximum model length|model takes at most",
    re.IGNORECASE,
)
_CAP = re.compile(r"max_(completion_|output_|new_)?tokens|in the completion|output tokens", re.IGNORECASE)
_TOO_SMALL = re.compile(r"limit was reached|with higher|below minimum|too small", re.IGNORECASE)
_TOO_LARGE = re.compile(r"too large|cannot be greater|above maximum|at most|less than or equal|<=", re.IGNORECASE)
_BAD_KEY = re.compile(
    r"api[_ ]key[_ ](not valid|invalid|expired|not found)|(valid|incorrect) (api key|authorization header)",
    re.IGNORECASE,
)
_EFFORT = re.compile(r"reasoning[_. ]effort|does not support thinking|think value", re.IGNORECASE)
_SECONDS_IN_A_DAY = 86_400

_SMALLEST_CONTEXT = 1000
_CONTEXTS_ARE_MULTIPLES_OF = (1000, 1024)
# A cut keeps the first few tokens too, or leaves room for one more.
_PAST_A_MULTIPLE = range(-1, 16)
# About the most that one token holds: a word, three digits, a few marks, or two letters of a script without spaces.
_TOKEN = regex.compile(
    rf"[{UNSPACED}]{{1,2}}|[[\p{{L}}\p{{M}}]--[{UNSPACED}]]{{1,12}}|\p{{N}}{{1,3}}|[\p{{P}}\p{{S}}]{{1,4}}", regex.V1
)


class RequestError(Exception):
    """A request that gave no text. `cause` is worded alike for all that share it, and `detail` is this one's own."""

    def __init__(self, cause: str, detail: str = "") -> None:
        super().__init__(cause)
        self.cause, self.detail = cause, detail


class CutShortError(RequestError):
    """The reply reached its limit of tokens, after `text`. `said` is the endpoint's error, if it gave one instead."""

    def __init__(self, text: str = "", *, said: str = "") -> None:
        super().__init__("the reply did not end within max_tokens", text or said)
        self.text = text


@dataclass(frozen=True)
class ChatRequest:
    """The messages to send, and the limits on the reply."""

    messages: Sequence[Message]
    max_tokens: int
    schema: Mapping[str, Any] | None = None
    reasoning_effort: str | None = None

    def body(self, model: str, without: Set[str]) -> dict[str, Any]:
        """The request as JSON, without the parts that the endpoint has refused."""
        messages = list(self.messages)
        if "system" in without and messages[0]["role"] == "system":
            messages[:2] = [{"role": "user", "content": "\n\n".join(message["content"] for message in messages[:2])}]
        # The old name comes first, since Ollama ignores the new one without a word.
        cap = "max_completion_tokens" if "max_tokens" in without else "max_tokens"
        body: dict[str, Any] = {"model": model, "messages": messages, "temperature": 0}
        if NO_CAP not in without:
            body[cap] = self.max_tokens
        if self.reasoning_effort:
            body["reasoning_effort"] = self.reasoning_effort
        if self.schema:
            schema = {"name": "judgement", "strict": True, "schema": self.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return {key: value for key, value in body.items() if key not in without}


def decoded(content: bytes) -> Any:
    """A response's JSON, or None if it is not JSON."""
    try:
        reply = json.loads(content.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    # Gemini wraps its errors in an array.
    return reply[0] if reply and isinstance(reply, list) else reply


def value_at(value: Any, kind: type, *path: str | int) -> Any:
    """What is at `path`, if it is there and of that kind. Otherwise an empty one of the kind."""
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return kind()
    return value if type(value) is kind else kind()


def text_of(reply: Any) -> str:
    """The model's whole answer, or else a `RequestError`."""
    message, finish = (
        value_at(reply, dict, "choices", 0, "message"),
        value_at(reply, str, "choices", 0, "finish_reason"),
    )
    parts = [value_at(part, str, "text") for part in value_at(message, list, "content")]
    text: str = value_at(message, str, "content") or "".join(parts)
    if (refusal := value_at(message, str, "refusal")) or finish in ("content_filter", "refusal"):
        raise RequestError("the model refused", refusal)
    if not message:
        raise RequestError("the endpoint's reply is not a chat completion", complaint(reply))
    if finish == "length":
        raise CutShortError(text)
    # Some servers name no reason, and some have their own word for a natural end.
    if finish not in ("", "stop", "eos", "eos_token", "end_turn"):
        raise RequestError("the reply was broken off", text)
    return text


def prompt_tokens(reply: Any) -> int:
    count: int = value_at(reply, int, "usage", "prompt_tokens")
    return count


def complaint(reply: Any) -> str:
    """The message of an error, wherever the server puts it."""
    places = (("error", "message"), ("error",), ("message",), ("detail",), ("detail", 0, "msg"))
    said = next(filter(None, (value_at(reply, str, *path) for path in places)), "")
    about = value_at(reply, str, "error", "param") or value_at(reply, str, "detail", 0, "loc", 1)
    return said if about in said else f"{about}: {said}"


def too_long(status: int, reply: Any) -> bool:
    kinds = (value_at(reply, str, "error", key) for key in ("code", "type"))
    return status == 413 or bool(_TOO_LONG.search(" ".join([complaint(reply), *kinds])))


def refused_parts(status: int, reply: Any) -> set[str]:
    """The parts of a request that an error names, and that it may succeed without."""
    said = complaint(reply)
    if status not in (400, 422, 500, 501) or cap_too_small(reply):
        return set()
    # vLLM refuses a cap that would run past its context. Given none, it takes what room there is.
    if _CAP.search(said) and (too_long(status, reply) or _TOO_LARGE.search(said)):
        return {NO_CAP}
    return set() if too_long(status, reply) else {part for part, named in _OPTIONAL.items() if named.search(said)}


def cap_too_small(reply: Any) -> bool:
    """Whether thinking used up the cap, which some models report as an error and not as a cut reply."""
    return bool(_CAP.search(complaint(reply)) and _TOO_SMALL.search(complaint(reply)))


def refuses_key(status: int, reply: Any) -> bool:
    """Whether the error is about the key. Gemini answers a bad one with 400."""
    reasons = [value_at(detail, str, "reason") for detail in value_at(reply, list, "error", "details")]
    return status in (401, 403) or (status == 400 and any(map(_BAD_KEY.search, [complaint(reply), *reasons])))


def refuses_effort(status: int, reply: Any) -> bool:
    return status in (400, 422) and bool(_EFFORT.search(complaint(reply)))


def out_of_credit(reply: Any) -> bool:
    return any(value_at(reply, str, "error", key) == "insufficient_quota" for key in ("code", "type"))


def retry_delay(reply: Any) -> float | None:
    """The seconds to wait that Google's servers give in an error's details."""
    details = value_at(reply, list, "error", "details")
    # A day's quota comes with a delay of under a minute, after which it is still spent.
    if any(
        "PerDay" in value_at(quota, str, "quotaId") for each in details for quota in value_at(each, list, "violations")
    ):
        return _SECONDS_IN_A_DAY
    for detail in details:
        with suppress(ValueError):
            if (seconds := float(value_at(detail, str, "retryDelay").removesuffix("s"))) >= 0:
                # Whole seconds have been rounded down.
                return seconds + seconds.is_integer()
    return None


def may_be_cut(request: ChatRequest, counted: int) -> bool:
    """Whether the endpoint's count of the prompt's tokens looks like a context's size, or too small for the text.

    Ollama drops the start of a long prompt, which is the rubric, and answers as usual. The only sign is its count,
    which is then the size of the context or about half of it, however long the prompt was.
    """
    if counted < _SMALLEST_CONTEXT:
        return False
    if any((counted - past) % size == 0 for size in _CONTEXTS_ARE_MULTIPLES_OF for past in _PAST_A_MULTIPLE):
        return True
    return counted < sum(len(_TOKEN.findall(message["content"])) for message in request.messages)


def lengthened(request: ChatRequest) -> ChatRequest:
    """The request with a line added. If the endpoint's count of tokens stays the same, it cut the prompt."""
    *earlier, last = request.messages
    return replace(request, messages=[*earlier, {**last, "content": f"{last['content']}\n\nKeep the reply short."}])
