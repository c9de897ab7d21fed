"""`tg.score` on whole tables and data files, with the command's options."""

import inspect
import json
import pickle
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import textgauge as tg

RECORDS = [
    {"id": "a", "response": "Paris", "reference": "Paris", "topic": "cities", "notes": "mine"},
    {"id": "b", "response": "Lyon", "reference": "Rome", "topic": "cities", "notes": "too"},
    {"id": "c", "response": "4", "reference": "4", "topic": "sums", "notes": ""},
]


def written(path, records=RECORDS):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


@pytest.mark.parametrize("kind", ["list", "pandas", "arrow", "file", "files"])
def test_every_kind_of_data_gives_the_same_scores_beside_its_columns(kind, tmp_path):
    data = {
        "list": RECORDS,
        "pandas": pd.DataFrame(RECORDS),
        "arrow": pa.Table.from_pylist(RECORDS),
        "file": written(tmp_path / "rows.jsonl"),
        "files": [written(tmp_path / "1.jsonl", RECORDS[:1]), written(tmp_path / "2.jsonl", RECORDS[1:])],
    }[kind]
    frame = tg.score(data, metrics="exact").to_pandas()
    assert frame[["id", "topic", "exact"]].values.tolist() == [["a", "cities", 1], ["b", "cities", 0], ["c", "sums", 1]]
    assert (frame["original.notes"][0], frame["notes"][0]) == ("mine", [])


def test_a_frame_keeps_its_index_and_types_and_is_not_changed():
    frame = pd.DataFrame(RECORDS, index=[9, 3, 3]).drop(columns="notes").astype({"topic": "category"})
    before = frame.copy()
    result = tg.score(frame, metrics="exact")
    pd.testing.assert_frame_equal(frame, before)
    frame.index = [0, 1, 2]
    pd.testing.assert_frame_equal(result.to_pandas(), before.assign(exact=[1.0, 0.0, 1.0], notes=[[], [], []]))


def test_gates_a_join_and_the_reports_are_the_commands(command):
    answers = written(Path("answers.jsonl"), [{"id": n, "reply": "yes" if n % 4 else "no"} for n in range(80)])
    gold = [{"id": n, "reference": "yes"} for n in reversed(range(80))]
    result = tg.score(answers, join=[gold], fields={"candidate": "reply"}, min={"exact": 0.9}, junit="ours.xml")
    words = ["--join", written(Path("gold.jsonl"), gold), "--column", "candidate=reply", "--min", "exact=0.9"]
    status, out, _ = command("score", answers, *words, "--junit", "its.xml", "--format", "json")
    assert (status, result.summary["verdict"], result.summary["scores"]["exact"]["value"]) == (1, "fail", 0.75)
    assert json.loads(out) == result.summary
    assert Path("ours.xml").read_text() == Path("its.xml").read_text()


def test_files_of_lines_are_told_from_data_files(tmp_path):
    for name in ("a.txt", "a.hyp"):
        (tmp_path / name).write_text('{"a": 1}\nnot JSON\n')
    assert list(tg.score(tmp_path / "a.txt", metrics="json")["json"]) == [1, 0]
    assert list(tg.score(tmp_path / "a.hyp", metrics="json", lines=True)["json"]) == [1, 0]
    assert list(tg.score(tmp_path / "a.hyp", tmp_path / "a.txt", "exact")["exact"]) == [1, 1]


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ([pd.DataFrame(RECORDS), "exact"], {}, "metrics= by keyword"),
        ([RECORDS], {"min": 0.5}, "names no score"),
        ([RECORDS], {"engine": "spark"}, "no engine 'spark'"),
        ([RECORDS], {"workers": 2}, 'Add engine="ray"'),
        ([["a"], ["a"]], {"join": [RECORDS]}, "for a data file or a table"),
        ([RECORDS], {"metrics": "exact:against=source"}, 'fields={"source": "NAME"}'),
    ],
)
def test_a_wrong_call_is_explained_in_pythons_words(arguments, keywords, message):
    with pytest.raises(tg.TextgaugeError) as raised:
        tg.score(*arguments, **keywords)
    assert message in str(raised.value)


def test_a_report_never_replaces_the_data(tmp_path):
    with pytest.raises(tg.SettingsError, match="is also an input"):
        tg.score(path := written(tmp_path / "rows.jsonl"), metrics="exact", markdown=path, overwrite=True)


def test_the_shared_options_are_in_the_signature_and_no_others_are_taken():
    assert inspect.signature(tg.score).parameters["precision"].default == "fp32"
    assert "cache_limit: " in tg.score.__doc__
    with pytest.raises(TypeError, match="Did you mean 'threads'"):
        tg.score("a", "a", "exact", treads=1)


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(tg.TextgaugeWarning, match="empty candidate") as caught:
        tg.score([""], ["a"], "exact")
    assert [warning.filename for warning in caught] == [__file__]


def test_a_pickled_result_keeps_its_scores_and_says_what_it_lost():
    copied = pickle.loads(pickle.dumps(tg.score(RECORDS, metrics=lambda candidate: len(candidate), by="topic")))
    assert (list(copied[copied.names[0]]), list(copied.to_pandas()["topic"])) == (
        [5, 4, 1],
        ["cities", "cities", "sums"],
    )
    with pytest.raises(tg.InputError, match="lost its rows"):
        tg.compare(copied, copied)
