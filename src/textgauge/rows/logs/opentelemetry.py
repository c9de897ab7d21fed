"""OpenTelemetry spans that follow the conventions for generative AI, or OpenInference's.

An answer's source is what the earlier spans of its trace retrieved, and what their tools returned.
"""

import base64
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from textgauge.rows.chat import ASSISTANT, text_of, turn_of
from textgauge.rows.logs.record import Logged, Notes, calls_tool, flat_record, question_of, status_of, utc
from textgauge.rows.values import at, items, json_safe, members

KEYS = ("resourceSpans", "start_time", "resourceMetrics", "resourceLogs", "resource_metrics", "severity_number")
"""Every object that this module reads has one of these keys."""
_INPUT, _OUTPUT, _SYSTEM = "gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.system_instructions"
_DOCUMENTS, _TOOL_RESULT = "gen_ai.retrieval.documents", "gen_ai.tool.call.result"
_INDEXED = re.compile(r"gen_ai\.(prompt|completion)\.([0-9]{1,6})\.(.+)")
_OTHER_OPERATIONS = ("embeddings", "embedding", "execute_tool", "create_agent", "retrieval", "rerank")
_AGENT_OPERATIONS = ("invoke_agent", "invoke_workflow")
_ERROR_CODES = (2, "STATUS_CODE_ERROR", "ERROR")
_BASE64_ID = re.compile(r"[\w+/]{11}=|[\w+/]{22}==", re.ASCII)
_INTEGER = re.compile(r"-?[0-9]{1,20}")

_INFERENCE_KIND = "openinference.span.kind"
_INFERENCE_OPERATIONS = {"LLM": "chat", "RETRIEVER": "retrieval", "RERANKER": "rerank", "TOOL": "execute_tool"}
_INFERENCE_ITEM = re.compile(
    r"(llm\.(?:input_messages|output_messages|prompts|choices)|retrieval\.documents|reranker\.output_documents)"
    r"\.([0-9]{1,6})\.(?:message|prompt|completion|document)\.(.+)"
)
_INFERENCE_PART = re.compile(r"contents\.([0-9]{1,6})\.message_content\.(.+)")
_WHOLE_BODIES = ("input.value", "input.mime_type", "output.value", "output.mime_type", "llm.prompts")
_HIDDEN = "__REDACTED__"

_Traces = dict[str, list[Any]]
"""By a trace's id, its passages, each after the time at which its span ended. The trace seen last comes last."""

MOST_TRACES = 10_000
_MOST_PASSAGES = 100
"""The most kept for one trace. A batch job may be one trace, whose source would grow with every answer."""


class _Span(NamedTuple):
    """One span, from either encoding."""

    attributes: dict[str, Any]
    resource: dict[str, Any]
    id: Any
    trace_id: Any
    end: str | None
    error: str | None


def is_export(value: dict[str, Any]) -> bool:
    return "resourceSpans" in value


def is_span(value: dict[str, Any]) -> bool:
    return "start_time" in value and "attributes" in value and at(value, "context", "span_id") is not None


def is_other_signal(value: dict[str, Any]) -> bool:
    """Whether it holds metrics or log events, which an exporter may write to the same file."""
    exported = "resourceMetrics" in value or "resourceLogs" in value or "resource_metrics" in value
    return exported or ("severity_number" in value and "observed_timestamp" in value)


def no_records(value: dict[str, Any], notes: Notes) -> Iterator[Logged]:
    notes.count("OpenTelemetry metrics or log events were skipped, as only spans are read.")
    return iter(())


def export_records(export: dict[str, Any], notes: Notes) -> Iterator[Logged]:
    """The records of an export in OTLP's JSON encoding."""
    spans = []
    for group in items(export["resourceSpans"]):
        resource = _unpacked(at(group, "resource", "attributes"))
        for scope in items(at(group, "scopeSpans")):
            spans += [_exported_span(span, resource) for span in items(at(scope, "spans"))]
    return _joined_records(spans, notes)


def _exported_span(span: Any, resource: dict[str, Any]) -> _Span:
    nanoseconds = _integer(at(span, "endTimeUnixNano"))
    return _Span(
        attributes=_as_gen_ai(_unpacked(at(span, "attributes"))),
        resource=resource,
        id=_hex(at(span, "spanId")),
        trace_id=_hex(at(span, "traceId")),
        end=utc(nanoseconds // 1000 / 1e6) if nanoseconds else None,
        error=_error(at(span, "status", "code"), at(span, "status", "message")),
    )


def span_records(printed: dict[str, Any], notes: Notes) -> Iterator[Logged]:
    """The records of one span, as the Python SDK prints it."""
    span = _Span(
        attributes=_as_gen_ai(members(printed["attributes"])),
        resource=members(at(printed, "resource", "attributes")),
        id=_hex(at(printed, "context", "span_id")),
        trace_id=_hex(at(printed, "context", "trace_id")),
        end=utc(printed.get("end_time")),
        error=_error(at(printed, "status", "status_code"), at(printed, "status", "description")),
    )
    return _joined_records([span], notes)


def _joined_records(spans: Sequence[_Span], notes: Notes) -> Iterator[Logged]:
    """The spans' records, each with the passages of the spans in its trace that ended before it."""
    spans = [span for span in spans if any(name.startswith("gen_ai.") for name in span.attributes)]
    contents = [_content(span.attributes, notes) for span in spans]
    ends = [datetime.fromisoformat(span.end).timestamp() if span.end else None for span in spans]
    sources = {}
    for place in sorted(range(len(spans)), key=lambda place: ends[place] or 0):
        own = _passages(spans[place], contents[place])
        sources[place] = _add_to_trace(notes.origin.traces, spans[place].trace_id, ends[place], own)
    for place, span in enumerate(spans):
        yield from _records(span, contents[place], sources[place], notes)


def _passages(span: _Span, content: dict[str, list[Any]]) -> list[str]:
    documents = [text_of([document]) for document in content[_DOCUMENTS]]
    result = "" if span.error else _result_text(span.attributes.get(_TOOL_RESULT))
    return [text for text in (*documents, result, *_tool_results(content[_INPUT] + content[_OUTPUT])) if text]


def _records(span: _Span, content: dict[str, list[Any]], source: list[str], notes: Notes) -> Iterator[Logged]:
    """One record, if the span is of a request that was answered in words or that failed."""
    attributes = span.attributes
    operation = attributes.get("gen_ai.operation.name") or attributes.get("llm.request.type")
    if operation in _OTHER_OPERATIONS:
        return
    error = span.error or (str(attributes["error.type"]) if attributes.get("error.type") else None)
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
        "id": span.id,
        "question": question,
        **notes.answer(turn, ending, error=error),
        "timestamp": span.end,
        "model": attributes.get("gen_ai.response.model") or attributes.get("gen_ai.request.model"),
        "trace_id": span.trace_id,
    }
    if source:
        own["source"] = source
    others = {name: value for name, value in attributes.items() if name not in content and not _INDEXED.match(name)}
    yield flat_record(own, span.resource | others)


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
    """OTLP's list of keys and typed values, as a dict."""
    return {str(at(pair, "key")): _value(at(pair, "value")) for pair in items(pairs)}


def _value(wrapped: Any) -> Any:
    kind, value = next(iter(members(wrapped).items()), ("", None))
    if kind == "arrayValue":
        return [_value(item) for item in items(at(value, "values"))]
    if kind == "kvlistValue":
        return _unpacked(at(value, "values"))
    return _integer(value) if kind == "intValue" else value


def _as_gen_ai(attributes: dict[str, Any]) -> dict[str, Any]:
    """OpenInference's attributes under OpenTelemetry's gen_ai names. Those of any other span stay as they are."""
    if (operation := _INFERENCE_OPERATIONS.get(str(attributes.get(_INFERENCE_KIND)).upper())) is None:
        return attributes
    attributes = {name: value for name, value in attributes.items() if value != _HIDDEN}
    listed: dict[str, dict[int, dict[str, Any]]] = {}
    others = {}
    for name, value in attributes.items():
        if match := _INFERENCE_ITEM.match(name):
            listed.setdefault(match[1], {}).setdefault(int(match[2]), {})[match[3]] = value
        elif name not in _WHOLE_BODIES:
            others[name] = value

    def first_of(*names: str) -> list[dict[str, Any]]:
        found = next((listed[name] for name in names if name in listed), {})
        return [_with_content(found[index]) for index in sorted(found)]

    translated: dict[str, Any] = {"gen_ai.operation.name": operation}
    if operation == "chat":
        prompts = attributes.get("llm.prompts")
        asked = [{"content": prompts}] if prompts else _plain(attributes, "input")
        translated |= {
            "gen_ai.input.messages": first_of("llm.input_messages", "llm.prompts") or asked,
            "gen_ai.output.messages": first_of("llm.output_messages", "llm.choices") or _plain(attributes, "output"),
            "gen_ai.response.model": attributes.get("llm.model_name"),
            "gen_ai.response.finish_reasons": [reason] if (reason := attributes.get("llm.finish_reason")) else None,
        }
    elif operation == "execute_tool":
        translated["gen_ai.tool.call.result"] = attributes.get("output.value")
    else:
        translated["gen_ai.retrieval.documents"] = first_of("retrieval.documents", "reranker.output_documents")
    return {name: value for name, value in translated.items() if value not in (None, [])} | others


def _with_content(item: dict[str, Any]) -> dict[str, Any]:
    """The item with its `content`, which a message may have in numbered parts, and a prompt has as `text`."""
    parts: dict[int, dict[str, Any]] = {}
    for name, value in item.items():
        if match := _INFERENCE_PART.match(name):
            parts.setdefault(int(match[1]), {})[match[2]] = value
    return {"content": [parts[index] for index in sorted(parts)] or item.get("text")} | item


def _plain(attributes: dict[str, Any], side: str) -> list[dict[str, Any]]:
    """The span's input or output as a message, if it is plain text. JSON is a whole request or response."""
    value = attributes.get(f"{side}.value")
    return [{"content": value}] if value and attributes.get(f"{side}.mime_type", "text/plain") == "text/plain" else []


def _add_to_trace(traces: _Traces, trace_id: Any, end: float | None, own: Sequence[str]) -> list[str]:
    """Add a span's passages to its trace, and give all those that the trace had when the span ended."""
    # An id of zeros means that there is no trace.
    if not isinstance(trace_id, str) or not trace_id.strip("0"):
        return list(dict.fromkeys(own))
    try:
        # Not `get`, so that a subclass can look for the trace elsewhere.
        known = traces[trace_id]
    except KeyError:
        known = []
    earlier = dict.fromkeys(text for time, text in known if time is None or end is None or time <= end)
    if new := [text for text in dict.fromkeys(own) if text not in earlier]:
        traces.pop(trace_id, None)
        traces[trace_id] = [*known, *([end, text] for text in new)][-_MOST_PASSAGES:]
        if len(traces) > MOST_TRACES:
            del traces[next(iter(traces))]
    return [*earlier, *new]


def _tool_results(messages: Sequence[Any]) -> Iterator[str]:
    for message in messages:
        parts = items(at(message, "parts") or at(message, "content"))
        if responses := [part for part in parts if at(part, "type") == "tool_call_response"]:
            # Earlier versions of the conventions called it `result`.
            yield from (_result_text(part.get("response", part.get("result"))) for part in responses)
        elif at(message, "role") in ("tool", "function"):
            yield _result_text(text_of(parts) if parts else at(message, "content"))


def _result_text(result: Any) -> str:
    """A tool's result in one spelling, as its span and the message that carries it may encode it differently."""
    if isinstance(result, str) and result.startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError):
            # Numbers stay as they are written, in quotes if need be.
            parsed = json.loads(result, parse_float=lambda text: float(text) if repr(float(text)) == text else text)
            return parsed if isinstance(parsed, str) else json.dumps(parsed, ensure_ascii=False)
    if result is None or isinstance(result, str):
        return result or ""
    return json.dumps(json_safe(result), ensure_ascii=False)
