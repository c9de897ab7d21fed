import pyarrow.parquet as pq
import pytest

import textgauge as tg
from textgauge.core.reasoning import answer_of
from textgauge.rows import from_sequences, read_aligned, read_data
from textgauge.rows.candidate_pools import read_pools
from textgauge.rows.stream_records import EntryStream
from textgauge.storage.chunks import ANSWERS, StoredRows
from textgauge.storage.run import read_chunks, stored_manifest

THOUGHT = "<think>\nMaybe Lyon. No.\n</think>\n\nParis"


@pytest.mark.parametrize(
    "text",
    [
        THOUGHT,
        "\n<think></think>Paris",
        "Maybe Lyon. No.\n</think>\n\nParis",
        "It's not Lyon.</think>Paris",
        "Maybe Lyon. </think> Paris",
        "Some code:\n```\nx\n</think>\nParis",
        "<think>I end with `</think>`, then answer.</think>Paris",
        "<think>a</think>\n<think>b</think>\nParis",
        "<think>a</think>Perhaps Lyon.\n</think>\nParis",
        "Paris\n<think>Or is it",
        "<THINKING>Lyon?</THINKING> Paris",
        "<reasoning>Lyon?</reasoning>\n<answer>\nParis\n</answer>",
        "[THINK]Lyon?[/THINK]Paris",
        "◁think▷Lyon?◁/think▷Paris",
        "<|channel>thought\nLyon?<channel|>Paris",
        "<|START_THINKING|>Lyon?<|END_THINKING|><|START_RESPONSE|>Paris<|END_RESPONSE|>",
        "<|channel|>analysis<|message|>Lyon?<|end|><|start|>assistant<|channel|>final<|message|>Paris<|return|>",
        "analysisLyon? No.assistantfinalParis",
    ],
)
def test_the_answer_is_what_stands_outside_the_reasoning(text):
    assert answer_of(text) == "Paris"


@pytest.mark.parametrize("text", ["<think>It is Paris", "<think>It is Paris</think>\n", "It is Paris\n</think>"])
def test_reasoning_alone_is_no_answer(text):
    assert answer_of(text) == ""


@pytest.mark.parametrize(
    "text",
    [
        " a < b, and I think [1] so ",
        "The model writes `<think>` first and `</think>` last.",
        "It puts its reasoning between <think> and </think> tags.",
        "It emits <think>...</think> before it answers.",
        "End the block with </think>.",
        "Use text.split('</think>')[-1] or re.sub(r\".*</think>\", '', text).",
        "An example:\n```\n<think>\nhm\n</think>\n```",
        '{"raw": "<think>a</think>b"}',
        "<review>\n<reasoning>Clear.</reasoning>\n<score>4</score>\n</review>",
        "<answer>4</answer>",
        "<thought id=1>Be kind.</thought> That is the quote.",
    ],
)
def test_a_text_that_only_mentions_a_marker_is_left_alone(text):
    assert answer_of(text) == text
    assert answer_of(f"<think>hm</think>{text}") in (text.strip(), "4")


@pytest.mark.parametrize("keep", [False, True])
def test_every_reader_sets_reasoning_aside_unless_asked_to_keep_it(write, keep):
    text = THOUGHT.replace("\n", " ")
    data = write([{"output": text}], "a.jsonl")
    rows = [
        *read_data([data], keep_reasoning=keep),
        *read_data([data, write([{"output": text}], "b.jsonl")], keep_reasoning=keep),
        *read_aligned([write(text, "a.txt")], keep_reasoning=keep),
        *from_sequences([text], keep_reasoning=keep),
        *(entry.row for entry in EntryStream(data, {}, None, None, keep_reasoning=keep).again()),
    ]
    assert [(row.candidate, row.as_given().candidate) for row in rows] == [(text if keep else "Paris", text)] * 6
    (pool,) = read_pools(write([{"candidates": [text, "Lyon"]}], "c.jsonl"), keep_reasoning=keep)
    assert (pool.candidates, pool.originals) == ([text if keep else "Paris", "Lyon"], [text, "Lyon"])


@pytest.mark.filterwarnings("ignore::textgauge.TextgaugeWarning")
def test_a_run_scores_the_answers_and_stores_the_texts_as_they_came(tmp_path):
    candidates, references = [THOUGHT, "<think>Paris", "Paris", "Paris"], ["Paris", "Paris", THOUGHT, "Paris"]
    assert tg.score(candidates, references, "exact", out=tmp_path)["exact"].tolist() == [1, 0, 1, 1]
    (file,) = tmp_path.glob("rows/*.parquet")
    table = pq.read_table(file)
    assert (table["candidate"].to_pylist(), table["references"].to_pylist()[2]) == (candidates, [THOUGHT])
    stored, read = StoredRows(tmp_path, stored_manifest(tmp_path)), list(from_sequences(candidates, references))
    assert list(stored) == list(next(read_chunks(tmp_path, stored.manifest)).rows) == read
    assert [text for (text,) in stored.fields(["candidate"])] == ["Paris", "", "Paris", "Paris"]
    assert not stored.scored_with_reasoning

    pq.write_table(table.drop_columns([ANSWERS]), file)
    older = StoredRows(tmp_path, stored.manifest)
    assert ([row.candidate for row in older], older.scored_with_reasoning) == (candidates, True)
