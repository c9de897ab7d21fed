"""The files of OpenAI's Batch API: outputs, errors and requests."""

from collections.abc import Iterator
from typing import Any

from textgauge.inputs.logs.record import (
    Logged,
    Notes,
    at,
    error_text,
    flat_record,
    items,
    message_text,
    question_of,
    text_of,
    utc,
)

_OUTPUT_KEYS = {"id", "custom_id", "response", "error"}
_REQUEST_KEYS = {"custom_id", "method", "url", "body"}


def is_output(line: dict[str, Any]) -> bool:
    if "custom_id" not in line:
        return False
    response = line.get("response")
    if isinstance(response, dict):
        return "body" in response or "status_code" in response
    return response is None and bool(line.get("error")) and line.keys() <= _OUTPUT_KEYS


def is_request(line: dict[str, Any]) -> bool:
    return "custom_id" in line and "method" in line and "url" in line and isinstance(line.get("body"), dict)


def output_records(line: dict[str, Any], notes: Notes) -> Iterator[Logged]:
    body, code = at(line, "response", "body"), at(line, "response", "status_code")
    error = error_text(line.get("error") or at(body, "error"))
    if not error and code not in (None, 200, "200"):
        error = f"HTTP status {code}"
    if not error and at(body, "status") in ("failed", "cancelled", "queued", "in_progress"):
        error = f"the response is {body['status']}"
    if not error and at(body, "choices") is None and at(body, "output") is None:
        raise notes.origin.error(
            "this batch response holds no generated text. Give the output of a batch of /v1/chat/completions, "
            "/v1/completions or /v1/responses.",
            notes.place,
        )
    text, ending, refusal = _of_response(body) if at(body, "choices") is None else _of_completion(body, notes)
    own = {
        "id": line["custom_id"],
        **notes.answer(text, ending, error=error, refusal=refusal),
        "timestamp": utc(at(body, "created") or at(body, "created_at")),
        "model": at(body, "model"),
        "body": body,
    }
    yield flat_record(own, {name: value for name, value in line.items() if name not in _OUTPUT_KEYS})


def request_records(line: dict[str, Any], notes: Notes) -> Iterator[Logged]:
    body = line["body"]
    prompt = body.get("messages") or body.get("input") or body.get("prompt")
    own = {"id": line["custom_id"], "question": question_of(prompt, body.get("instructions")), "request": body}
    yield flat_record(own, {name: value for name, value in line.items() if name not in _REQUEST_KEYS})


def _of_completion(body: dict[str, Any], notes: Notes) -> tuple[str | None, Any, str | None]:
    choice = notes.first(items(body["choices"]))
    message = at(choice, "message")
    text = message_text(message) or text_of(at(choice, "text"))
    return text, at(choice, "finish_reason"), text_of(at(message, "refusal"))


def _of_response(body: Any) -> tuple[str | None, Any, str | None]:
    parts = [
        part
        for item in items(at(body, "output"))
        if at(item, "type") == "message" and at(item, "phase") != "commentary"
        for part in items(at(item, "content"))
    ]
    # A citation can split a sentence into parts, so nothing goes between them.
    text, refusal = ("".join(text_of(at(part, key)) or "" for part in parts) or None for key in ("text", "refusal"))
    return text, at(body, "incomplete_details", "reason"), refusal
