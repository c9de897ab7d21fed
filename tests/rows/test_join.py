import tracemalloc

import pytest
from rows.logs_support import completion, expired, request

from textgauge.core.errors import InputError
from textgauge.rows import join


def test_a_batch_gets_its_prompts_and_references(read, write):
    requests = [request("a", messages=[{"role": "user", "content": "When?"}]), request("b", input="Where?")]
    table = "Answers\nCustom ID;Answer;Topic\nb;Here;place\n a ;\"['9', 'nine']\";time\n"
    data = read([expired("b"), completion("a")], join=[write(requests, "requests"), write(table, "table.csv")])
    assert [(row.id, row.question, row.candidate, row.references, row.columns["Topic"]) for row in data] == [
        ("b", "Where?", "", ("Here",), "place"),
        ("a", "When?", "Nine.", ("9", "nine"), "time"),
    ]


def test_ids_that_only_one_file_has_are_counted(read, write):
    other = write("id,ref\n1,a\n3,c\n4,d\n", "other")
    data = read('{"id": 1.0, "mt": "x"}\n{"id": 2, "mt": "y"}\n{"id": 1, "mt": "z"}\n', join=other)
    assert [(row.id, row.references) for row in data] == [("1", ("a",)), ("2", ()), ("1", ("a",))]
    assert "other, line 3 and 1 more: an id has no row" in data.warnings[0]
    assert "data, line 2: a row's id is not in" in data.warnings[1]


def test_the_first_file_keeps_its_fields_unless_told_otherwise(read, write):
    other = write("key,gold,topic\n1,theirs,t2\n", "other")
    rows = [{"id": 1, "mt": "x", "ref": "ours", "topic": "t1"}]
    with pytest.raises(InputError, match="no column of ids"):
        read(rows, join=other)
    rows[0]["key"] = rows[0].pop("id")
    (row,) = read(rows, join=other, columns={"id": "key"})
    assert (row.references, row.columns) == (
        ("ours",),
        {"topic": "t1", "original.gold": "theirs", "original.topic": "t2"},
    )
    (row,) = read(rows, join=other, columns={"id": "key", "references": "gold"})
    assert row.references == ("theirs",)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("id,ref\na,1\na,2\n", "line 3: the id 'a' occurs again"),
        ("id,ref\na,1\nb,1\nc,1\nb,2\na,2\nc,2\n", "line 5: the id 'b' occurs again"),
        ("id,ref\n", "among"),
        ("id,ref\n,1\n", "no 'id'"),
        ("id,ref\nz,1\n", "among"),
    ],
)
def test_a_file_that_cannot_be_joined_says_why(read, write, table, words):
    with pytest.raises(InputError, match=words):
        read([completion("a")], join=write(table, "other"))


def test_the_second_files_ids_are_not_held_in_memory(read, write):
    ids = [f"{number:x>5000}" for number in range(6000)]
    other = write("id,ref\n" + "".join(f"{key},{key[-4:]}\n" for key in ids), "30 MB of ids")
    tracemalloc.start()
    try:
        data = read([{"id": ids[5999], "mt": "a"}, {"id": ids[1000], "mt": "b"}], join=other)
        assert tracemalloc.get_traced_memory()[1] < 15_000_000
    finally:
        tracemalloc.stop()
    assert [row.references for row in data] == [("5999",), ("1000",)]


def test_ids_with_the_same_hash_are_told_apart(read, write, monkeypatch):
    monkeypatch.setattr(join, "hash", lambda _: 7, raising=False)
    rows = [{"id": key, "mt": "x"} for key in "cza"]
    data = read(rows, join=write("id,ref\na,1\nb,2\nc,3\n", "other"))
    assert [row.references for row in data] == [("3",), (), ("1",)]
