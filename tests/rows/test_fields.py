import csv
import io
import json

import pytest

from textgauge.core.errors import InputError
from textgauge.core.rows import Row
from textgauge.rows import column_value, find_column

CHAT = [{"role": "user", "content": "Capital of Peru?"}, {"role": "assistant", "content": "Lima"}]


def test_aliases_ignore_case_and_separators(read):
    data = read(
        [{"ID": 7, "Actual Output": "a", "ground-truth": "b", "userInput": "q", "contexts": ["x", "y"], "n": 1}]
    )
    assert list(data) == [
        Row(id="7", candidate="a", references=("b",), question="q", source="x\n\ny", columns={"n": 1})
    ]
    assert (data.fields, data.columns, data.warnings) == ({"references", "question", "source"}, ("n",), ())


@pytest.mark.parametrize("first", ["candidate", "prediction"])
def test_two_aliases_clash_until_one_is_chosen(read, first):
    rows = [{first: "a", "output": "b"}]
    with pytest.raises(InputError, match=f"'{first}', 'output'.*--column candidate="):
        read(rows)
    assert list(read(rows, columns={"candidate": "output"})) == [Row(id="1", candidate="b", columns={first: "a"})]


@pytest.mark.parametrize(
    ("rows", "expected", "role"),
    [
        ([{"answer": "a"}], [("a",)], "candidate"),
        ([{"answer": "a", "gold": "b"}], [("a", "b")], "candidate"),
        ([{"answer": "a", "output": "b"}], [("b", "a")], "references"),
        ([{"answer": "a"}, {"answer": "c", "output": "b"}], [("", "a"), ("b", "c")], "references"),
        ([{"answer": "a", "messages": CHAT}], [("Lima", "a")], "references"),
    ],
)
def test_answer_takes_the_role_that_is_left(read, pairs, rows, expected, role):
    assert pairs(rows) == expected
    (warning,) = read(rows).warnings
    assert f"taken as the {role}" in warning


def test_answer_travels_along_when_no_role_is_left(read):
    assert read([{"answer": "a", "output": "b", "gold": "c"}]).columns == ("answer",)


def test_numbered_references_are_in_order_without_filler(pairs):
    assert pairs("mt,reference_10,reference_2,reference\na,z,y,x\nb,,w,\n") == [("a", "x", "y", "z"), ("b", "w")]


def test_several_columns_can_be_chosen_as_references(pairs):
    assert pairs("mt,gold,target\na,b,c\n", columns={"reference": "gold,target"}) == [("a", "b", "c")]


@pytest.mark.parametrize(
    ("value", "expected"),
    [(None, ()), (float("nan"), ()), ([], ()), ([None], ()), ("", ("",)), (["", None, "x", " "], ("x",)), (0, ("0",))],
)
def test_missing_references_differ_from_empty_ones(pairs, value, expected):
    assert pairs([{"candidate": None, "references": value}]) == [("", *expected)]


@pytest.mark.parametrize("path", ["choices.0.text", "choices[0].text", "Choices.-1.text"])
def test_dotted_paths_reach_into_rows(pairs, path):
    rows = [{"choices": [{"text": "a"}]}, {"choices": []}]
    assert pairs(rows, columns={"candidate": path}) == [("a",), ("",)]
    assert pairs(rows[:1], columns={"candidate": path}) == [("a",)]


@pytest.mark.parametrize(
    ("rows", "columns", "message"),
    [
        ([{"text": "a", "label": "b"}], {}, "'text', 'label'.*--column candidate=NAME"),
        ([{"output": {"n": 1, "text": "a"}}], {}, "an object.*--column candidate=output.text"),
        ([{"output": "a"}, {"output": ["a"]}], {}, "line 2.*a list.*--column candidate=output.0"),
        ([{"output": "a"}], {"candidate": "text"}, "matches no column.*'output'"),
        ([{"output": "a"}], {"candidat": "output"}, "Did you mean 'candidate'"),
        ([{"a": {"b": "c"}}], {"candidate": "a.x"}, "no row has a value at 'a.x'"),
        ([{"messages": CHAT[:1]}], {}, "no row has an assistant turn"),
        ([{"messages": "hello"}], {}, "not a list of turns"),
    ],
)
def test_unusable_columns_are_refused_with_a_remedy(read, rows, columns, message):
    with pytest.raises(InputError, match=message):
        read(rows, columns=columns)


def test_the_last_assistant_turn_is_the_candidate(read):
    parts = [{"type": "text", "text": "Quito"}, {"type": "image_url"}]
    longer = [*CHAT, {"role": "user", "content": "Ecuador?"}, {"role": "assistant", "content": parts}]
    assert list(read([{"messages": CHAT}, {"messages": longer}, {"messages": CHAT[:1]}])) == [
        Row(id="1", candidate="Lima", question="Capital of Peru?"),
        Row(id="2", candidate="Quito", question="user: Capital of Peru?\n\nassistant: Lima\n\nuser: Ecuador?"),
        Row(id="3", candidate="", question="Capital of Peru?"),
    ]


def test_a_candidate_column_answers_the_chat(read):
    (row,) = read([{"messages": CHAT[:1], "response": "Cusco"}])
    assert (row.question, row.candidate) == ("Capital of Peru?", "Cusco")


@pytest.mark.parametrize("spell", [json.dumps, repr])
def test_a_chat_can_be_text_in_a_cell(pairs, spell):
    file = io.StringIO()
    csv.writer(file).writerows([["messages"], [spell(CHAT)]])
    assert pairs(file.getvalue()) == [("Lima",)]


def test_columns_are_found_exactly_and_then_loosely():
    assert find_column("lang_pair", ["Lang Pair", "lang_pair"]) == "lang_pair"
    assert find_column("lang-pair", ["Lang Pair"]) == "Lang Pair"
    assert find_column("lang", ["Lang Pair"]) is None
    columns = {"meta": {"tags": ["x"], "a.b": 0}, "a.b": 1}
    paths = ["a.b", "meta.a.b", "meta.tags.0", "meta.tags.1", "meta.tags.0.z", "other"]
    assert [column_value(columns, path) for path in paths] == [1, 0, "x", None, None, None]
