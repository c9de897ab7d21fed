"""What the logs have in common: the flat record, and how a request ended."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from textgauge.core.reasoning import with_reasoning
from textgauge.rows.chat import Turn, joined_turns, turn_of
from textgauge.rows.column_names import make_room
from textgauge.rows.origin import Origin
from textgauge.rows.values import at, items

_WARNING_BY_STATUS = {
    "failed": "a request failed. It counts as an empty answer, with status=failed, and the column `error` says why.",
    "refused": "a request was refused. The refusal counts as its answer, with status=refused.",
    "truncated": "an answer was stopped by a limit. It is read as far as it goes, with status=truncated.",
    "empty": "a response has no text, or ends in a tool call. It counts as an empty answer, with status=empty.",
}
_ENDINGS = {
    "refused": "content_filter content_filtered refusal safety recitation prohibited_content guardrail_intervened",
    "truncated": "length max_tokens max_output_tokens model_length model_context_window_exceeded pause_turn incomplete",
    "failed": "error abort aborted cancelled timeout malformed_function_call insufficient_system_resource",
    "empty": "tool_call tool_calls tool_use function_call",
}
"""The reasons for stopping that providers give, by the status that they mean. Any other is a finished answer."""
_STATUS = {ending: status for status, endings in _ENDINGS.items() for ending in endings.split()}
# As seconds this is in the year 5138, and as milliseconds in 1973.
_LAST_SECOND = 10**11


class Logged(dict[str, Any]):
    """A record that was made from a log, so that textgauge, not the user, wrote its `status` and `error`."""


@dataclass(frozen=True)
class Notes:
    """The file and the place of one object of a log, for the warnings about it."""

    origin: Origin
    place: str

    def count(self, event: str) -> None:
        self.origin.count(event, self.place)

    def first(self, answers: list[Any]) -> Any:
        """The first of a response's answers, with a warning if it has several."""
        if len(answers) > 1:
            self.count("a response has several answers. The first was read.")
        return answers[0] if answers else None

    def answer(self, turn: Turn, ending: Any = None, *, error: str | None = None) -> dict[str, Any]:
        """The columns that say what came back. `ending` is the reason why generation stopped."""
        text = "" if calls_tool(turn, ending) else turn.text or turn.refusal
        status = "refused" if turn.refusal else status_of(ending) or ("ok" if text else "empty")
        if error or status == "failed":
            status, text, error = "failed", "", error or f"generation ended with {ending!r}"
        elif self.origin.keep_reasoning:
            text = with_reasoning(turn.reasoning, text)
        if status in _WARNING_BY_STATUS:
            self.count(_WARNING_BY_STATUS[status])
        return {"candidate": text or None, "status": status, "error": error}


def status_of(ending: Any) -> str | None:
    """The status that a provider's reason for stopping means, or None for a finished answer."""
    return _STATUS.get(str(ending).lower().replace("-", "_"))


def calls_tool(turn: Turn, ending: Any) -> bool:
    """Whether the turn itself, or the reason why it ended, says that it calls a tool."""
    return turn.calls_tool or status_of(ending) == "empty"


def flat_record(own: Mapping[str, Any], others: Mapping[str, Any]) -> Logged:
    """Our `own` columns, and the log's `others`. One that would be confused with ours becomes `original.NAME`."""
    moved = make_room(list(others), own)
    return Logged({**own, **{moved.get(name, name): value for name, value in others.items()}})


def question_of(prompt: Any, instructions: Any = None) -> str | None:
    """The question in a prompt, which is a text or a list of messages, written as a chat row's turns are."""
    messages = [{"content": prompt}] if isinstance(prompt, str) else items(prompt)
    turns = map(turn_of, ({"role": "system", "content": instructions}, *messages))
    return joined_turns([turn for turn in turns if turn.text])


def error_text(error: Any) -> str | None:
    """The message of an error that a log gives as an object or as a text."""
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
