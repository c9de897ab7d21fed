"""OpenTelemetry spans that follow the conventions for generative AI."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any

from textgauge.inputs.chat import ASSISTANT, text_of, turn_of
from textgauge.inputs.logs.record import Logged, Notes, calls_tool, flat_record, question_of, status_of, utc
from textgauge.inputs.values import at, items, members

KEYS = ("resourceSpans", "start_time", "resourceMetrics", "resourceLogs", "resource_metrics", "severity_number")
"""Each of the objects that are read here has one."""
_INPUT, _OUTPUT, _SYSTEM = "gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.system_instructions"
_DOCUMENTS = "gen_ai.retrieval.documents"
_INDEXED = re.compile(r"gen_ai\.(prompt|completion)\.([0-9]{1,6})\.(.+)")
_OTHER_OPERATIONS = ("embeddings", "embedding", "execute_tool", "create_agent", "retrieval", "rerank")
_AGENT_OPERATIONS = ("invoke_agent", "invoke_workflow")
_ERROR_CODES = (2, "STATUS_CODE_ERROR", "ERROR")
_BASE64_ID = re.compile(r"[\w+/]{11}=|[\w+/]{22}==", re.ASCII)
_INTEGER = re.compile(r"-?[0-9]{1,20}")


def is_export(value: dict[str, Any]) -> bool:
    return "resourceSpans" in value


def is_span(value: dict[str, Any]) -> bool:
    return "start_time" in value and "attributes" in value and at(value, "context", "span_id") is not None


def is_other_signal(value: dict[str, Any]) -> bool:
    """Metrics and log events, which an exporter may write to the same file."""
    exported = "resourceMetrics" in value or "resourceLogs" in value or "resource_metrics" in value
    return exported or ("severity_number" in value and "observed_timestamp" in value)


def no_records(value: dict[str, Any], notes: Notes) -> Iterator[Logged]:
    notes.count("OpenTelemetry metrics or log events were skipped, as only spans are read.")
    return iter(())


def export_records(export: dict[str, Any], notes: Notes) -> Iterator[Logged]:
    """OTLP's JSON encoding."""
    for group in items(export["resourceSpans"]):
        resource = _unpacked(at(group, "resource", "attributes"))
        for scope in items(at(group, "scopeSpans")):
            for span in items(at(scope, "spans")):
                nanoseconds = _integer(at(span, "endTimeUnixNano"))
                yield from _records(
                    notes,
                    _unpacked(at(span, "attributes")),
                    resource,
                    ids=(at(span, "spanId"), at(span, "traceId")),
                    end=nanoseconds // 1000 / 1e6 if nanoseconds else None,
                    error=_error(at(span, "status", "code"), at(span, "status", "message")),
                )


def span_records(span: dict[str, Any], notes: Notes) -> Iterator[Logged]:
    """A span as the Python SDK prints it."""
    return _records(
        notes,
        members(span["attributes"]),
        members(at(span, "resource", "attributes")),
        ids=(at(span, "context", "span_id"), at(span, "context", "trace_id")),
        end=span.get("end_time"),
        error=_error(at(span, "status", "status_code"), at(span, "status", "description")),
    )


def _records(
    notes: Notes,
    attributes: dict[str, Any],
    resource: dict[str, Any],
    *,
    ids: tuple[Any, Any],
    end: Any,
    error: str | None,
) -> Iterator[Logged]:
    """One record, if the span is of a request that was answered in words or that failed."""
    operation = attributes.get("gen_ai.operation.name") or attributes.get("llm.request.type")
    if operation in _OTHER_OPERATIONS or not any(name.startswith("gen_ai.") for name in attributes):
        return
    error = error or (str(attributes["error.type"]) if attributes.get("error.type") else None)
    content = _content(attributes, notes)
    question = question_of(content[_INPUT], content[_SYSTEM])
    # Without content, failures alone would become rows, and every score would be that of an empty answer.
    if not content[_OUTPUT] and not (error and question):
        # A failure or an answer that was cut is a row that is missing. Other spans may only wrap those with content.
        note = notes.origin.lacks if error or attributes.get(_OUTPUT) not in (None, [], "[]") else notes.origin.count
        note(
            f"a {'failed ' if error else ''}GenAI span has no content, and was skipped. "
            "Have the instrumentation record messages on spans.",
            notes.place,
        )
        return
    answer, ending = _answer(
        content[_OUTPUT], items(attributes.get("gen_ai.response.finish_reasons")), operation, notes
    )
    turn = turn_of(answer)
    if not error and status_of(ending) != "failed" and calls_tool(turn, ending):
        notes.count("a GenAI span calls a tool and does not answer yet, so it was skipped.")
        return
    own = {
        "id": _hex(ids[0]),
        "question": question,
        **notes.answer(turn, ending, error=error),
        "timestamp": utc(end),
        "model": attributes.get("gen_ai.response.model") or attributes.get("gen_ai.request.model"),
        "trace_id": _hex(ids[1]),
    }
    if passages := [passage for document in content[_DOCUMENTS] if (passage := text_of([document]))]:
        own["source"] = passages
    others = {name: value for name, value in attributes.items() if name not in content and not _INDEXED.match(name)}
    yield flat_record(own, resource | others)


def _content(attributes: dict[str, Any], notes: Notes) -> dict[str, list[Any]]:
    """The lists of messages and documents, whether they are structured, in a JSON text, or spread over attributes."""
    indexed: dict[str, dict[int, dict[str, Any]]] = {_INPUT: {}, _OUTPUT: {}, _SYSTEM: {}, _DOCUMENTS: {}}
    for name, value in attributes.items():
        if match := _INDEXED.match(name):
            indexed[_INPUT if match[1] == "prompt" else _OUTPUT].setdefault(int(match[2]), {})[match[3]] = value
    content = {}
    for name, messages in indexed.items():
        value = attributes.get(name, [messages[index] for index in sorted(messages)])
        if isinstance(value, str):
            try:
                value = json.loads(value)
            except (ValueError, RecursionError):
                plain = name == _SYSTEM and not value.startswith("[")
                if not plain:
                    notes.count(f"{name} is not JSON, and was left out. Raise the limit on an attribute's length.")
                value = [value] if plain else None
        content[name] = items(value)
    return content


def _answer(messages: list[Any], endings: list[Any], operation: Any, notes: Notes) -> tuple[Any, Any]:
    """The message that answers, and why it ended. A model's messages are alternatives, and an agent's are steps."""
    spoken = [message for message in messages if not at(message, "role") or turn_of(message).role == ASSISTANT]
    if operation in _AGENT_OPERATIONS or len(spoken) < len(messages):
        spoken, endings = spoken[-1:], endings[-1:]
    answer = notes.first(spoken)
    return answer, at(answer, "finish_reason") or next(iter(endings), None)


def _error(code: Any, message: Any) -> str | None:
    return str(message or "the span ended in an error") if code in _ERROR_CODES else None


def _hex(key: Any) -> Any:
    if not isinstance(key, str):
        return key
    # OTLP asks for hexadecimal, but protobuf's own JSON encoder writes bytes in base64.
    return base64.b64decode(key.replace("_", "/")).hex() if _BASE64_ID.fullmatch(key) else key.removeprefix("0x")


def _integer(value: Any) -> int | None:
    return int(value) if _INTEGER.fullmatch(str(value)) else None


def _unpacked(pairs: Any) -> dict[str, Any]:
    return {str(at(pair, "key")): _value(at(pair, "value")) for pair in items(pairs)}


def _value(wrapped: Any) -> Any:
    kind, value = next(iter(members(wrapped).items()), ("", None))
    if kind == "arrayValue":
        return [_value(item) for item in items(at(value, "values"))]
    if kind == "kvlistValue":
        return _unpacked(at(value, "values"))
    return _integer(value) if kind == "intValue" else value
