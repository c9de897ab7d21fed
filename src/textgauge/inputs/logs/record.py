"""What the logs have in common: the flat record, how a request ended, and messages in parts."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from textgauge.inputs.chat import Turn, joined_turns
from textgauge.inputs.names import make_room
from textgauge.inputs.origin import Origin

_SAID = {
    "failed": "a request failed. It counts as an empty answer, with status=failed, and the column `error` says why.",
    "refused": "a request was refused. The refusal counts as its answer, with status=refused.",
    "truncated": "an answer stopped at the token limit. It is read as far as it goes, with status=truncated.",
    "empty": "a response has no text, as when it only calls a tool. It counts as an empty answer, with status=empty.",
}
_ENDINGS = dict.fromkeys(("content_filter", "refusal"), "refused") | dict.fromkeys(
    ("length", "max_tokens", "max_output_tokens", "model_length"), "truncated"
)
# Not reasoning, tool calls or media. Some parts have no type.
_TEXT_PARTS = (None, "text", "input_text", "output_text")
# As seconds this is in the year 5138, and as milliseconds in 1973.
_LAST_SECOND = 10**11


class Logged(dict[str, Any]):
    """A record that was made from a log, so that its `status` and `error` are ours."""


@dataclass(frozen=True)
class Notes:
    """Where an object of a log stands, for what must be said of it."""

    origin: Origin
    place: str

    def count(self, event: str) -> None:
        self.origin.count(event, self.place)

    def first(self, answers: list[Any]) -> Any:
        if len(answers) > 1:
            self.count("a response has several answers. The first was read.")
        return answers[0] if answers else None

    def answer(
        self, text: str | None, ending: Any = None, *, error: str | None = None, refusal: str | None = None
    ) -> dict[str, Any]:
        """The columns that say what came back. `ending` is the reason why generation stopped."""
        if error:
            status, text = "failed", None
        elif refusal:
            status, text = "refused", text or refusal
        else:
            status = _ENDINGS.get(str(ending).lower(), "ok" if text else "empty")
        if status in _SAID:
            self.count(_SAID[status])
        return {"candidate": text, "status": status, "error": error}


def flat_record(own: Mapping[str, Any], others: Mapping[str, Any]) -> Logged:
    """A name among the log's `others` that a reader would confuse with one of our `own` becomes `original.NAME`."""
    moved = make_room(list(others), own)
    return Logged({**own, **{moved.get(name, name): value for name, value in others.items()}})


def at(value: Any, *keys: str) -> Any:
    """The value under these keys, or None where the log has another shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def members(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def text_of(content: Any) -> str | None:
    """A message's text, given whole or in parts."""
    if isinstance(content, str):
        return content
    texts = [
        part if isinstance(part, str) else at(part, "text") or at(part, "content")
        for part in items(content)
        if at(part, "type") in _TEXT_PARTS
    ]
    return "\n".join(text for text in texts if isinstance(text, str)) or None


def message_text(message: Any) -> str | None:
    return text_of(at(message, "parts") or at(message, "content"))


def question_of(prompt: Any, instructions: Any = None) -> str | None:
    """A text, or the turns that have text, written as those of a chat row are."""
    messages = [{"content": prompt}] if isinstance(prompt, str) else items(prompt)
    turns: list[Turn] = [
        (str(at(message, "role") or "user").lower(), text)
        for message in ({"role": "system", "content": instructions}, *messages)
        if (text := message_text(message))
    ]
    return joined_turns(turns)


def error_text(error: Any) -> str | None:
    return str(at(error, "message") or at(error, "code") or error) if error else None


def utc(moment: Any) -> str | None:
    """ISO 8601 in UTC, from that standard's text, or from seconds or milliseconds since 1970."""
    try:
        if isinstance(moment, int | float) and moment > _LAST_SECOND:
            moment /= 1000
        time = datetime.fromisoformat(moment) if isinstance(moment, str) else datetime.fromtimestamp(moment, UTC)
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC).isoformat().replace("+00:00", "Z")
    except (TypeError, ValueError, OverflowError, OSError):
        return None
