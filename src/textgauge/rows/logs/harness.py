"""The samples that lm-evaluation-harness writes with --log_samples."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from textgauge.core.spelling import field_option, option
from textgauge.rows.logs.record import Logged, Notes, flat_record, question_of
from textgauge.rows.values import at, items, list_in_cell, members

_LEFT_OUT = ("arguments", "target", "metrics", "doc_hash", "prompt_hash", "target_hash")
_FINAL_ANSWER = "#### "
"""GSM8K's targets are worked solutions, which end with this and the number."""
_AMOUNT = re.compile(r"-?\$?-?[0-9][0-9,]*(\.[0-9]+)?[.,$]*")


def is_sample(line: dict[str, Any]) -> bool:
    return "filtered_resps" in line and "doc_id" in line and "arguments" in line


def sample_records(line: dict[str, Any], notes: Notes) -> Iterator[Logged]:
    request = at(line["arguments"], "gen_args_0")
    # A request to generate has settings beside its prompt. Others have a continuation to be scored, or nothing.
    if not isinstance(at(request, "arg_1"), dict):
        raise notes.origin.error(
            "this lm-evaluation-harness sample holds log-likelihoods, not generated text. "
            "Give the samples of a task whose output_type is generate_until.",
            notes.place,
        )
    answer = notes.first(items(line["filtered_resps"]))
    key, name = line["doc_id"], line.get("filter", "none")
    if name != "none":
        key = f"{key}/{name}"
        notes.origin.warn(
            "each candidate is what a filter extracted, and a document has a row for each filter. "
            f"Tell them apart with {option('by', 'filter')}, "
            f"or score the whole response with {field_option('candidate', 'resps.0.0')}."
        )
    candidate, target = notes.first(answer) if isinstance(answer, list) else answer, _target(line)
    if isinstance(candidate, str) and isinstance(target, str) and (name != "none" or "exact_match" in line):
        candidate, target = _final_numbers(candidate, target)
    if targets := list_in_cell(target):
        notes.origin.warn("targets that spell out a list were read as several references.", notes.place)
    own = {
        "id": key,
        "question": _question(request.get("arg_0")),
        "candidate": candidate,
        "references": targets or target,
    }
    yield flat_record(own, {name: value for name, value in line.items() if name not in _LEFT_OUT})


def _target(line: dict[str, Any]) -> Any:
    """The reference, or None for the placeholder of a task without one: 0 in IFEval, elsewhere the empty text."""
    target = line.get("target")
    is_ifeval = "instruction_id_list" in members(line.get("doc")) or any(
        key.startswith("prompt_level_") for key in line
    )
    return None if target == "" or (is_ifeval and str(target) == "0") else target


def _final_numbers(candidate: str, target: str) -> tuple[str, str]:
    """Where the target is a number, both as the harness compares them: without the working, commas, $ or full stop."""

    def bare(text: str) -> str | None:
        final = text.rpartition(_FINAL_ANSWER)[2].strip()
        return re.sub("[,$]", "", final).rstrip(".") if _AMOUNT.fullmatch(final) else None

    number = bare(target)
    return (candidate, target) if number is None else (bare(candidate) or candidate, number)


def _question(prompt: Any) -> str | None:
    # For a chat API, the prompt is a list of one text, which holds the messages as JSON.
    if isinstance(prompt, list) and len(prompt) == 1:
        with suppress(TypeError, ValueError, RecursionError):
            prompt = json.loads(prompt[0])
    return question_of(prompt)
