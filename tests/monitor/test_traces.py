"""An answer's source comes from the other spans of its trace."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from textgauge.rows.origin import Origin
from textgauge.rows.stream_records import EntryReader

DATA = Path(__file__).parents[1] / "data" / "inputs"
KIND = "openinference.span.kind"


def span(trace, second, attributes):
    times = dict.fromkeys(("start_time", "end_time"), f"2026-03-02T09:00:{second:02}Z")
    return {
        "context": {"trace_id": f"0x{trace:032x}", "span_id": f"0x{second:016x}"},
        **times,
        "attributes": attributes,
    }


def retrieval(text):
    return {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": json.dumps([{"content": text}])}


def answer(text):
    return {
        KIND: "LLM",
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": text,
    }


def rows_of(*records):
    reader = EntryReader(Origin("spans"))
    return [entry.row for record in records for entry in reader.of_value(record)]


def lines(name):
    return map(json.loads, (DATA / name).read_text(encoding="utf-8").splitlines())


def test_documents_and_tool_results_are_the_source():
    assert {row.source for row in rows_of(*lines("otel.jsonl"))} == {"It is 20 C in Paris.\n\n20 C"}


def test_traces_are_kept_apart_and_a_later_retrieval_is_no_source():
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.result": '{"city":"Z\\u00fcrich"}'}
    spans = [span(1, 1, retrieval("one")), span(2, 2, tool), span(1, 9, retrieval("late")), span(0, 1, retrieval("x"))]
    rows = rows_of(*spans, *(span(trace, 5, answer("a")) for trace in (1, 2, 3, 0)))
    assert [row.source for row in rows] == ["one", '{"city": "Zürich"}', None, None]


def test_an_export_may_list_the_answer_before_its_retrieval():
    def scope(second, attributes):
        pairs = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
        return {"spans": [{"traceId": "ab", "spanId": "1", "endTimeUnixNano": second * 10**9, "attributes": pairs}]}

    (row,) = rows_of({"resourceSpans": [{"scopeSpans": [scope(9, answer("a")), scope(8, retrieval("found"))]}]})
    assert row.source == "found"


def test_openinference():
    rows = rows_of(*lines("openinference.jsonl"))
    assert [(row.question, row.candidate, row.columns["model"]) for row in rows] == [("Hi", "Hello", "m")] * 2
    said = "llm.output_messages.0.message"
    parts = {f"{said}.contents.{n}.message_content.text": text for n, text in ((10, "b"), (2, "a"))}
    steps = [
        {KIND: "RETRIEVER", "retrieval.documents.0.document.content": "found", "retrieval.documents.0.document.id": 1},
        answer("Let me look.") | {f"{said}.tool_calls.0.tool_call.function.name": "weather"},
        {KIND: "TOOL", "output.value": "20 C"},
        {KIND: "LLM", f"{said}.role": "assistant", "llm.finish_reason": "length", **parts},
        {KIND: "LLM", "input.value": "__REDACTED__", "output.value": "__REDACTED__"},
        {KIND: "CHAIN", "output.value": "a b"},
    ]
    (row,) = rows_of(*(span(1, second, attributes) for second, attributes in enumerate(steps)))
    assert (row.candidate, row.source, row.columns["status"]) == ("a\nb", "found\n\n20 C", "truncated")


@pytest.mark.parametrize("flags", [[], ["--keep", "1"]])
def test_a_monitor_joins_a_trace_across_a_restart(command, flags):
    Path("good.jsonl").write_text('{"candidate": "a", "source": "a"}\n' * 3)
    words = "monitor app.jsonl --baseline good.jsonl --store store -m rouge:against=source".split()
    calls = [
        [span(1, 1, retrieval("one")), span(1, 2, answer("one")), span(2, 3, retrieval("two"))],
        [span(2, 4, retrieval("more"))],
        [span(2, 5, answer("two"))],
    ]
    for spans in calls:
        with Path("app.jsonl").open("a") as file:
            file.writelines(json.dumps(one) + "\n" for one in spans)
        done = command(*words, *flags)
        assert done.status == 0, done.err
    assert pq.read_table("store/rows")["source"].to_pylist() == ["one", "two\n\nmore"]
