"""The language of texts, and the defaults that follow from it. The sentences are model-written."""

import unicodedata

import pytest
import sacrebleu

import textgauge as tg
from textgauge.metrics.registry import parse_metric
from textgauge.metrics.stored import with_current_defaults
from textgauge.metrics.text import language
from textgauge.metrics.text.language import MIXED, corpus_language, detect_language

TEXTS = {
    "en": ["The train to Leeds is ten minutes late.", "We deliver on Saturdays, but not on Sundays."],
    "de": ["Der Zug nach Berlin hat zehn Minuten Verspätung.", "Wir liefern am Samstag, aber nicht am Sonntag."],
    "fr": ["Le train pour Lyon a dix minutes de retard.", "Nous livrons le samedi, mais pas le dimanche."],
    "ru": ["Поезд опаздывает на десять минут.", "Мы доставляем заказы по субботам."],
    "zh": ["开往北京的火车晚点了十分钟。", "我们周六送货，但是周日不送。"],
    "ja": ["東京行きの電車は十分遅れています。", "土曜日は配達しますが、日曜日はしません。"],
    "th": ["รถไฟไปเชียงใหม่ล่าช้าสิบนาที", "เราส่งของวันเสาร์แต่ไม่ส่งวันอาทิตย์"],
}
NO_LANGUAGE = [
    *("42", "3.5 km", "Los Angeles", "Rio de Janeiro", "Vincent van der Berg", "Gabriel García Márquez", "α = 0.05"),
    *("chili con carne", "la vie en rose", "def f(x):\n    return x + 1", '{"de": "la", "el": 2}', "ok", "", "👍"),
    *("```sql\nSELECT de, la FROM est\n```", "https://example.org/de/das-ist-gut", r"\(\frac{a}{b}\)"),
]


def test_sentences_have_their_language():
    for lang, texts in TEXTS.items():
        assert [detect_language(unicodedata.normalize(form, t)) for form in ("NFC", "NFD") for t in texts] == [lang] * 4


def test_names_numbers_and_code_are_never_foreign():
    assert {text: lang for text in NO_LANGUAGE if (lang := detect_language(text)) not in (None, "en")} == {}
    assert detect_language("The word 猫 means cat, as does Katze.") == "en"


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([*NO_LANGUAGE, TEXTS["de"][0], *TEXTS["en"]], "en"),
        ([*TEXTS["de"], "42", "Berlin"], "de"),
        ([*TEXTS["de"], *TEXTS["en"]], MIXED),
        (["rojo", "pequeño", "la cocina", "ayer", "muy lejos", "los perros", "después"], "es"),
        (["Berlin ist schön", "Sehr gerne", "Etwas später", "Nicht heute"], "de"),
        (["Vincent van der Berg", "Rio de Janeiro", "Leonardo da Vinci", "Otto von Bismarck"], None),
        (["42", "Paris"], None),
        *(([phrase], None) for phrase in ("crème brûlée", "a naïve résumé", "jalapeño", "São Paulo", "red wine")),
    ],
)
def test_the_language_of_a_corpus(texts, expected):
    assert corpus_language((text,) for text in texts) == expected


@pytest.mark.parametrize("phrase", ["buenos días", "sehr schön", "dzień dobry", "teşekkür ederim", "não", "tack så"])
def test_a_lone_phrase_with_a_letter_that_english_lacks_is_foreign(phrase):
    assert corpus_language([(phrase,)]) not in (None, "en")


@pytest.mark.parametrize(
    "texts",
    [
        *((phrase,) for phrase in ("Pokémon", "beyoncé", "a doppelgänger", "5 ångströms", "açaí bowl", "über-cool")),
        *((phrase,) for phrase in ("hors d'œuvre", "mānuka honey", "gödel's theorem", "\ufb01nal answer")),
        ("möbius strip",),
        ("são paulo", "São Paulo"),
        ("bogotá", "Bogotá, Colombia"),
        ("zürich airport", "Zürich Airport."),
    ],
)
def test_loanwords_names_and_ligatures_leave_an_answer_english(texts):
    assert corpus_language([texts]) in (None, "en")


def test_short_english_needs_no_detector(monkeypatch):
    monkeypatch.setattr(language, "_chances", lambda _: pytest.fail("The detector was asked."))
    texts = [
        "A man is playing guitar.",
        "Delivery is free for members.",
        "Sure! Take 50 mg a day.",
        "Dogs are not allowed.",
    ]
    assert [detect_language(text) for text in texts] == ["en"] * len(texts)


def test_words_that_english_shares_do_not_make_a_text_english():
    texts = {
        "nl": "Het pakket is in Amsterdam of Rotterdam aangekomen.",
        "de": "Was steht in diesem Brief an meinen Vater?",
        "it": "Vado a casa in treno questa sera con mia sorella.",
    }
    assert {detect_language(text): text for text in texts.values()} == texts


def test_the_sample_covers_a_sorted_corpus():
    rows = [(f"{TEXTS[lang][0]} {n}",) for lang in ("en", "de") for n in range(2000)]
    assert corpus_language(rows) == corpus_language(rows[::-1]) == MIXED


def bleu(candidates, references, spec="bleu"):
    result = tg.score(candidates, references, spec)
    found = result.summary["scores"]["bleu"]
    return found["value"], parse_metric(found["signature"]).tokenize, result["bleu"].tolist()


@pytest.mark.parametrize(("lang", "tokenize"), [("de", "13a"), ("zh", "zh"), ("ja", "char"), ("th", "char")])
def test_bleu_takes_its_tokeniser_from_the_references(lang, tokenize):
    references = TEXTS[lang]
    for candidates in ([text[:-4] for text in references], TEXTS["en"]):
        expected = sacrebleu.corpus_bleu(candidates, [references], tokenize=tokenize).score
        assert bleu(candidates, references)[:2] == (pytest.approx(expected), tokenize)


def test_bleu_gives_each_row_its_own_tokeniser_in_a_mixed_corpus_and_in_a_stream():
    references = [texts[0] for texts in TEXTS.values()]
    candidates = [text[:-4] for text in references]
    alone = [bleu([candidate], [reference])[0] for candidate, reference in zip(candidates, references, strict=True)]
    assert bleu(candidates, references)[1:] == ("auto", pytest.approx(alone))
    with tg.Gate({"accept": ["bleu >= 50"]}) as gate:
        found = [gate.check(c, reference=r).scores["bleu"] for c, r in zip(candidates, references, strict=True)]
    assert found == pytest.approx(alone)


def test_an_older_signature_takes_the_current_defaults():
    old = "bleu:tokenize=13a,lowercase=true,order=4,smooth=exp,against=reference,rev=1"
    assert with_current_defaults(parse_metric(old)) == tg.BLEU(lowercase=True)
    assert with_current_defaults(parse_metric(old.replace("13a", "intl"))).tokenize == "intl"
    assert with_current_defaults(parse_metric(old.replace("rev=1", "rev=2"))).tokenize == "13a"
