"""What in a log or a chat is the answer, and what only looks like one."""

from pathlib import Path

import pytest
from rows.logs_support import completion, harness, header, output, sample

from textgauge.rows import read_file

DATA = Path(__file__).parents[1] / "data" / "inputs"
CALL = {"id": "1", "type": "function", "function": {"name": "search"}}


def outcomes(data):
    return [(row.candidate, row.columns["status"]) for row in data]


def test_each_providers_messages_give_their_answer():
    rows = list(read_file(DATA / "chat.jsonl"))
    assert [row.candidate for row in rows] == ["Paris", "I cannot help.", "Paris", "Paris", "Paris"]
    assert {row.question for row in rows} == {"Capital of France?"}
    kept = next(iter(read_file(DATA / "chat.jsonl", keep_reasoning=True)))
    assert kept.candidate == rows[0].as_given().candidate == "<think>\nMaybe Lyon. No.\n</think>\n\nParis"


@pytest.mark.parametrize(
    ("turn", "answer"),
    [
        ({"content": [{"type": "thinking", "thinking": "a </think> b"}, {"type": "text", "text": "Paris"}]}, "Paris"),
        ({"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": "Paris"}]}, "Paris"),
        ({"content": "Paris", "reasoning_content": "Hm.", "tool_calls": [], "refusal": None}, "Paris"),
        ({"content": [{"type": "refusal", "refusal": "No."}]}, "No."),
        ({"content": 42}, "42"),
        ({"content": "Let me look.", "tool_calls": [CALL]}, ""),
        ({"content": [{"type": "text", "text": "Let me look."}, {"type": "tool_use", "name": "f"}]}, ""),
    ],
)
def test_a_turns_answer_is_its_text_or_its_refusal(pairs, turn, answer):
    messages = [{"role": "user", "content": "Q"}, {"type": "reasoning", "summary": []}, {"role": "assistant"} | turn]
    assert pairs([{"messages": messages}]) == [(answer,)]


def test_spans_of_tool_calls_errors_and_agents():
    assert outcomes(read_file(DATA / "otel.jsonl")) == [("It is 20 C.", "ok"), ("", "failed"), ("It is 20 C.", "ok")]


def test_an_incomplete_response_is_truncated_whatever_the_reason():
    assert outcomes(read_file(DATA / "responses_batch.jsonl")) == [("The capital is", "truncated")] * 4


def test_words_before_a_tool_call_are_no_answer(read):
    message = {"type": "message", "content": [{"type": "output_text", "text": "Nine."}]}
    lines = [
        completion("a", "Let me look.", "tool_calls", tool_calls=[CALL]),
        output("b", {"output": [message, {"type": "function_call"}]}),
        output("c", {"output": [{"type": "web_search_call"}, message]}),
        completion("d", "It is", "error"),
    ]
    assert outcomes(read(lines)) == [("", "empty"), ("", "empty"), ("Nine.", "ok"), ("", "failed")]


def test_a_logs_reasoning_can_be_kept(pairs):
    lines = [completion("a", reasoning_content="Hm.")]
    assert (pairs(lines), pairs(lines, keep_reasoning=True)) == ([("Nine.",)], [("<think>\nHm.\n</think>\n\nNine.",)])


def test_an_inspect_sample_is_finished_unless_a_limit_or_a_tool_call_ends_it(read):
    assert outcomes(read_file(DATA / "inspect_limit.json")) == [("", "truncated")]
    choice = {"message": {"content": "", "tool_calls": [{"function": "submit"}]}, "stop_reason": "tool_calls"}
    samples = [sample(1, limit={"type": "time"}), sample(2, output={"completion": "Nine", "choices": [choice]})]
    assert outcomes(read([header() | {"samples": samples}])) == [("At nine.", "truncated"), ("Nine", "ok")]


def test_harness_rows_match_where_the_harness_says_so(pairs):
    rows = list(read_file(DATA / "harness_gsm8k.jsonl"))
    assert [(row.candidate,) == row.references for row in rows] == [row.columns["exact_match"] for row in rows]
    lines = [
        harness(filter="flexible-extract", filtered_resps=["$1,200."], target="So.\n#### 1,200"),
        harness(filtered_resps=["A poem."], target="0", doc={"instruction_id_list": []}),
        harness(filtered_resps=["0"], target="0"),
        harness(target=""),
    ]
    assert pairs(lines) == [("1200", "1200"), ("A poem.",), ("0", "0"), ("4",)]
