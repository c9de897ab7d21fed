"""OpenInference's attributes of a span, under the names that OpenTelemetry's conventions give them."""

import re
from typing import Any

_KIND = "openinference.span.kind"
_OPERATIONS = {"LLM": "chat", "RETRIEVER": "retrieval", "RERANKER": "rerank", "TOOL": "execute_tool"}
_ITEM = re.compile(
    r"(llm\.(?:input_messages|output_messages|prompts|choices)|retrieval\.documents|reranker\.output_documents)"
    r"\.([0-9]{1,6})\.(?:message|prompt|completion|document)\.(.+)"
)
_PART = re.compile(r"contents\.([0-9]{1,6})\.message_content\.(.+)")
_WHOLE_BODIES = ("input.value", "input.mime_type", "output.value", "output.mime_type", "llm.prompts")
_HIDDEN = "__REDACTED__"


def as_gen_ai(attributes: dict[str, Any]) -> dict[str, Any]:
    """The attributes under their gen_ai names. Those already so named are kept, as are other kinds of span."""
    if (operation := _OPERATIONS.get(str(attributes.get(_KIND)).upper())) is None:
        return attributes
    attributes = {name: value for name, value in attributes.items() if value != _HIDDEN}
    listed: dict[str, dict[int, dict[str, Any]]] = {}
    others = {}
    for name, value in attributes.items():
        if match := _ITEM.match(name):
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
    """A message has its `content` whole or in numbered parts, and a prompt or a completion has a `text`."""
    parts: dict[int, dict[str, Any]] = {}
    for name, value in item.items():
        if match := _PART.match(name):
            parts.setdefault(int(match[1]), {})[match[2]] = value
    return {"content": [parts[index] for index in sorted(parts)] or item.get("text")} | item


def _plain(attributes: dict[str, Any], side: str) -> list[dict[str, Any]]:
    """The span's input or output as a message, if it is plain text. JSON is a whole request or response."""
    value = attributes.get(f"{side}.value")
    return [{"content": value}] if value and attributes.get(f"{side}.mime_type", "text/plain") == "text/plain" else []
