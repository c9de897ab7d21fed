"""Telling a model's answer from the reasoning that it wrote around it."""

import re
from dataclasses import replace

from textgauge.core.rows import Row

_TAGS = ("think", "thinking", "seed:think", "mm:think", "thought", "reasoning")
_MARKERS = {f"<{tag}>": f"</{tag}>" for tag in _TAGS} | {
    "[think]": "[/think]",  # Magistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|start_thinking|>": "<|end_thinking|>",  # Command
    "<|begin_of_thought|>": "<|end_of_thought|>",  # OpenThinker
    "<|channel>thought": "<channel|>",  # Gemma
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",  # gpt-oss
}
"""What opens a block of reasoning, and what closes it."""
_OPENERS = {closer: opener for opener, closer in _MARKERS.items()}
# These are also elements of the XML that models are asked to write, so they mark reasoning only before the answer.
_ONLY_FIRST = ("<thought>", "<reasoning>")

_FLAGS = re.IGNORECASE | re.ASCII | re.DOTALL
_ANY = "|".join(map(re.escape, [*_MARKERS, *_OPENERS]))
_MARKER = re.compile(_ANY, _FLAGS)
_TOKEN = re.compile(rf"""(?P<fence>```+)|(?P<marker>{_ANY})|`[^`\n]++`|"[^"\n]*+"|['‘“](?:{_ANY})""", _FLAGS)
_CLOSER = {opener: re.compile(rf"(?<![`'\"]){re.escape(end)}|{re.escape(end)}(?![`'\"])", _FLAGS)
           for opener, end in _MARKERS.items()}  # fmt: skip
_SENTENCE_BEFORE = re.compile(r"(?:[\w,:] |[(（])\Z")
_SENTENCE_AFTER = re.compile(r" [a-z]|[.,;:?!)）](?!\w)")
_WRAPPED_ANSWER = re.compile(
    r"(?:<answer>|<\|start_response\|>|<\|begin_of_solution\|>)(.*)"
    r"(?:</answer>|<\|end_response\|>|<\|end_of_solution\|>)|(.*)<\|(?:return|end)\|>",
    _FLAGS,
)


def may_hold_reasoning(text: str) -> bool:
    """Whether the text has any marker of reasoning. It is quick, and can be given many texts joined together."""
    return "assistantfinal" in text or (("<" in text or "[" in text or "◁" in text) and bool(_MARKER.search(text)))


def answer_of(text: str) -> str:
    """The text without its blocks of reasoning. A text that has none comes back as it is.

    A block that is never closed runs to the end. A closing marker that nothing opened ends a block that the prompt
    opened. A marker in quotes, in code or in the middle of a sentence is only being talked about.
    """
    if not may_hold_reasoning(text):
        return text
    if text.startswith("analysis") and "assistantfinal" in text:
        # gpt-oss's channels, decoded without their special tokens.
        return text.partition("assistantfinal")[2].strip()
    if (pieces := _outside_blocks(text)) is None:
        return text
    answer = "\n".join(filter(None, map(str.strip, pieces)))
    wrapped = _WRAPPED_ANSWER.fullmatch(answer)
    return (wrapped[1] or wrapped[2] or "").strip() if wrapped else answer


def with_reasoning(reasoning: str, answer: str) -> str:
    """One text from a message that keeps the two apart, in the form that `answer_of` takes apart again."""
    return f"<think>\n{_MARKER.sub('', reasoning)}\n</think>\n\n{answer}" if reasoning else answer


def without_reasoning(row: Row) -> Row:
    """The row with only the answer in its candidate and in each reference, which a model may have written too."""
    candidate = answer_of(row.candidate)
    answers = tuple(map(answer_of, row.references))
    if candidate is row.candidate and answers == row.references:
        return row
    references = tuple(answer for answer, given in zip(answers, row.references, strict=True) if answer or not given)
    original = row.original or (row.candidate, *row.references)
    return replace(row, candidate=candidate, references=references, original=original)


def _outside_blocks(text: str) -> list[str] | None:
    """The pieces of the text before, between and after its blocks. None if it has no block."""
    pieces: list[str] = []
    mentioned: set[str] = set()
    start = position = 0
    in_code = False
    while token := _TOKEN.search(text, position):
        position = token.end()
        in_code ^= bool(token["fence"])
        if not token["marker"]:
            continue
        marker = token["marker"].lower()
        mid_sentence = _SENTENCE_BEFORE.search(text[max(start, token.start() - 2) : token.start()])
        if marker in _OPENERS:
            is_mention = _OPENERS[marker] in mentioned or (mid_sentence and _SENTENCE_AFTER.match(text, position))
            if not is_mention and _OPENERS[marker] not in _ONLY_FIRST:
                pieces, start, in_code = [""], position, False
        elif in_code or mid_sentence or (marker in _ONLY_FIRST and (mentioned or text[start : token.start()].strip())):
            mentioned.add(marker)
        else:
            pieces.append(text[start : token.start()].removesuffix("<|start|>assistant"))
            closer = _CLOSER[marker].search(text, position)
            start = position = closer.end() if closer else len(text)
    return [*pieces, text[start:]] if pieces else None
