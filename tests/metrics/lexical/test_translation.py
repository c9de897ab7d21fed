"""BLEU, chrF and TER against sacrebleu's public calls."""

import importlib.util
import random
from itertools import product, zip_longest

import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics.lib_ter import translation_edit_rate

import textgauge as tg
from textgauge.core.errors import SettingsError
from textgauge.metrics.lexical.sacrebleu_tokenizers import tokenize_13a, tokenize_all
from textgauge.metrics.lexical.ter import count_edits

AWKWARD = [("", "It rained."), ("oh no", ""), ("", ""), ("Good night", "Good night"), ("a b", "c d"), ("x", "x y z")]
RAIN, SNOW = "今天下午下雨了", "今天下午下雪了"


@pytest.mark.parametrize(
    ("spec", "peer", "settings"),
    [
        ("bleu", sacrebleu.BLEU, {}),
        ("bleu:tokenize=intl,lowercase=true", sacrebleu.BLEU, {"tokenize": "intl", "lowercase": True}),
        ("bleu:order=2,smooth=floor", sacrebleu.BLEU, {"max_ngram_order": 2, "smooth_method": "floor"}),
        ("bleu:smooth=add-k,tokenize=none", sacrebleu.BLEU, {"smooth_method": "add-k", "tokenize": "none"}),
        ("bleu:smooth=none,tokenize=char", sacrebleu.BLEU, {"smooth_method": "none", "tokenize": "char"}),
        ("chrf", sacrebleu.CHRF, {}),
        ("chrf:word_order=2", sacrebleu.CHRF, {"word_order": 2}),
        (
            "chrf:char_order=3,beta=1,lowercase=true,whitespace=true",
            sacrebleu.CHRF,
            {"char_order": 3, "beta": 1, "lowercase": True, "whitespace": True},
        ),
        ("ter", sacrebleu.TER, {}),
        (
            "ter:lowercase=false,normalize=true,punctuation=false",
            sacrebleu.TER,
            {"case_sensitive": True, "normalized": True, "no_punct": True},
        ),
    ],
)
def test_corpus_and_rows_match_sacrebleu(score, corpus, spec, peer, settings):
    candidates = corpus[0][:12] + [candidate for candidate, _ in AWKWARD]
    references = corpus[1][:12] + [[reference] for _, reference in AWKWARD]
    value, rows, _ = score(spec, candidates, references)
    assert value == pytest.approx(
        peer(**settings).corpus_score(candidates, list(zip_longest(*references))).score, 1e-13
    )
    by_row = peer(**settings, **({"effective_order": True} if peer is sacrebleu.BLEU else {}))
    assert rows == pytest.approx([found.score for found in map(by_row.sentence_score, candidates, references)], 1e-13)


@given(st.lists(st.sampled_from([*"aé1 2.,-'&;<\n\t\xa0/", "  ", "&amp;", "&lt;", "<skipped>"]), max_size=12))
def test_13a_in_one_pass_is_13a(pieces):
    text = "".join(pieces)
    assert tokenize_13a(text).split() == sacrebleu.BLEU().tokenizer(text).split()


@pytest.mark.parametrize("seed", range(6))
def test_rows_that_share_texts_match_sacrebleu(score, seed):
    """Pools for consensus, systems with one reference, and rows with several, over small and large alphabets."""
    generator = random.Random(seed)
    letters = ["ab", "abcdefgh.,", [chr(0x400 + n) for n in range(48)]][seed % 3]
    vocabulary = ["".join(generator.choices(letters, k=generator.randint(1, 4))) for _ in range(3 + 8 * seed)]
    pool = [" ".join(generator.choices(vocabulary, k=generator.randrange(14))) for _ in range(14)]
    rows = [(a, [b]) for a in pool[:5] for b in pool[:5]] + [(a, [pool[5]]) for a in pool]
    rows += [(generator.choice(pool), generator.sample(pool, 1 + seed % 2 * generator.randrange(4))) for _ in range(9)]
    for spec, peer in [
        ("bleu:order=10", sacrebleu.BLEU(max_ngram_order=10, effective_order=True)),
        ("chrf:char_order=20,word_order=3", sacrebleu.CHRF(20, 3)),
    ]:
        expected = [peer.sentence_score(*row).score for row in rows]
        assert score(spec, *zip(*rows, strict=True))[1] == pytest.approx(expected, 1e-12)
        assert [score(spec, *zip(row))[1][0] for row in rows[-3:]] == pytest.approx(expected[-3:], 1e-12)


def test_rows_with_no_text_at_all(score):
    for references in ([""], ["", " "]):
        assert score("bleu", [""], [references])[0] == score("chrf:word_order=2", [""], [references])[0] == 0


def test_13a_in_one_pass_is_13a_on_every_short_run_of_marks():
    tokenizer = sacrebleu.BLEU().tokenizer
    texts = [*map("".join, product("a1.,-( ", repeat=5)), *(f"a{chr(n)}b 1{chr(n)}2" for n in range(200))]
    assert [text for text in texts if tokenize_13a(text).split() != tokenizer(text).split()] == []
    for some in (texts[::7], texts[-199:], texts[-200:]):
        assert list(map(str.split, tokenize_all(tokenize_13a, some))) == [tokenizer(text).split() for text in some]


@pytest.mark.parametrize("seed", range(4))
def test_edits_match_sacrebleu_where_its_beam_and_its_limit_on_shifts_matter(seed):
    generator = random.Random(seed)
    reference = [str(generator.randrange(150 if seed else 4)) for _ in range(60)]
    cut = generator.randrange(26, 34)
    for words in (reference[cut:] + reference[:4], ["x"] * cut + reference[3:20] + reference[:3], reference[:1]):
        assert count_edits(words, reference) == translation_edit_rate(words, reference)[0]


@given(*[st.lists(st.sampled_from("abcd"), max_size=9)] * 2)
def test_edits_match_sacrebleu_among_ties(words, reference):
    assert count_edits(words, reference) == translation_edit_rate(words, reference)[0]


def test_ter_reads_a_long_text_and_says_when_one_is_too_long(score):
    words = [f"w{i}" for i in range(10_001)]
    value, rows, warnings = score(
        "ter", [" ".join([*words[:1499], "no"]), "a"], [" ".join(words[:1500]), " ".join(words)]
    )
    assert value == rows[0] == pytest.approx(100 / 1500)
    assert "over 10,000 words" in warnings


def test_short_text_keeps_the_standard_corpus_bleu_and_says_why(score):
    value, rows, warnings = score("bleu", ["Good night"], ["Good night"])
    assert (value, rows) == (0, [pytest.approx(100)])
    assert "no 4-gram" in warnings
    assert score("bleu", ["we all sat down"], ["we all sat down"]) == (100, [100], "")


def test_the_language_chooses_the_tokeniser(score):
    value, _, warnings = score("bleu:tokenize=13a", [RAIN], [SNOW])
    assert value == 0
    assert "tokenize=zh" in warnings
    assert score("bleu", [RAIN], [SNOW], lang="zh-CN")[::2] == (pytest.approx(64.3, abs=0.05), "")
    for lang, spec, used in [("zh", "bleu", "zh"), ("ja", "bleu", "char"), ("zh", "bleu:tokenize=intl", "intl")]:
        summary = tg.score([RAIN], [SNOW], spec, lang=lang).summary
        assert f"tokenize={used}," in summary["scores"]["bleu"]["signature"]
    assert "ja-mecab" in score("bleu", [RAIN], [SNOW], lang="ja")[2]
    assert "tokenize=char" in score("bleu:tokenize=zh", ["วันนี้ฝนตกหนัก"], ["วันนี้ฝนตก"])[2]


@pytest.mark.skipif(importlib.util.find_spec("MeCab") is not None, reason="MeCab is installed")
def test_a_missing_tokeniser_gives_its_install_command(score):
    with pytest.raises(SettingsError, match=r"pip install 'sacrebleu\[ja\]'"):
        score("bleu:tokenize=ja-mecab", [RAIN], [SNOW])


@pytest.mark.parametrize("spec", ["bleu:order=0", "chrf:char_order=0", "chrf:word_order=-1", "ter:asian_support=true"])
def test_a_setting_that_cannot_take_effect_is_refused(score, spec):
    with pytest.raises(SettingsError, match=spec.split(":")[1].split("=")[0]):
        score(spec, ["a"], ["a"])
