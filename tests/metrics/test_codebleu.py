"""CodeBLEU, against the codebleu package's values for code that was written for these tests."""

import json
import math
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DATA

import textgauge as tg
from textgauge.metrics.codebleu import structure
from textgauge.metrics.codebleu.structure import without_comments

PEER = json.loads((DATA / "codebleu.json").read_text(encoding="utf-8"))
CODE = "def f(a):\n    b = a + 1\n    if b:\n        b = a\n        a = b\n    return b"


def parts(candidate, reference, lang="python", **options):
    result = tg.score([candidate], [reference], tg.CodeBLEU(lang=lang, **options), threads=1)
    return {name.rpartition(".")[2]: result[name][0] for name in result.names}


@pytest.mark.parametrize("lang", PEER["languages"])
def test_rows_and_corpus_equal_the_package(lang, tmp_path):
    peer = PEER["languages"][lang]
    candidates = [peer["code"][i] for i, _ in PEER["pairs"]]
    references = [[peer["code"][i] for i in several] for _, several in PEER["pairs"]]
    result = tg.score(candidates, references, f"codebleu:lang={lang}", threads=1, out=tmp_path)
    assert pytest.approx(np.array(peer["rows"]), abs=1e-6) == np.array([result[name] for name in result.names]).T
    assert [score["value"] for score in result.summary["scores"].values()] == pytest.approx(peer["corpus"], abs=1e-6)
    assert tg.load_run(tmp_path).summary == result.summary


@pytest.mark.parametrize(
    "variant",
    [
        CODE.replace("a", "größe"),
        CODE.replace("    ", "\t"),
        CODE.replace("\n", "  # note\r\n"),
        CODE.replace(":\n", ':\n    """It\'s (a docstring."""\n', 1),
    ],
)
def test_names_layout_and_comments_leave_the_structure_alone(variant):
    found = parts(variant, CODE)
    assert (found["syntax"], found["dataflow"]) == (1, 1)
    assert found["ngram"] < 1 or variant.split() == CODE.split()


def test_no_matching_data_flow_is_zero_and_none_to_match_is_one():
    assert set(parts("", CODE).values()) == set(parts("", "print(1)").values()) == {0}
    assert parts("print(1)", CODE)["dataflow"] == 0
    assert parts("print(2)", "print(1)")["dataflow"] == 1


def test_a_string_set_on_an_attribute_keeps_the_data_flow():
    assert 0 < parts('x.y = "a"\nz = x', 'x.y = "a"\nz = x\nw = z')["dataflow"] < 1


def test_a_fence_is_noted_or_taken_off():
    fenced = f"Here it is:\n```python\n{CODE}\n```\nDone."
    assert parts(fenced, CODE)["codebleu"] == 1
    assert "fences=true" in tg.score(fenced, CODE, "codebleu:fences=false", threads=1).notes[0][0]


def test_deep_or_long_code_neither_crashes_nor_hangs():
    deep = "x = " + "[" * 5000 + "]" * 5000
    assert parts(deep, CODE)["syntax"] == 0
    assert math.isnan(parts(CODE, deep)["codebleu"])
    assert parts("a<" * 50_001, "a < b;", "java")["syntax"] == 0
    for nested in ("x = " * 240 + "1", "x = " + "-" * 240 + "y"):
        assert parts(nested, nested)["dataflow"] == 1
    loops = "while (a) " * 60 + "a = b;"
    assert parts(loops, loops, "java")["codebleu"] == 1


@pytest.mark.parametrize("broken", ["f(  # open", '""" # open\\', "if a:\n    b\n  c # dedent"])
def test_python_that_cannot_be_tokenised_keeps_its_comments(broken):
    assert without_comments(broken, "python") == broken


_PIECES = st.lists(st.sampled_from([*"(){}[]=,;:'\"#\\\n\t xé1", "for ", "if ", "else ", " in ", "var ", "/*", "++"]))


@settings(max_examples=60)
@given(_PIECES.map("".join), _PIECES.map("".join), st.sampled_from(list(PEER["languages"])))
def test_any_text_scores_within_the_range(candidate, reference, lang):
    assert all(0 <= value <= 1 for value in parts(candidate, reference, lang).values())


def test_a_stream_reads_each_row_in_its_own_language():
    pairs = {
        "java": ("public int f(int a) { return a + 1; }", "public static int g(int b) { int c = b; return c + 1; }"),
        "python": ("def f(a):\n    return a + 1", "def g(b):\n    c = b\n    return c + 1"),
        "go": ("func f(a int) int { return a + 1 }", "func g(b int) int { c := b; return c + 1 }"),
    }
    with tg.Gate({"metrics": ["codebleu"], "accept": ["codebleu >= 0.5"]}) as gate:
        for lang, pair in pairs.items():
            assert gate.check(*pair).scores["codebleu"] == tg.score(*pair, f"codebleu:lang={lang}")["codebleu"][0]
        signature = gate.summary["signatures"]["codebleu"]
    assert tg.score(*pairs["go"], signature)["codebleu"] == tg.score(*pairs["go"], "codebleu")["codebleu"]


def test_the_language_is_named_or_warned_of():
    with pytest.raises(tg.SettingsError, match="Did you mean 'java'"):
        parts("", "", "jav")
    with pytest.warns(tg.TextgaugeWarning, match="as Python"):
        tg.score("a", "?!", "codebleu", threads=1)
    assert "lang=cpp" in tg.score("a", "a", "codebleu", lang="C++").summary["scores"]["codebleu"]["signature"]


@pytest.mark.parametrize(
    ("lang", "code"),
    [
        ("python", "def add(a, b):\n    return a + b"),
        ("java", "public static int add(int[] a) { return a.length; }"),
        ("javascript", "const add = (a, b) => { return a + b; };"),
        ("go", "func add(a int, b int) int {\n\treturn a + b\n}"),
        ("c", "```c\nint add(int a, int b) { return a + b; }\n```"),
        ("cpp", "template <class T> T add(const T& a) { return std::max(a, a); }"),
    ],
)
def test_the_language_is_taken_from_the_references(lang, code):
    assert f"lang={lang}," in tg.score("x", code, "codebleu", threads=1).summary["scores"]["codebleu"]["signature"]


def test_a_missing_grammar_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "tree_sitter_go", None)
    structure._grammar.cache_clear()
    with pytest.raises(tg.TextgaugeError, match=r"pip install 'textgauge\[code\]'"):
        parts("", "", "go")
