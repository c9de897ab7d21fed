"""The samples that lm-evaluation-harness writes with --log_samples."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from textgauge.inputs.logs.record import Logged, Notes, at, flat_record, items, question_of
from textgauge.inputs.values import list_in_cell

_LEFT_OUT = ("arguments", "target", "metrics", "doc_hash", "prompt_hash", "target_hash")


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
            "Tell them apart with --by filter, or score the whole response with --column candidate=resps.0.0."
        )
    target = line.get("target")
    if targets := list_in_cell(target):
        notes.origin.warn("targets that spell out a list were read as several references.", notes.place)
    own = {
        "id": key,
        "question": _question(request.get("arg_0")),
        "candidate": notes.first(answer) if isinstance(answer, list) else answer,
        "references": targets or target,
    }
    yield flat_record(own, {name: value for name, value in line.items() if name not in _LEFT_OUT})


def _question(prompt: Any) -> str | None:
    # For a chat API, the prompt is a list of one text, which holds the messages as JSON.
    if isinstance(prompt, list) and len(prompt) == 1:
        with suppress(TypeError, ValueError, RecursionError):
            prompt = json.loads(prompt[0])
    return question_of(prompt)
