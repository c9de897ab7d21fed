import json
import zipfile

import pytest
from rows.logs_support import (
    archive,
    chat,
    completion,
    expired,
    export,
    harness,
    header,
    output,
    printed,
    said,
    sample,
)

from textgauge.core.errors import InputError
from textgauge.rows import read_file


def outcomes(data):
    return [(row.id, row.candidate, row.columns["status"]) for row in data]


def test_every_request_of_a_batch_is_a_row_that_says_how_it_ended(read):
    data = read(
        [
            completion("a") | {"reference": "9"},
            expired("b"),
            output("c", {"error": {"message": "No such model."}}, 404),
            output("d", None, 500),
            completion("e", None, refusal="No."),
            completion("f", "It op", "length"),
            completion("g", None, "tool_calls", tool_calls=[{}]),
            output("h", {"choices": [{"text": "One."}, {"text": "Two."}]}, "200"),
        ]
    )
    assert outcomes(data) == [
        ("a", "Nine.", "ok"),
        *((key, "", "failed") for key in "bcd"),
        ("e", "No.", "refused"),
        ("f", "It op", "truncated"),
        ("g", "", "empty"),
        ("h", "One.", "ok"),
    ]
    rows = list(data)
    assert [row.columns["error"] for row in rows[:4]] == [None, "Too late.", "No such model.", "HTTP status 500"]
    assert (rows[0].references, rows[0].columns["model"]) == (("9",), "m")
    assert rows[0].columns["timestamp"] == "2026-03-02T09:00:00Z"
    assert "line 2 and 2 more: a request failed" in data.warnings[0]
    assert len(data.warnings) == 5


def test_a_response_is_read_as_the_openai_package_reads_it(read):
    from openai.types.responses import Response

    def response(*parts, **more):
        message = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": list(parts)}
        items = [{"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "Hm."}]}, message]
        return {"object": "response", "created_at": 1772442000, "model": "m", "output": items, **more}

    texts = [{"type": "output_text", "text": text, "annotations": []} for text in ("At ni", "ne.")]
    bodies = [
        response(*texts),
        response({"type": "refusal", "refusal": "No."}),
        response(texts[0], status="incomplete", incomplete_details={"reason": "max_output_tokens"}),
        response(*texts, status="failed", error={"code": "server_error", "message": "Broke."}),
    ]
    assert outcomes(read([output(key, body) for key, body in zip("abcd", bodies, strict=True)])) == [
        ("a", Response.construct(**bodies[0]).output_text, "ok"),
        ("b", "No.", "refused"),
        ("c", "At ni", "truncated"),
        ("d", "", "failed"),
    ]


def test_a_time_may_be_in_milliseconds(read):
    line = completion("a")
    line["response"]["body"]["created"] *= 1000
    assert next(iter(read([line]))).columns["timestamp"] == "2026-03-02T09:00:00Z"


def test_a_table_with_a_custom_id_is_not_taken_for_a_batch(pairs):
    assert pairs([{"custom_id": 1, "response": "a", "error": None}, {"custom_id": 2, "response": None}]) == [
        ("a",),
        ("",),
    ]


@pytest.mark.parametrize(
    "attributes",
    [
        chat(),
        chat(wrap=list),
        {
            "gen_ai.response.model": "m",
            "gen_ai.prompt.0.role": "user",
            "gen_ai.prompt.0.content": "When?",
            "gen_ai.completion.0.content": "Nine.",
        },
    ],
    ids=["text", "structured", "indexed"],
)
@pytest.mark.parametrize("form", [export, printed])
@pytest.mark.parametrize("indent", [None, 4])
def test_each_form_of_a_span_gives_the_same_row(read, attributes, form, indent):
    own = {"app.turn": 3, "app.page": "We open at nine.", "prompt": "v2", "status": "new"}
    values = [form(attributes | own), form({"http.request.method": "GET"}), {"resourceMetrics": []}]
    (row,) = read("\n".join(json.dumps(value, indent=indent) for value in values), columns={"source": "app.page"})
    assert (row.id, row.question, row.candidate, row.source) == (f"{1:016x}", "When?", "Nine.", own["app.page"])
    expected = {"timestamp": "2026-03-02T09:00:00.500000Z", "model": "m", "trace_id": "ab" * 16, "status": "ok"}
    expected |= {"service.name": "shop", "app.turn": 3, "original.prompt": "v2", "original.status": "new"}
    assert expected.items() <= row.columns.items()


def test_a_span_gives_its_instructions_and_documents_but_not_its_reasoning(read):
    answer = said("assistant", "Nine.")
    answer["parts"].insert(0, {"type": "reasoning", "content": "Hm."})
    attributes = chat() | {
        "gen_ai.output.messages": [answer],
        "gen_ai.system_instructions": '[{"type": "text", "content": "Be brief."}]',
        "gen_ai.retrieval.documents": [{"id": "1", "content": "A."}, {"id": "2"}, {"id": "3", "content": "B."}],
    }
    (row,) = read([export(attributes)])
    assert (row.question, row.candidate, row.source) == ("system: Be brief.\n\nuser: When?", "Nine.", "A.\n\nB.")


def test_indexed_turns_are_in_the_order_of_their_numbers(read):
    attributes = {f"gen_ai.prompt.{turn}.content": str(turn) for turn in (10, 2)} | {"gen_ai.completion.0.content": "a"}
    assert next(iter(read([printed(attributes)]))).question == "user: 2\n\nuser: 10"


def test_spans_that_give_no_row_are_counted(read):
    bare = {"gen_ai.operation.name": "chat"}
    tool = chat() | {"gen_ai.output.messages": [{"role": "assistant", "parts": [{"type": "tool_call", "name": "f"}]}]}
    cut = chat() | {"gen_ai.output.messages": '[{"role": "assi'}
    asked = bare | {"gen_ai.input.messages": [said("user", "When?")]}
    data = read(
        [export(chat(), bare, tool, cut, {"gen_ai.operation.name": "embeddings"}), export(asked, bare, failed=True)]
    )
    assert [(row.candidate, row.columns["error"]) for row in data] == [("Nine.", None), ("", "Timed out.")]
    said_once = "\n".join(data.warnings)
    for words in ("line 1 and 1 more: a GenAI span has no", "calls a tool", "is not JSON", "line 2: a failed GenAI"):
        assert words in said_once
    assert len(data.missing) == 2


def test_harness_samples(read):
    turns = json.dumps([{"role": "user", "content": "Hello?"}])
    chatted = harness(doc_id=1, target="['4', 'four']", arguments={"gen_args_0": {"arg_0": [turns], "arg_1": {}}})
    lines = [harness(), chatted, harness(filter="strict", filtered_resps=["[invalid]"])]
    data = read(lines)
    assert [(row.id, row.question, row.candidate, row.references) for row in data] == [
        ("0", "Q: 2+2?", "4", ("4",)),
        ("1", "Hello?", "4", ("4", "four")),
        ("0/strict", "Q: 2+2?", "[invalid]", ("4",)),
    ]
    assert any("--by filter" in warning for warning in data.warnings)
    row = next(iter(read(lines, columns={"candidate": "resps.0.0"})))
    assert (row.candidate, row.columns["exact_match"], row.columns["doc"]) == ("It is 4.", 1, {"level": "easy"})


def test_the_forms_of_an_inspect_log_give_the_same_rows(read, tmp_path):
    samples = [sample(2), sample(10, error={"message": "Broke."}, target=""), sample(2, 2, target=["a", "b"])]
    members = [("header.json", header(2))]
    members += [(f"samples/{one['id']}_epoch_{one['epoch']}.json", one) for one in reversed(samples)]
    with zipfile.ZipFile(tmp_path / "old.eval", "w", zipfile.ZIP_DEFLATED) as older:
        for name, value in members:
            older.writestr(name, json.dumps(value))
    superseded = ("samples/2_epoch_1.json", sample(2, error={"message": "Tried again."}))
    rows = list(read(json.dumps(header(2) | {"samples": samples}, indent=2)))
    assert rows == list(read(archive([superseded, *members]))) == list(read_file(tmp_path / "old.eval"))
    assert [(row.id, row.question, row.candidate, row.references) for row in rows] == [
        ("2/1", "When?", "At nine.", ("Nine",)),
        ("10/1", "When?", "", ()),
        ("2/2", "When?", "At nine.", ("a", "b")),
    ]
    assert (rows[0].columns["scores"], rows[0].columns["timestamp"]) == ({"includes": 1}, "2026-03-02T09:00:00Z")


def test_an_unfinished_inspect_log_is_read_with_a_warning(read):
    data = read(archive([("_journal/start.json", {"eval": {"task": "t"}}), ("samples/a_epoch_1.json", sample("a"))]))
    assert outcomes(data) == [("a", "At nine.", "ok")]
    assert "did not finish" in data.missing[0]


_ONE_SAMPLE = [("header.json", header()), ("samples/1_epoch_1.json", sample(1))]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ([output("a", {"object": "list", "data": []})], "holds no generated text"),
        ([export({"gen_ai.operation.name": "chat"})], "(?s)no rows.*a GenAI span has no content"),
        ([harness(arguments={"gen_args_0": {"arg_0": "Q", "arg_1": " yes"}})], "log-likelihoods"),
        ([header()], "has no samples"),
        (archive(_ONE_SAMPLE, size=20), "1_epoch_1.json: the archive is cut short or damaged"),
        (archive(_ONE_SAMPLE, size=10**9), "limit of 500 MB"),
        (archive(_ONE_SAMPLE)[:-30], "cut short"),
    ],
    ids=range(7),
)
def test_a_log_that_cannot_be_scored_says_why(read, content, words):
    with pytest.raises(InputError, match=words):
        read(content)
