"""Chat messages, as OpenAI, Anthropic, Gemini, Inspect and OpenTelemetry write them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from textgauge.core.reasoning import with_reasoning
from textgauge.rows.values import BadValue, as_text, at, members, parsed_cell

ASSISTANT = "assistant"
_ROLES = dict.fromkeys(("model", "ai", "bot", "chatbot"), ASSISTANT)
# Some parts have no type.
_TEXT_PARTS = (None, "text", "input_text", "output_text")
_REASONING_PARTS = ("reasoning", "reasoning_text", "thinking")
_TOOL_PARTS = ("tool_call", "tool-call", "tool_use", "function_call")
_TOOL_KEYS = ("tool_calls", "function_call", "functionCall")


class Turn(NamedTuple):
    """One message, with its kinds of content told apart."""

    role: str
    text: str
    reasoning: str = ""
    refusal: str = ""
    calls_tool: bool = False
    """Whether it calls a tool. Its text then only introduces the call, and is not an answer."""


def turn_of(message: Any) -> Turn:
    """Read one message, in any provider's shape."""
    content = at(message, "parts") or at(message, "content")
    parts = content if isinstance(content, list) else [content]
    thoughts = [part for part in (message, *parts) if _is_reasoning(part)]
    reasoning = [at(message, "reasoning_content") or at(message, "reasoning") or at(message, "thinking")]
    reasoning += [at(part, "thinking") or at(part, "reasoning") or _text_in(part) for part in thoughts]
    role = str(at(message, "role") or (ASSISTANT if _calls_tool(message) else "user")).lower()
    return Turn(
        role=_ROLES.get(role, role),
        text="" if _is_reasoning(message) else text_of(parts),
        reasoning=_joined(reasoning),
        refusal=_joined([at(part, "refusal") for part in (message, *parts)]),
        calls_tool=any(map(_calls_tool, (message, *parts))),
    )


def text_of(content: Any) -> str:
    """A text that is given whole or in parts, without the parts that are reasoning, tool calls or media."""
    parts = content if isinstance(content, list) else [content]
    return _joined([_text_in(part) for part in parts if at(part, "type") in _TEXT_PARTS and not at(part, "thought")])


def as_turns(value: Any) -> list[Turn] | None:
    """The turns of a transcript, which a table stores as text. None if the value is something else."""
    value = parsed_cell(value)
    # The Responses API lists reasoning and tool calls beside the messages, with a type and no role.
    if not isinstance(value, list) or not all(members(item).keys() & {"role", "type"} for item in value):
        return None
    if value and not any("role" in item for item in value):
        return None
    if any(isinstance(item.get("content"), dict) and "text" not in item["content"] for item in value):
        raise BadValue("a turn's content is an object without `text`. Give a text, or a list of text parts.")
    return [turn_of(item) for item in value if "role" in item or _calls_tool(item)]


def split_chat(turns: list[Turn]) -> tuple[str | None, str | None]:
    """The question and the candidate: the turns before the last assistant turn, and that turn with its reasoning."""
    for index, turn in reversed(list(enumerate(turns))):
        if turn.role == ASSISTANT:
            answer = "" if turn.calls_tool else turn.text or turn.refusal
            return transcript(turns[:index]), as_text(with_reasoning(turn.reasoning, answer))
    return transcript(turns), None


def prompt_of(turns: list[Turn]) -> str | None:
    """The question of a transcript whose answer is in another column, and may be repeated as its last turn."""
    return transcript(turns[:-1] if turns and turns[-1].role == ASSISTANT else turns)


def transcript(turns: list[Turn]) -> str | None:
    """The `joined_turns`, if they are within the limit on a text."""
    return as_text(joined_turns(turns))


def joined_turns(turns: Sequence[Turn]) -> str | None:
    """One turn's text, or several turns with their roles."""
    if len(turns) <= 1:
        return turns[0].text if turns else None
    return "\n\n".join(f"{turn.role}: {turn.text or turn.refusal}" for turn in turns)


def _text_in(part: Any) -> Any:
    text = part.get("text", part.get("content")) if isinstance(part, dict) else part
    return as_text(text) if isinstance(text, int | float) else text


def _joined(texts: list[Any]) -> str:
    return "\n".join(text for text in texts if text and isinstance(text, str))


def _is_reasoning(part: Any) -> bool:
    return at(part, "type") in _REASONING_PARTS or at(part, "thought") is True


def _calls_tool(item: Any) -> bool:
    # A span's indexed attributes are flat, as in `tool_calls.0.name`.
    named = any(str(key).startswith(_TOOL_KEYS) and value for key, value in members(item).items())
    return named or at(item, "type") in _TOOL_PARTS
