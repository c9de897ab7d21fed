"""Texts that a reader cannot tell apart have the same scores, and each peer's own reading stays reachable."""

import unicodedata
from itertools import pairwise

import jiwer
import pytest
import sacrebleu

import textgauge as tg
from textgauge.metrics.text.characters import places_before_composing

KINDS = ["bleu", "chrf", "chrf++", "ter", "rouge", "meteor", "cider", "wer", "cer", "exact", "token_f1", "contains"]
TEXTS = [
    "Le café crème coûte très cher à Noël.",
    "한국어 문장 을 다시 읽어 보세요",
    "Tiếng Việt có rất nhiều dấu thanh",
    "がっこうでパンを食べた",
    "Ёжик идёт домой через лес",
]
DECOMPOSED = [unicodedata.normalize("NFD", text) for text in TEXTS]


def test_nfd_scores_as_nfc_on_either_side():
    expected = tg.score(TEXTS, TEXTS, KINDS)
    for found in (tg.score(DECOMPOSED, TEXTS, KINDS), tg.score(TEXTS, DECOMPOSED, KINDS)):
        assert {name: found[name].tolist() for name in found.names} == {n: expected[n].tolist() for n in found.names}


def test_checks_read_nfd_as_nfc():
    nfd = unicodedata.normalize("NFD", '{"clé": "café"}')
    metrics = [tg.Regex(pattern="café", match="nowhere"), tg.Terms(forbidden=["café"]), tg.JSON()]
    result = tg.score([nfd], ['{"clé": "café"}'], metrics)
    assert [result[name][0] for name in ("regex", "terms", "json")] == [0, 0, 1]


@pytest.mark.parametrize(
    ("spec", "peer"),
    [
        ("bleu:tokenize=13a", lambda c, r: sacrebleu.corpus_bleu(c, [r]).score),
        ("chrf:beta=2", lambda c, r: sacrebleu.corpus_chrf(c, [r]).score),
        ("ter:lowercase=true", lambda c, r: sacrebleu.corpus_ter(c, [r]).score),
        ("wer:lowercase=false", lambda c, r: jiwer.wer(r, c)),
        ("cer:lowercase=false", lambda c, r: jiwer.cer(r, c)),
    ],
)
def test_raw_gives_the_peers_number(score, spec, peer):
    candidates, references = [*DECOMPOSED, "It’s ten\xa0past\tnine now"], [*TEXTS, "It's ten past nine now"]
    expected = pytest.approx(peer(candidates, references))
    assert score(f"{spec},raw=true", candidates, references)[0] == expected
    assert score(spec, candidates, references)[0] != expected


@pytest.mark.parametrize("text", ["a\xa0b c", "a\tb\nc", "a\u202fb\r\nc", "a\u200b b\u3000c", "\ufeffa b c"])
def test_any_white_space_parts_words(score, text):
    assert score("wer", [text], ["a b c"])[0] == 0


def test_typographic_quotes_and_hyphens_are_no_errors():
    result = tg.score("It’s “well\u2011known”", 'It\'s "well-known"', ["wer", "cer"])
    assert (result["wer"][0], result["cer"][0]) == (0, 0)


def test_each_letter_is_a_word_where_a_script_has_no_spaces():
    result = tg.score("今天下雨了", "今天下雪了", ["wer", "ter"])
    assert (result["wer"][0], result["ter"][0]) == pytest.approx((0.2, 20))


def test_a_full_stop_does_not_change_meteor(score):
    assert score("meteor", ["We sat down."], ["we sat down"])[0] == pytest.approx(1 - 0.5 / 27)


@pytest.mark.parametrize(
    ("text", "phrase", "found"),
    [
        ("a money\u2011back offer", "money-back", 1),
        ("guaran\xadteed", "guaranteed", 1),
        ("within **30** days", "30 days", 1),
        ("As an *AI*, no", "as an AI", 1),
        ("as an __AI__ or `bot`", "an AI or bot", 1),
        ("user_id", "userid", 0),
        ("pages 3-5", "5", 1),
        ("It is -5 outside", "5", 0),
        ("3/4 of it", "4", 0),
        ("We use C++.", "C", 0),
        ("You can’t.", "can", 0),
    ],
)
def test_terms_finds_what_a_reader_sees(text, phrase, found):
    assert tg.score([text], metrics=tg.Terms(required=[phrase]))["terms"][0] == found


def test_positions_are_traced_back_through_composing():
    for text, nfd in zip(TEXTS, DECOMPOSED, strict=True):
        places = places_before_composing(nfd)
        assert [unicodedata.normalize("NFC", nfd[a:b]) for a, b in pairwise(places)] == list(text)
