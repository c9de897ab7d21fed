import pytest
from hypothesis import given
from hypothesis import strategies as st

from textgauge.metrics.text.english_words import words
from textgauge.metrics.text.language import language_notes
from textgauge.metrics.text.numerals import numerals


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("5 million, 5,000,000, five million, $5m", [5e6] * 4),
        ("a 5m drop, 5k runners, 2.5bn", [5, 5000, 2.5e9]),
        ("twenty-first, one hundred and five, a dozen, half a million", [21, 105, 12, 5e5]),
        ("two hundred thousand; one, two", [2e5, 1, 2]),
        (r"1/2, \frac{1}{2}, .5, 0.50, one-half, ½", [0.5] * 6),
        ("x = -3, it is -4, 10 - 3, pages 3-4", [-3, -4, 10, 3, 3, 4]),
        ("1.5e3 or 1.5 x 10^3", [1500, 1500]),
        ("on 3/4/2020, the 2nd time, twice", [3, 4, 2020, 2, 2]),
        ("235 , 000 views , 1 . 3 billion in 2015 . 30 left", [235_000, 1.3e9, 2015, 30]),
        ("\U00016130 a 5", [5]),
        ("a cat, someone, often", []),
    ],
)
def test_values(text, values):
    assert [numeral.value for numeral in numerals(text)] == values


@given(st.integers(0, 10**14))
def test_a_whole_number_is_read_with_or_without_commas(number):
    assert [numeral.value for numeral in numerals(f"{number} or {number:,}.")] == [number, number]


@given(st.text() | st.text(st.sampled_from("0123456789٣.,/-$e½ kmİıſoneixfhundrd")))
def test_words_of_any_text_lie_in_order(text):
    ends = [end for word in words(text) for end in (word.start, word.end)]
    assert ends == sorted(ends)


@pytest.mark.parametrize(
    ("text", "foreign"),
    [
        ("Die Hauptstadt von Frankreich ist Paris.", True),
        ("La capitale de la France est une grande ville qui s'appelle Paris.", True),
        ("法国的首都是巴黎。", True),
        ("Столица — Париж", True),
        ("Los Angeles and Las Vegas", False),
        ("Ludwig van Beethoven", False),
        ("λ = 2π", False),
        ("", False),
    ],
)
def test_other_languages_are_noted(text, foreign):
    assert bool(language_notes(candidate=text)) == foreign
