"""Inspect's logs: a header, and a sample for each question in each epoch."""

from collections.abc import Iterator
from typing import Any

from textgauge.rows.chat import Turn, text_of, turn_of
from textgauge.rows.logs.record import Logged, Notes, calls_tool, error_text, flat_record, question_of, utc
from textgauge.rows.values import at, items, members

_ATTACHED = "attachment://"
_GRADES = {"C": 1, "P": 0.5, "I": 0, "N": 0}


def is_log(value: dict[str, Any]) -> bool:
    return "eval" in value and "version" in value and at(value, "eval", "task") is not None


def log_records(log: dict[str, Any], notes: Notes) -> Iterator[Logged]:
    note_header(log, len(items(log.get("samples"))), notes)
    for sample in items(log.get("samples")):
        yield sample_record(members(sample), log, notes)


def note_header(header: Any, samples: int, notes: Notes) -> None:
    """Refuse a log that has no samples, and warn of one that did not finish."""
    if not samples:
        raise notes.origin.error("this Inspect log has no samples. Run the task again without --no-log-samples.")
    if (status := at(header, "status") or "started") != "success":
        notes.origin.lacks(f"the evaluation did not finish (its status is {status}), so samples may be missing.")


def sample_record(sample: dict[str, Any], header: Any, notes: Notes) -> Logged:
    attachments = members(sample.get("attachments"))
    prompt, output = (_resolved(sample.get(key), attachments) for key in ("input", "output"))
    turn, ending = _answer(output, notes)
    repeated = at(header, "eval", "config", "epochs") not in (None, 1)
    own = {
        "id": f"{sample.get('id')}/{sample.get('epoch')}" if repeated else sample.get("id"),
        "question": question_of(prompt),
        **notes.answer(
            turn,
            "incomplete" if sample.get("limit") else ending,
            error=error_text(sample.get("error") or at(output, "error")),
        ),
        "timestamp": utc(sample.get("completed_at") or at(header, "eval", "created")),
        "model": at(header, "eval", "model"),
        "task": at(header, "eval", "task"),
        "epoch": sample.get("epoch"),
        # Inspect writes the empty text where a sample has no target.
        "references": sample.get("target") or None,
        "scores": {name: _grade(at(score, "value")) for name, score in members(sample.get("scores")).items()},
        "metadata": members(sample.get("metadata")),
    }
    return flat_record(own, {name: sample[name] for name in ("choices", "limit") if sample.get(name)})


def _answer(output: Any, notes: Notes) -> tuple[Turn, Any]:
    """What the model last said, and why it stopped."""
    choice = notes.first(items(at(output, "choices")))
    message, ending = at(choice, "message"), at(choice, "stop_reason")
    turn = turn_of(message)
    text = text_of(at(output, "completion")) or turn.text
    # An agent hands in its answer by a tool, and Inspect then puts that answer in the completion.
    submitted = text != turn.text or any(at(call, "function") == "submit" for call in items(at(message, "tool_calls")))
    if submitted and calls_tool(turn, ending):
        return turn._replace(text=text, calls_tool=False), None
    return turn._replace(text=text, calls_tool=calls_tool(turn, ending)), ending


def _grade(value: Any) -> Any:
    return _GRADES.get(value, value) if isinstance(value, str) else value


def _resolved(value: Any, attachments: dict[str, Any]) -> Any:
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, str) and value.startswith(_ATTACHED):
        return attachments.get(value.removeprefix(_ATTACHED), value)
    return value
