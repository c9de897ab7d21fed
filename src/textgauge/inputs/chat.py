"""Chat transcripts: a list of turns, each with a role and some content."""

import ast
import json
from typing import Any

from textgauge.inputs import limits
from textgauge.inputs.values import BadValue, as_text

Turn = tuple[str, str]
"""A role and what it said."""

_ASSISTANT = "assistant"


def as_turns(value: Any) -> list[Turn] | None:
    """The turns of a transcript, which a table stores as text. None if the value is something else."""
    if isinstance(value, str):
        value = _parsed(value)
    if not isinstance(value, list) or not all(isinstance(turn, dict) and "role" in turn for turn in value):
        return None
    return [(str(turn["role"]).lower(), _content(turn.get("content"))) for turn in value]


def split_chat(turns: list[Turn]) -> tuple[str | None, str | None]:
    """The question and the candidate: the turns before the last assistant turn, and that turn."""
    for index in reversed(range(len(turns))):
        if turns[index][0] == _ASSISTANT:
            return transcript(turns[:index]), turns[index][1]
    return transcript(turns), None


def prompt_of(turns: list[Turn]) -> str | None:
    """The question of a transcript whose answer is in another column, and may be repeated as its last turn."""
    return transcript(turns[:-1] if turns and turns[-1][0] == _ASSISTANT else turns)


def transcript(turns: list[Turn]) -> str | None:
    return as_text(joined_turns(turns))


def joined_turns(turns: list[Turn]) -> str | None:
    if len(turns) <= 1:
        return turns[0][1] if turns else None
    return "\n\n".join(f"{role}: {text}" for role, text in turns)


def _content(content: Any) -> str:
    parts = content if isinstance(content, list) else [content]
    texts = [as_text(part.get("text") if isinstance(part, dict) else part) for part in parts]
    if isinstance(content, dict) and "text" not in content:
        raise BadValue("a turn's content is an object without `text`. Give a text, or a list of text parts.")
    return as_text("\n".join(text for text in texts if text is not None)) or ""


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        pass
    try:
        # pandas saves a list as Python prints it. A syntax tree is many times its text's size, hence the bound.
        return ast.literal_eval(text) if text.startswith("[{") and len(text) <= limits.MAX_TEXT_CHARACTERS else None
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
