"""The body of a request, and what a reply means. Servers differ in both, so nothing in a reply is taken for granted."""

import json
import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

Message = Mapping[str, str]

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


class Failure(Exception):
    """A request that gave no text. `cause` is worded alike for all that share it, and `detail` is this one's own."""

    def __init__(self, cause: str, detail: str = "") -> None:
        super().__init__(cause)
        self.cause, self.detail = cause, detail


class CutShort(Failure):
    """The reply reached its limit of tokens."""


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    max_tokens: int
    schema: Mapping[str, Any] | None = None

    def body(self, model: str, without: Set[str]) -> dict[str, Any]:
        messages = list(self.messages)
        if "system" in without and messages[0]["role"] == "system":
            messages[:2] = [{"role": "user", "content": "\n\n".join(message["content"] for message in messages[:2])}]
        # The old name comes first, since Ollama ignores the new one without a word.
        cap = "max_completion_tokens" if "max_tokens" in without else "max_tokens"
        body = {"model": model, "messages": messages, "temperature": 0, cap: self.max_tokens}
        if self.schema:
            schema = {"name": "judgement", "strict": True, "schema": self.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return {key: value for key, value in body.items() if key not in without}


def decoded(content: bytes) -> Any:
    try:
        return json.loads(content.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def found(value: Any, kind: type, *path: str | int) -> Any:
    """What is at `path`, if it is there and of that kind. Otherwise an empty one of the kind."""
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return kind()
    return value if type(value) is kind else kind()


def text_of(reply: Any) -> str:
    """The model's whole answer, or else a `Failure`."""
    message, finish = found(reply, dict, "choices", 0, "message"), found(reply, str, "choices", 0, "finish_reason")
    parts = [found(part, str, "text") for part in found(message, list, "content")]
    text: str = found(message, str, "content") or "".join(parts)
    if (refusal := found(message, str, "refusal")) or finish in ("content_filter", "refusal"):
        raise Failure("the model refused", refusal)
    if not message:
        raise Failure("the endpoint's reply is not a chat completion", complaint(reply))
    if finish == "length":
        raise CutShort("the reply did not end within max_tokens", text)
    # Some servers name no reason, and some have their own word for a natural end.
    if finish not in ("", "stop", "eos", "eos_token", "end_turn"):
        raise Failure("the reply was broken off", text)
    return text


def prompt_tokens(reply: Any) -> int:
    count: int = found(reply, int, "usage", "prompt_tokens")
    return count


def complaint(reply: Any) -> str:
    """The message of an error, wherever the server puts it."""
    places = (("error", "message"), ("error",), ("message",), ("detail",), ("detail", 0, "msg"))
    said = next(filter(None, (found(reply, str, *path) for path in places)), "")
    about = found(reply, str, "error", "param") or found(reply, str, "detail", 0, "loc", 1)
    return said if about in said else f"{about}: {said}"


def too_long(status: int, reply: Any) -> bool:
    kinds = (found(reply, str, "error", key) for key in ("code", "type"))
    return status == 413 or bool(_TOO_LONG.search(" ".join([complaint(reply), *kinds])))


def refused_parts(reply: Any) -> set[str]:
    return {part for part, named in _OPTIONAL.items() if named.search(complaint(reply))}
