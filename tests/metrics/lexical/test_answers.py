import pytest

import textgauge as tg
from textgauge.metrics.text.characters import squad_normalised


def test_normalising():
    assert squad_normalised(" The A-Team's  theme,\nan ANTHEM! ") == "ateams theme anthem"


@pytest.mark.parametrize(
    ("candidate", "references", "exact", "f1"),
    [
        ("The Beatles!", ["beatles"], 1, 1),
        ("Paris, France", ["Lyon", "Paris"], 0, 2 / 3),
        ("York New", ["New York"], 0, 1),
        ("so so so", ["so far so good"], 0, 4 / 7),
        ("", ["Paris"], 0, 0),
        ("", [""], 1, 1),
    ],
)
def test_exact_match_and_f1(score, candidate, references, exact, f1):
    for squad in (False, True):
        assert score(f"exact:squad={squad}", [candidate], [references])[0] == exact
        assert score(f"token_f1:squad={squad}", [candidate], [references])[0] == pytest.approx(f1)


@pytest.mark.parametrize(
    ("candidate", "reference", "substring", "words"),
    [
        ("It was The Beatles, in 1964.", "beatles", True, True),
        ("quite often", "ten", True, False),
        ("New York", "York New", False, False),
        ("首都是北京。", "北京", True, True),
        ("anything", "The", False, False),
        ("", "", False, False),
    ],
)
def test_contains(score, candidate, reference, substring, words):
    for whole, expected in ((False, substring), (True, words)):
        for squad in (False, True):
            assert score(f"contains:words={whole},squad={squad}", [candidate], [reference])[0] == expected


def test_a_reference_that_squad_empties_is_noted(score):
    assert "leave out squad=true" in score("exact:squad=true", ["A"], ["A"])[2]
    assert score("exact:normalize=false", ["A\n", "a", ""], ["A"] * 3)[1] == [1, 0, 0]
    assert score("exact", [""], [["The", "Paris"]])[0] == 0


def test_token_f1_takes_letters_where_a_script_has_no_spaces(score):
    assert score("token_f1", ["今天下雨了"], ["今天下雪了"])[0] == pytest.approx(0.8)


def test_no_answer_does_not_match_a_reference_that_normalising_empties():
    result = tg.score(["", "a."], ["A", "A"], ["exact:squad=true", "token_f1"])
    assert result["exact"].tolist() == result["token_f1"].tolist() == [0, 1]
