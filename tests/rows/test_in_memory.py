import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from textgauge.core.errors import InputError
from textgauge.core.rows import Row
from textgauge.rows import is_table, read_data, spool

RECORDS = [
    {"id": 7, "Prediction": "Paris", "gold": ["Paris", "paris"], "meta": {"tags": ["a"]}, "stars": 4.5},
    {"id": 9, "Prediction": None, "gold": ["Rome"], "meta": {"tags": []}, "stars": None},
]


def hugging_face(records):
    return pytest.importorskip("datasets").Dataset.from_list(records)


@pytest.mark.parametrize(
    "make",
    [
        list,
        pd.DataFrame,
        lambda records: pd.DataFrame(records).set_index("id"),
        lambda records: pd.DataFrame(records, index=[5, 5]).convert_dtypes(),
        lambda records: pa.Table.from_pylist(records).to_pandas(),
        pa.Table.from_pylist,
        hugging_face,
        lambda records: hugging_face(records).to_iterable_dataset(),
    ],
    ids=range(8),
)
def test_a_table_in_memory_gives_the_rows_of_its_file(make, read):
    expected = read(RECORDS)
    assert next(iter(expected)).references == ("Paris", "paris")
    assert is_table(make(RECORDS))
    data = read_data(make(RECORDS))
    assert list(data) == list(expected)
    assert data.fingerprint == expected.fingerprint


@pytest.mark.parametrize("value", ["text", ["a"], [], pd.Series({"columns": "a"}), np.array(["a"]), pa.array(["a"])])
def test_texts_are_no_table(value):
    assert not is_table(value)


def test_columns_can_be_named_and_tables_joined():
    answers = {"id": np.array([1, 2]), "reply": [{"text": "a"}, {"text": "b"}], "n": np.array([3, 4])}
    gold = pd.DataFrame({"id": [2, 1], "reference": ["y", "x"]})
    assert list(read_data(answers, columns={"candidate": "reply.text"}, join=gold)) == [
        Row(id="1", candidate="a", references=("x",), columns={"reply": {"text": "a"}, "n": 3}),
        Row(id="2", candidate="b", references=("y",), columns={"reply": {"text": "b"}, "n": 4}),
    ]


def nested(levels):
    return [nested(levels - 1)] if levels else "a"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"text": ["a"]}), r"""the data: no column holds the candidate.*'text'"""),
        (pd.DataFrame([["a", "b"]], columns=["mt", "mt"]), "more than one column 'mt'"),
        (pd.DataFrame({"mt": ["a"] * 300 + [["b"]]}), "row 301: cannot use 'mt' as the candidate"),
        (pd.DataFrame({"mt": []}), "no rows"),
        ({"mt": ["a", "b"], "ref": ["a"]}, "'mt' has 2, 'ref' has 1"),
        ([{"mt": "a"}, "b"], "row 2: a row must be a dict"),
        ([{"mt": "a", "x": nested(64)}], "row 1: values are nested deeper"),
        (7, "is not a table"),
    ],
    ids=range(8),
)
def test_a_bad_table_is_refused_with_its_cause(data, message):
    with pytest.raises(InputError, match=message):
        read_data(data)


def test_a_dataset_of_splits_is_refused():
    splits = pytest.importorskip("datasets").DatasetDict(test=hugging_face(RECORDS))
    with pytest.raises(InputError, match=r"data\['test'\]"):
        read_data(splits)


@pytest.mark.parametrize("saved", [list, json.dumps], ids=["lines", "document"])
def test_json_is_spooled_once(read, monkeypatch, saved):
    made = []
    monkeypatch.setattr(spool, "SpooledTemporaryFile", lambda size: made.append(size) or io.BytesIO())
    assert len(read(saved([{"response": "a", "retrieved_contexts": ["s"]}] * 3000))) == 3000
    assert len(made) == 1


@pytest.mark.parametrize("early", [{"answer": "gold"}, {"note": "failed"}])
def test_a_key_that_first_comes_late_counts_for_every_row(read, early):
    rows = list(read([early] * 3000 + [{"output": "a", "answer": "b"}]))
    assert (rows[0].candidate, rows[-1].candidate, rows[-1].references) == ("", "a", ("b",))


def test_several_candidates_a_record_are_samples_of_its_id(write):
    records = [{"candidates": ["4", "5"], "gold": "4"}, {"candidates": [], "gold": "7"}]
    renamed = [{"tries": record["candidates"], "gold": record["gold"]} for record in records]
    repeated = [{"id": 1, "output": "4", "gold": "4"}, {"id": 1, "output": "5", "gold": "4"}, {"id": 2, "gold": "7"}]
    table = write("candidate_1,candidate_2,gold\n4,5,4\n,,7\n", "data.csv")
    for given, columns in (records, {}), (renamed, {"candidates": "tries"}), (repeated, {}), (table, {}):
        data = read_data(given, columns=columns, samples=True)
        found = [(row.id, row.candidate, *row.references) for row in data]
        assert (found, data.warnings) == ([("1", "4", "4"), ("1", "5", "4"), ("2", "", "7")], ())
    assert len(read_data([write(records, "a.jsonl"), write(records, "b.jsonl")], samples=True)) == 6


def test_files_that_share_ids_keep_their_warnings(write):
    data = read_data([write([{"output": "half \ud83d"}], "a.jsonl"), write([{"output": "b"}], "b.jsonl")])
    assert [(row.id, row.candidate) for row in data] == [("a.jsonl:1", "half \ufffd"), ("b.jsonl:1", "b")]
    repaired, renamed = data.warnings
    assert "lone surrogate" in repaired
    assert "FILE:ID" in renamed


def test_a_late_key_also_counts_among_several_files_and_in_a_join(write):
    late = write([{"id": n} for n in range(1, 3000)] + [{"id": 3000, "output": "a"}], "late.jsonl")
    several = read_data([write([{"id": 0, "output": "first"}], "early.jsonl"), late])
    assert ([row.id for row in several], several.warnings) == (list(map(str, range(3001))), ())
    last = list(read_data(late, join=write([{"id": 3000, "gold": "b"}], "gold.jsonl")))[-1]
    assert (last.candidate, last.references) == ("a", ("b",))
