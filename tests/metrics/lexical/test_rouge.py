import unicodedata
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.stem.porter import PorterStemmer
from rouge_score.rouge_scorer import RougeScorer

import textgauge as tg
from textgauge.metrics.lexical.porter import stem

PARTS = ("1", "2", "l", "lsum")


def ours(spec, candidates, references):
    result = tg.score(candidates, references, spec)
    return np.array([result[f"rouge.{part}"] for part in PARTS]).T


def theirs(candidates, references, measure="fmeasure", **settings):
    scorer = RougeScorer(["rouge1", "rouge2", "rougeL", "rougeLsum"], **settings)
    rows = map(scorer.score_multi, references, candidates)
    return np.array([[getattr(part, measure) for part in row.values()] for row in rows])


@pytest.mark.parametrize(
    ("spec", "settings"),
    [
        ("rouge", {}),
        ("rouge:stem=true", {"use_stemmer": True}),
        ("rouge:measure=recall", {"measure": "recall"}),
        ("rouge:measure=precision", {"measure": "precision"}),
    ],
)
def test_rows_match_rouge_score(corpus, spec, settings):
    candidates = [text.replace(", ", ",\n") for text in corpus[0]]
    references = [[text.replace(". ", ".\n") for text in some] for some in corpus[1]]
    assert ours(spec, candidates, references) == pytest.approx(theirs(candidates, references, **settings), abs=1e-12)


@given(*[st.text("abc \n", max_size=30).map(" ".join)] * 2)
def test_equally_long_subsequences_are_chosen_as_rouge_score_does(candidate, reference):
    assert ours("rouge", [candidate], [reference]) == pytest.approx(theirs([candidate], [[reference]]), abs=1e-12)


@pytest.mark.parametrize("text", ["今天下雨了", "Сегодня идёт дождь", "आज बारिश हुई", "วันนี้ฝนตก", "أمطرت السماء اليوم"])
def test_any_script_matches_itself(text):
    assert ours("rouge", [text], [text]).tolist() == [[1, 1, 1, 1]]


@pytest.mark.parametrize(
    ("candidate", "reference", "expected"),
    [
        ("schön", "schün", 0),
        ("बारिश", "बरश", 0),
        ("今天下雨了", "今天下雪了。", 0.8),
        (unicodedata.normalize("NFD", "Café"), "café", 1),
        ("it’s 5€ — ok ❤️", "It's 5 OK", 1),
    ],
)
def test_letters_and_their_marks_are_kept(candidate, reference, expected):
    assert ours("rouge", [candidate], [reference])[0, 0] == pytest.approx(expected)


def test_rouge_scores_own_tokeniser_is_offered_with_a_warning(score):
    value, _, warnings = score("rouge:tokenize=ascii", ["schön"], ["schün"])
    assert value == theirs(["schön"], [["schün"]])[0, 0] == 1
    assert "discards letters" in warnings


def test_sentence_breaks_are_a_setting(score):
    pair = ["Bob came. Ann left."], ["Ann left. Bob came."]
    assert score("rouge", *pair, "lsum")[0] == 0.5
    assert score("rouge:split=sentence", *pair, "lsum")[0] == 1


def test_stems_match_nltks():
    roots = [
        "",
        "a",
        "t",
        "sk",
        "d",
        "hop",
        "fall",
        "buzz",
        "agr",
        "rel",
        "gener",
        "sayy",
        "adopt",
        "geo",
        "own",
        "inn",
    ]
    first = "ation tion enc anc iz ab ib ent e ous ful al iv ic at bil log ement ant s y ll er ou ism ness".split()
    second = [
        "",
        "s",
        "es",
        "ies",
        "sses",
        "ed",
        "eed",
        "ied",
        "ing",
        "ings",
        "y",
        "ly",
        "ally",
        "ity",
        "e",
        "le",
        "ion",
    ]
    words = list(map("".join, product(roots, ["", *first], second)))
    assert list(map(stem, words)) == list(map(PorterStemmer().stem, words))


def test_lsum_refuses_only_what_would_exhaust_memory():
    line = " ".join(map(str, range(10_001)))
    found = ours("rouge", [f"{line}\nend", line, "1 2\n3"], [line] * 3)[:, 3]
    np.testing.assert_allclose(found, [np.nan, 1, 6 / 10_004])
