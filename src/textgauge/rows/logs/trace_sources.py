"""The source of an answer: what the earlier spans of its trace retrieved, and what their tools returned."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from textgauge.rows.chat import text_of
from textgauge.rows.values import at, items, json_safe

Traces = dict[str, list[Any]]
"""By a trace's id, its passages, each after the time at which its span ended. The trace seen last comes last."""

MOST_TRACES = 10_000
_MOST_PASSAGES = 100
"""The most kept for one trace. A batch job may be one trace, whose source would grow with every answer."""


def joined(traces: Traces, trace_id: Any, end: float | None, own: Sequence[str]) -> list[str]:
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


def tool_results(messages: Sequence[Any]) -> Iterator[str]:
    for message in messages:
        parts = items(at(message, "parts") or at(message, "content"))
        if responses := [part for part in parts if at(part, "type") == "tool_call_response"]:
            # Earlier versions of the conventions called it `result`.
            yield from (result_text(part.get("response", part.get("result"))) for part in responses)
        elif at(message, "role") in ("tool", "function"):
            yield result_text(text_of(parts) if parts else at(message, "content"))


def result_text(result: Any) -> str:
    """In one spelling, as a tool's span and the message that carries its result may encode it differently."""
    if isinstance(result, str) and result.startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError):
            # Numbers stay as they are written, in quotes if need be.
            parsed = json.loads(result, parse_float=lambda text: float(text) if repr(float(text)) == text else text)
            return parsed if isinstance(parsed, str) else json.dumps(parsed, ensure_ascii=False)
    if result is None or isinstance(result, str):
        return result or ""
    return json.dumps(json_safe(result), ensure_ascii=False)
