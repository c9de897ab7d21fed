"""The files of OpenAI's Batch API: outputs, errors and requests."""

from collections.abc import Iterator
from typing import Any

from textgauge.rows.chat import ASSISTANT, Turn, text_of, turn_of
from textgauge.rows.logs.record import Logged, Notes, error_text, flat_record, question_of, status_of, utc
from textgauge.rows.values import at, items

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
    turn, ending = _of_response(body) if at(body, "choices") is None else _of_completion(body, notes)
    own = {
        "id": line["custom_id"],
        **notes.answer(turn, ending, error=error),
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


def _of_completion(body: dict[str, Any], notes: Notes) -> tuple[Turn, Any]:
    choice = notes.first(items(body["choices"]))
    return turn_of(at(choice, "message") or {"content": at(choice, "text")}), at(choice, "finish_reason")


def _of_response(body: Any) -> tuple[Turn, Any]:
    output = items(at(body, "output"))
    messages = [item for item in output if at(item, "type") == "message" and at(item, "phase") != "commentary"]
    parts = [part for message in messages for part in items(at(message, "content"))]
    # A citation can split a sentence into parts, so nothing goes between them.
    text, refusal = ("".join(text_of(at(part, key)) for part in parts) for key in ("text", "refusal"))
    thoughts = [at(item, "content") or at(item, "summary") for item in output if at(item, "type") == "reasoning"]
    reasoning = text_of([at(part, "text") for thought in thoughts for part in items(thought)])
    # The service's own tools, such as web search, are called before the message. The caller's are left to it, after.
    calls_tool = bool(output) and str(at(output[-1], "type")).endswith(("function_call", "tool_call", "computer_call"))
    ending = at(body, "incomplete_details", "reason")
    if not status_of(ending) and (ending or any(at(item, "status") == "incomplete" for item in (body, *messages))):
        ending = "incomplete"
    return Turn(ASSISTANT, text, reasoning, refusal, calls_tool), ending
