"""Scores that users bring: a column, and a plain function."""

import json
import math
import operator
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import textgauge as tg
from textgauge.metrics.function import Function, fingerprint


def test_a_spreadsheet_column_is_a_score(command, tmp_path):
    rows = "output;Passed;ms\r\na;TRUE;4,5\r\nb;no;1\r\n;yes;2\r\nd;;n/a\r\n"
    (tmp_path / "rows.csv").write_text(rows, encoding="utf-8-sig")
    metrics = ["-m", "column:name=passed", "-m", "column:name=latency,column=ms,lower_is_better=true"]
    scores = json.loads(command("score", "rows.csv", *metrics, "--format", "json", "--out", "run").out)["scores"]
    assert {name: (s["value"], s["unscored"]) for name, s in scores.items()} == {
        "passed": (2 / 3, 1),
        "latency": (2.5, 1),
    }
    stored = tg.load_run(tmp_path / "run")
    assert stored.summary["scores"] == scores
    assert [score.higher_is_better for *_, score in stored.definitions().values()] == [True, False]


def test_columns_slice_and_nest():
    columns = {"topic": ["x", "y", "x"], "tests": [{"ok": True}, {"ok": False}, {"ok": False}]}
    result = tg.score(["a", "b", "c"], metrics="column:name=ok,column=tests.ok", columns=columns, by="topic")
    assert result.summary["by"]["topic"]["x"]["scores"]["ok"]["value"] == 0.5


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("column", "column:name=passed"),
        ("column:name=pased", "Did you mean 'passed'"),
        ("column:name=passed", r"row 2 \(id b\), column 'passed': 'maybe' is neither"),
        ("function", "only be given from Python"),
    ],
)
def test_what_cannot_be_read_is_refused(spec, words):
    with pytest.raises(tg.TextgaugeError, match=words):
        tg.score(["a", "b"], metrics=spec, ids=["a", "b"], columns={"passed": ["yes", "maybe"]})


def test_the_cache_follows_the_column(tmp_path):
    for values in ([1, 0], [0, 1]):
        result = tg.score(["a", "b"], metrics=tg.Column(name="x"), columns={"x": values}, cache=tmp_path)
        assert list(result["x"]) == values


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (len, [2, 3]),
        (operator.eq, [1, 0]),
        (lambda a, b: len(a) - len(b), [0, 2]),
        (lambda *texts: len(texts), [2, 2]),
        (lambda gold, guess: len(guess) - len(gold), [0, 2]),
        (lambda references: len(references), [2, 1]),
        (lambda *, source, question: len(source) * 10 + len(question), [12, math.nan]),
        (lambda prediction, source="none": len(source), [1, 4]),
        (lambda text, limit, scale=2: np.float32(scale * (len(text) <= limit)), [0, 2]),
        (lambda id: None if id == "1" else math.inf, [math.nan, math.nan]),
        (partial(lambda text, limit: limit, limit=7), [7, 7]),
    ],
)
def test_parameters_are_filled_by_name_and_then_by_position(function, expected):
    given = {"questions": ["qq", "q"], "sources": ["s", None], "columns": {"Limit": [1, 5]}}
    result = tg.score(["ab", "abc"], [["xyz", "ab"], "z"], function, **given)
    assert_array_equal(result[result.names[0]], expected)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda candidate: "good", "returned 'good' for the row with id 1"),
        (lambda candidate: np.ones(2), "Return one number"),
        (lambda candidate, reference, topic: 1, "Nothing fills the parameter 'topic'"),
        (lambda question: 1, "takes the question as 'question', and no row has one"),
        (tg.BERTScore, "is not a metric"),
    ],
)
def test_a_function_that_cannot_be_used_is_refused(function, words):
    with pytest.raises(tg.TextgaugeError, match=words):
        tg.score("a", "b", [function])


def test_a_fault_in_the_function_keeps_its_traceback_and_names_the_row():
    with pytest.raises(ZeroDivisionError, match="row with id 2"):
        tg.score(["a", ""], metrics=lambda text: 1 / len(text))


def test_a_run_with_a_function_opens_without_it(tmp_path):
    def gap(candidate, reference):
        return abs(len(candidate) - len(reference))

    result = tg.score(["abc"], [["a", "ab"]], Function(gap, lower_is_better=True), out=tmp_path)
    stored = tg.load_run(tmp_path)
    assert list(stored["gap"]) == [1]
    assert stored.summary == result.summary
    assert not stored.definitions()["gap"][2].higher_is_better
    with pytest.raises(tg.StorageError, match="other settings"):
        tg.score(["abc"], [["a", "ab"]], Function(operator.eq, name="gap", lower_is_better=True), out=tmp_path)


def test_the_cache_never_answers_for_a_function(tmp_path):
    weight = tmp_path / "weight"
    for value in (1, 2):
        weight.write_text(str(value))
        assert tg.score("a", metrics=lambda text: int(weight.read_text()), cache=tmp_path)["function"][0] == value


def defined(source):
    module = {}
    exec(source, module)
    return module["f"]


@pytest.mark.parametrize(
    "source",
    [
        "f = lambda text: len(text) > {}",
        "f = lambda text, limit={}: limit",
        "WORDS = ['a', '{}']\nf = lambda text: any(w in text for w in WORDS)",
        "def g(): return {}\ndef f(text): return g() or f(text)",
        "f = (lambda limit: lambda text: limit)({})",
        "import functools\nf = functools.cache(lambda text: {})",
        "class C:\n  def __init__(self, n): self.n = n\n  def __call__(self, text): return self.n\nf = C({})",
    ],
)
def test_a_changed_function_has_another_signature(source):
    first, moved, changed = (defined(text) for text in (source.format(1), f"# A\n{source.format(1)}", source.format(2)))
    assert fingerprint(first) == fingerprint(moved) != fingerprint(changed)


def test_a_function_that_keeps_state_keeps_its_signature():
    function = defined("n, seen = 0, []\ndef f(text):\n  global n\n  n += 1\n  seen.append(text)")
    before = fingerprint(function)
    function("a")
    assert fingerprint(function) == before
