import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from textgauge.core.errors import InputError
from textgauge.core.rows import Row
from textgauge.rows import from_sequences


def pairs(*args):
    return [(row.candidate, *row.references) for row in from_sequences(*args)]


@pytest.mark.parametrize(
    "make",
    [list, tuple, iter, np.array, pa.array, lambda x: pa.chunked_array([x]), lambda x: pd.Series(x, index=[9, 0])],
)
def test_any_sequence_is_read_in_order(make):
    assert pairs(make(["a", "b"]), make(["c", "d"])) == [("a", "c"), ("b", "d")]
    assert pairs(make(["a", "b"]), make([["c", "d"], ["e", "f"]])) == [("a", "c", "d"), ("b", "e", "f")]


def test_a_bare_string_is_one_text():
    assert pairs("good day", "fine day") == pairs(["good day"], "fine day") == [("good day", "fine day")]
    assert pairs("a", ["b", "c"]) == pairs("a", [["b", "c"]]) == [("a", "b", "c")]
    assert pairs("a", []) == [("a",)]


@pytest.mark.parametrize("missing", [None, float("nan"), np.float32("nan"), pd.NA, pd.NaT])
def test_missing_values_are_never_words(missing):
    assert pairs([missing, "a"], [missing, ["b", missing]]) == [("",), ("a", "b")]


def test_numbers_become_text():
    assert pairs(pd.Series([42, None]), np.array([0.5, 7])) == [("42", "0.5"), ("", "7")]


def test_the_other_fields_are_read():
    data = from_sequences(["a"], questions=["q"], sources=[("s", "t")], ids=np.array([0]))
    assert list(data) == [Row(id="0", candidate="a", question="q", source="s\n\nt")]


@pytest.mark.parametrize(
    ("candidates", "references", "message"),
    [
        (["a", "b", "c"], [["x", "y", "z"]], r"3 items but references has 1.*zip\(\*references\)"),
        (["a", "b"], "xy", "2 items but references has 1"),
        ({"a", "b"}, None, "candidates is a set"),
        (["a"], {"x": "y"}, "references is a dict"),
        (["a"], [{"x", "y"}], r"references\[0\].*a set"),
        ([["a", "b"]], None, r"candidates\[0\].*a list"),
        (pd.DataFrame({"text": ["a"]}), None, "whole table"),
        ([], [], "no rows"),
        (None, None, "candidates is None"),
    ],
)
def test_wrong_shapes_are_refused(candidates, references, message):
    with pytest.raises(InputError, match=message):
        from_sequences(candidates, references)
