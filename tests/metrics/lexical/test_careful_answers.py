"""exact, contains and token_f1 under their default settings."""

import random
import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import textgauge as tg
from textgauge.metrics.lexical import answer_tokens

KINDS = ["exact", "contains", "token_f1"]


def pairs(text):
    return [tuple(pair.strip().split(" ~ ")) for pair in text.replace("\n", "¦").split("¦") if pair.strip()]


SAME = pairs("""
    4 ~ 4.0 ¦ 4.50 ~ 4.5 ¦ .5 ~ 0.5 ¦ 1,000 ~ 1000 ¦ 1,234,567.80 ~ 1234567.8 ¦ 1.234,5 ~ 1234.5 ¦ 1,5 ~ 1.5
    10\u202f000 ~ 10000 ¦ 1,00,000 ~ 100000 ¦ 1.000.000 ~ 1,000,000 ¦ 1e-05 ~ 0.00001 ¦ 1E3 ~ 1000 ¦ +5 ~ 5
    100 ~ 100.00 ¦ −5 ~ -5 ¦ –5 ~ -5.0 ¦ ٤٢ ~ 42 ¦ ４２ ~ 42 ¦ ½ ~ 1/2 ¦ 3 / 4 ~ 3/4 ¦ 1½ ~ 1 1/2
    x² ~ x^2 ¦ H₂O ~ h2o ¦ 42. ~ 42 ¦ $18 ~ 18 ¦ 5 € ~ €5 ¦ -$5 ~ $-5 ¦ $1,000.00 ~ $1000 ¦ 50 % ~ 50%
    50 percent ~ 50% ¦ 5km ~ 5 km ¦ $5$ ~ 5 ¦ 《西遊記》。 ~ 西遊記
    नई दिल्ली। ~ नई दिल्ली ¦ القاهرة؟ ~ القاهرة ¦ ¡Sí! ~ sí
    «Paris» ~ paris ¦ 「東京」 ~ 東京 ¦ It’s “Paris” ~ It's "Paris" ¦ **Paris** ~ Paris
    `ls` ~ ls ¦ _Paris_ ~ Paris ¦ - Paris ~ Paris ¦ Paris… ~ Paris ¦ The Beatles! ~ beatles ¦ A dog ~ dog
    an apple ~ Apple ¦ (A) ~ A ¦ a. ~ A ¦ Vitamin A pills ~ vitamin a pills ¦ U.S.A. ~ USA
    J. K. Rowling ~ JK Rowling ¦ e-mail ~ email ¦ well\u2011known ~ well known ¦ F-16 ~ F16
    McDonald's ~ McDonalds ¦ don't ~ dont ¦ STRASSE ~ Straße ¦ İstanbul ~ istanbul ¦ R & D ~ R and D
    c++. ~ C++ ¦ 1990–1995 ~ 1990-1995 ¦ (1,2) ~ (1, 2) ¦ 1,2,3 ~ 1, 2, 3 ¦ x = 5 ~ x=5 ¦ Pa\u200bris ~ Paris
    Paris, France ~ Paris France ¦ 5′ ~ 5' ¦ 5″ ~ 5" ¦ 5'' ~ 5” ¦ 5'10" ~ 5′ 10″ ¦ 5'10" ~ 5'10 ¦ f′(x) ~ f'(x)
    "42" ~ 42 ¦ '42' ~ 42 ¦ “Apollo 13” ~ ‘Apollo 13’ ¦ 'Ocean's 11' ~ Oceans 11 ¦ ``Apollo 13'' ~ Apollo 13
    "5'" ~ 5' ¦ 'Plan B' ~ plan b ¦ Guns N' Roses ~ Guns N Roses ¦ the dogs' ~ dogs ¦ 1'000 ~ 1000 ¦ ["b","5"] ~ b 5
    ''fewer than 10'' ~ fewer than 10 ¦ '''42''' ~ 42 ¦ O′Brien ~ O'Brien ¦ don′t ~ don't ¦ $y'$ ~ y'
    jack-o'-lantern ~ jack o lantern ¦ Guns N' (Roses) ~ Guns N Roses ¦ Toys R' Us ~ Toys R Us
    40°26'N ~ 40° 26′ N ¦ 5'UTR ~ 5′ UTR
""")
DIFFERENT = pairs("""
    -5 ~ 5 ¦ −5 ~ 5 ¦ 1.5 ~ 15 ¦ 1,5 ~ 15 ¦ 3/4 ~ 34 ¦ 3:30 ~ 330 ¦ .5 ~ 5 ¦ 10 ~ 1 ¦ 100 ~ 1.00
    10² ~ 102 ¦ 1-2 ~ 12 ¦ C++ ~ C# ¦ C++ ~ C ¦ F# ~ F ¦ A+ ~ A- ¦ B- ~ B ¦ $100 ~ 100% ¦ €5 ~ $5
    5% ~ 5 ¦ -$5 ~ $5 ¦ 007 ~ 7 ¦ 1.2.3 ~ 12.3 ¦ 12345678901234567890 ~ 12345678901234567891 ¦ 1e5 ~ 1e-5
    > ~ < ¦ + ~ - ¦ ? ~ ! ¦ 👍 ~ 👎 ¦ A ~ The ¦ A ~ B ¦ schön ~ schon ¦ -0.5 ~ 0.5 ¦ $ ~ €
    1.1.0 ~ 1.10
""")
NOT_EXACT = pairs("""
    -x ~ x ¦ −π ~ π ¦ -√2 ~ √2 ¦ -\\frac{1}{2} ~ \\frac{1}{2} ¦ ∞ ~ -∞
    x > 5 ~ x < 5 ¦ x != 5 ~ x = 5 ¦ 2+3 ~ 2*3 ¦ x+y ~ x-y ¦ x*y ~ x/y ¦ (a+b)*c ~ a+b*c ¦ [0, 1) ~ (0, 1)
    x=-5 ~ x=5 ¦ Vitamin A ~ Vitamin ¦ 5 m ~ 5 km ¦ 1 2 ~ 12 ¦ -5 °C ~ 5 °C ¦ 温度是-5度 ~ 温度是5度
    a+b*c ~ (a+b)*c ¦ <5 ~ 5 ¦ 2^3 ~ 23 ¦ 5' ~ 5" ¦ 5′ ~ 5″ ¦ 5’ ~ 5” ¦ 5' ~ 5'' ¦ 5'10" ~ 5 10
    12°30' ~ 12°30" ¦ 5'x3' ~ 5"x3" ¦ f'(x) ~ f(x) ¦ y'' = 2 ~ y' = 2 ¦ x′ ~ x ¦ y' ~ y
""")
HOLDS = pairs("""
    the 1979/80 season ~ 1979 ¦ Yes, the cats and dogs. ~ cats & dogs ¦ Send an E-Mail now ~ email
    No, it is not. ~ No ¦ It was 1985. ~ 1985 ¦ The total is **$1,200.00**. ~ 1200 ¦ It is -5 °C. ~ -5
    Einstein's idea ~ Einstein ¦ I use C++, mostly. ~ C++ ¦ The answer is A. ~ A ¦ A is correct ~ A
    in the U.S. today ~ US ¦ the US army ~ US ¦ NO. ~ no ¦ 首都是北京。 ~ 北京 ¦ 答案是5个 ~ 5
    私はPythonが好き ~ Python
    เมืองหลวงคือกรุงเทพ ~ กรุงเทพ
    수도는 서울입니다. ~ 서울 ¦ C'est l'Italie. ~ Italie ¦ from 1990-1995 ~ 1995
    a Paris-based firm ~ Paris ¦ \\boxed{42} ~ 42 ¦ - 5 apples ~ 5 ¦ so x = 4.0. ~ 4 ¦ on 5/3/2020 ~ 2020
    In 1985,he left ~ 1985 ¦ Is it? ~ ? ¦ He joined the Beatles. ~ The Beatles ¦ 3, 4 and 5 ~ 4
    It is 5' long. ~ 5 ¦ He said "no", at 6' 2" tall. ~ 6'2" ¦ The answer is "42". ~ 42 ¦ 1985'te ~ 1985
    In the '90s it was 5' high ~ 5' ¦ "Big", a 12" pizza ~ 12″
    Class of '99, 6' tall ~ 6' ¦ It is y', I think ~ y' ¦ The point B' lies on it ~ B′
""")
LACKS = pairs("""
    I don't know. ~ No ¦ Yes, Canon makes it. ~ No ¦ It was 1985. ~ 5 ¦ Russia ~ US ¦ Let us see. ~ US
    It is -5. ~ 5 ¦ about 5.5 ~ 5 ¦ 5,000 men ~ 5 ¦ 3/4 of it ~ 4 ¦ at 3:30 ~ 30 ¦ I use C++. ~ C
    It is a dog, so B. ~ A ¦ A dog, so B. ~ A ¦ I'd say B ~ D ¦ You can't. ~ can ¦ H2O ~ 2
    Это неправда ~ да ¦ 是1985年 ~ 5 ¦ 서울대학교 ~ 서울 ¦ 100% ~ $100
    incorrect ~ correct ¦ भारतीय ~ भारत ¦ the 1980s ~ 1980 ¦ a well-known dog ~ A
    It is 5" long. ~ 5' ¦ It is 5' long. ~ 5" ¦ He is 5'10". ~ 10" ¦ It is 5 m. ~ 5'
""")


def others(rows, kinds, expected):
    """The rows that do not have the expected value."""
    result = tg.score(*zip(*rows, strict=True), kinds)
    return [(kind, row) for kind in kinds for row, value in zip(rows, result[kind], strict=True) if value != expected]


def both_ways(rows):
    return rows + [row[::-1] for row in rows]


def test_answers_that_are_the_same():
    assert others(both_ways(SAME), KINDS, 1) == []


def test_a_nested_or_stray_quotation_mark_is_no_prime():
    quoted = pairs("""
        “The “Big” 5” ~ The Big 5 ¦ 'Rock 'n' Roll 2' ~ Rock n Roll 2 ¦ 'The Beatles' 1' ~ The Beatles 1
        1984" ~ 1984 ¦ 42"} ~ 42 ¦ `42' ~ 42 ¦ "Apollo 13' ~ Apollo 13 ¦ (" Apollo 13") ~ Apollo 13
        Maroon 5' singer ~ Maroon 5 singer ¦ 영화는"2012"입니다 ~ 영화는 2012 입니다
    """)
    assert others(quoted, KINDS, 1) == []


def test_answers_that_differ():
    assert others(both_ways(DIFFERENT), KINDS, 0) == []
    assert others(NOT_EXACT, ["exact"], 0) == []


def test_contains_finds_whole_words_and_numbers():
    assert others(HOLDS, ["contains"], 1) == []
    assert others(LACKS, ["contains"], 0) == []


@settings(max_examples=20)
@given(st.lists(st.tuples(*[st.decimals(-2000, 2000, places=1) | st.integers(-(10**7), 10**7)] * 2), min_size=1))
def test_numbers_are_equal_when_their_values_are(numbers):
    numbers = [pair for a, b in numbers for pair in ((a, b), (a, a), (a, -a), (a, 10 * a)) if a and b]
    if numbers:
        result = tg.score([f"{a:,}" for a, _ in numbers], [f"{b:.2f}" for _, b in numbers], KINDS)
        assert [result[kind].tolist() for kind in KINDS] == [[a == b for a, b in numbers]] * len(KINDS)


def test_squad_keeps_its_own_rule():
    rows = [("-5", "5"), ("1.5", "15"), ("C++", "C#")]
    assert tg.score(*zip(*rows, strict=True), "exact:squad=true")["exact"].tolist() == [1, 1, 1]
    assert tg.score("It was 1985.", "5", "contains:squad=true,words=false")["contains"].tolist() == [1]
    with pytest.raises(tg.SettingsError, match="Keep one"):
        tg.Exact(squad=True, normalize=False)


def test_without_normalising_only_the_unicode_form_is_ignored():
    candidates = [unicodedata.normalize("NFD", "café"), "Café", "cafés"]
    assert tg.score(candidates, ["café"] * 3, "contains:normalize=false")["contains"].tolist() == [1, 0, 0]


def test_the_shortcuts_for_speed_change_no_value(monkeypatch):
    words = (
        "a A an The the and & is per cent % $ 5 500 1,000 1e3 1.5e1 15 007 - x U.S. us e-mail ß ½ / ( , . Anne".split()
    )
    words += "'s \" ' ) ! ; Zoë да α 東 1901 5' 5'10 y' ′".split()
    choose = random.Random(0)

    def text(length):
        return "".join(
            word + choose.choice([" ", " ", " ", "", "\n", ", "]) for word in choose.choices(words, k=length)
        )

    references = [text(choose.randint(1, 3)) for _ in range(600)]
    candidates = [choose.choice([one.upper(), f"The {one}", text(2) + one + text(1), text(1)]) for one in references]

    def values():
        answer_tokens._short_answer.cache_clear()
        answer_tokens._long_answer.cache_clear()
        result = tg.score(candidates, references, ["exact", "token_f1", "contains"], threads=1)
        return [result[name].tolist() for name in result.names]

    quick = values()
    monkeypatch.setattr(answer_tokens, "_plain_run_pattern", lambda _: re.compile("(?!)"))
    monkeypatch.setattr(answer_tokens, "_MAY_HAVE_A_PRIME", re.compile(""))
    monkeypatch.setattr(answer_tokens, "_MAY_HAVE_A_MARK", re.compile(""))
    monkeypatch.setattr(answer_tokens.ShortAnswer, "may_hold", lambda *_: True)
    monkeypatch.setattr("textgauge.metrics.lexical.short_answers.skeleton", lambda _: b"")
    monkeypatch.setattr("textgauge.metrics.lexical.short_answers._WORDS_AND_NUMBERS", re.compile("(?!)"))
    assert values() == quick
    assert all(0.1 < sum(some) / len(some) < 0.9 for some in quick)
