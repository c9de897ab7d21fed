"""promptfoo's results: the document that `--output` writes as JSON, or one result on each line."""

import json
from collections.abc import Iterator
from typing import Any

from textgauge.core.rows import SYSTEM_COLUMN
from textgauge.rows.chat import Turn
from textgauge.rows.column_names import ANSWER, field_of, find_column
from textgauge.rows.logs.record import Logged, Notes, error_text, flat_record, question_of
from textgauge.rows.values import at, items, members, parsed_cell

_ERROR = 2
"""The `failureReason` of a provider's error. A failed assertion also fills in `error`."""
_ASSERTIONS_WITH_A_REFERENCE = ("equals", "similar", "factuality", "levenshtein", "rouge-n", "bleu", "gleu", "meteor")


def is_result(value: dict[str, Any]) -> bool:
    return "provider" in value and "success" in value and at(value, "prompt", "raw") is not None


def is_export(value: dict[str, Any]) -> bool:
    return "results" in value and any(is_result(members(result)) for result in _results(value)[:1])


def export_records(export: dict[str, Any], notes: Notes) -> Iterator[Logged]:
    results = list(map(members, _results(export)))
    # Each pair of a provider and a prompt answers every test.
    several_prompts = len({str(at(result, "prompt", "label")) for result in results}) > 1
    systems = [_system(result, several_prompts) for result in results]
    several = len(set(systems)) > 1
    for result, system in zip(results, systems, strict=True):
        yield _record(result, {SYSTEM_COLUMN: system} if several else {}, notes)


def result_records(result: dict[str, Any], notes: Notes) -> Iterator[Logged]:
    yield _record(result, {SYSTEM_COLUMN: _system(result, with_prompt=True)}, notes)


def _results(export: dict[str, Any]) -> list[Any]:
    return items(at(export, "results", "results") or export["results"])


def _system(result: dict[str, Any], with_prompt: bool) -> str:
    provider = str(at(result, "provider", "label") or at(result, "provider", "id"))
    label = at(result, "prompt", "label")
    return f"{provider}: {label}" if with_prompt and label else provider


def _record(result: dict[str, Any], system: dict[str, str], notes: Notes) -> Logged:
    notes.origin.warn("read as promptfoo's results. The tests' `vars` give the other fields.")
    variables, output = members(result.get("vars") or at(result, "testCase", "vars")), at(result, "response", "output")
    failed = result.get("failureReason") == _ERROR or output is None
    error = at(result, "response", "error") or (result.get("error") if failed else None)
    text = output if isinstance(output, str | None) else json.dumps(output, ensure_ascii=False)
    fields = {field_of(name): value for name, value in reversed(variables.items())}
    asserted = [
        at(assertion, "value")
        for assertion in items(at(result, "testCase", "assert"))
        if at(assertion, "type") in _ASSERTIONS_WITH_A_REFERENCE and _is_literal(at(assertion, "value"))
    ]
    answer = variables.get(find_column(ANSWER, list(variables)) or ANSWER, asserted)
    prompt = at(result, "prompt", "raw")
    own = {
        # A result's own id is new in every evaluation, so two runs would not pair by it.
        "id": fields.get("id", result.get("testIdx", result.get("id"))),
        "question": fields.get("question") or question_of(parsed_cell(prompt)) or prompt,
        **notes.answer(Turn("", text or ""), at(result, "response", "finishReason"), error=error_text(error)),
        "references": fields.get("references", answer),
        "source": fields.get("source"),
        **system,
    }
    others: dict[str, Any] = {
        name: result[name] for name in ("success", "score", "namedScores", "latencyMs", "cost") if name in result
    }
    return flat_record(own, {"vars": variables, **others})


def _is_literal(value: Any) -> bool:
    """Whether an assertion's value is the text itself, and not a template or a file."""
    return isinstance(value, str | int | float) and "{{" not in str(value) and not str(value).startswith("file://")
