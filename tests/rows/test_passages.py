import pickle

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import textgauge as tg
from textgauge.core.rows import Row
from textgauge.rows import from_sequences, read_aligned
from textgauge.rows.origin import Origin
from textgauge.rows.passage_ids import passage_ids
from textgauge.rows.stream_records import EntryReader

PASSAGES = ("Returns are free.\n\nFor 30 days.", "", "Shipping is €4.")
RECORD = {"response": "Free [1].", "retrieved_contexts": list(PASSAGES)}


@given(st.lists(st.none() | st.text("a \né", max_size=4)))
def test_a_list_keeps_its_passages_and_the_fingerprint_of_its_joined_text(passages):
    joined = "\n\n".join(passage for passage in passages if passage is not None)
    data = from_sequences(["a"], sources=[passages])
    (row,) = pickle.loads(pickle.dumps(list(data)))
    assert (row.passages, row.source) == (tuple(passage or "" for passage in passages), joined)
    assert data.fingerprint == from_sequences(["a"], sources=[joined]).fingerprint


def test_one_text_is_one_passage():
    rows = from_sequences(["a"] * 3, sources=["s\n\nt", "", None])
    assert [row.passages for row in rows] == [("s\n\nt",), (), ()]


def test_every_reader_keeps_the_list(read, write):
    objects = RECORD | {"retrieved_contexts": [{"page_content": text} for text in PASSAGES]}
    inputs = [
        read([RECORD]),
        read([objects]),
        read([RECORD | {"response": "<think>Hm.</think>Half a character: \ud83d"}]),
        read(pd.DataFrame([RECORD]).to_csv(index=False), "data.csv"),
        read(pd.DataFrame([RECORD]).to_parquet(), "data.parquet"),
        read_aligned([write("Free [1].\n", "c.txt")], source=write([RECORD], "s.jsonl")),
        [EntryReader(Origin("a stream")).of_record(RECORD).row],
    ]
    assert [row.passages for rows in inputs for row in rows] == [PASSAGES] * len(inputs)


@pytest.mark.parametrize(
    ("cell", "ids"),
    [
        ([7, "faq-2", None, 3.0], ("7", "faq-2", "", "3")),
        ('[7, "a,b"]', ("7", "a,b")),
        ("['a' 'b']", ("a", "b")),
        ("['a', 'b']", ("a", "b")),
        ("[ 7 12]", ("7", "12")),
        ("faq 1, faq 2; faq 3", ("faq 1", "faq 2", "faq 3")),
        (7, ("7",)),
        ([], ()),
        ("[]", ()),
        (" ", None),
        (None, None),
        ([{"a": 1}], None),
    ],
)
def test_ids_are_read_as_tools_and_people_write_them(cell, ids):
    assert passage_ids(Row(id="1", candidate="", columns={"Retrieved Context IDs": cell})) == (ids, None)
    assert passage_ids(Row(id="1", candidate="", columns={"reference_context_ids": cell})) == (None, ids)


def test_a_run_keeps_the_list_and_the_ids(tmp_path):
    ids = {"retrieved_context_ids": [[4, 9, 2], None, None], "reference_context_ids": [[2], None, None]}
    sources = [PASSAGES, "s\n\nt", []]
    tg.score(["a"] * 3, ["a"] * 3, "exact", sources=sources, columns=ids, out=tmp_path / "run", cache=tmp_path / "c")
    rows = list(tg.load_run(tmp_path / "run").rows)
    assert [row.passages for row in rows] == [PASSAGES, ("s\n\nt",), ()]
    assert passage_ids(rows[0]) == (("4", "9", "2"), ("2",))
