"""BERTScore's defaults follow the language of the texts. The tiny model stands in for each default model."""

import unicodedata

import pytest
from support import TINY

import textgauge as tg
from textgauge.compat import bert_score
from textgauge.metrics.bertscore import defaults
from textgauge.metrics.registry import parse_metric

ENGLISH = "The train is ten minutes late.", "The train has a delay of ten minutes."
GERMAN = "Der Zug kommt zehn Minuten zu spät.", "Der Zug nach Berlin hat zehn Minuten Verspätung."
CHINESE = "火车晚点了十分钟。", "开往北京的火车晚点了十分钟。"
OTHER = "distilbert-base-uncased"


@pytest.fixture
def small_defaults(monkeypatch, tmp_path):
    monkeypatch.setattr(defaults, "_MODELS", {"en": TINY, "zh": str(tmp_path / "absent")})
    monkeypatch.setattr(defaults, "_MULTILINGUAL", OTHER)


def settled(rows, spec="bertscore", **options):
    result = tg.score(*zip(*rows, strict=True), spec, **options)
    metric = parse_metric(result.summary["scores"]["bertscore.f1"]["signature"])
    return metric.model, metric.lang


def test_the_references_choose_the_model_and_the_signature_says_so(small_defaults):
    assert settled([ENGLISH, ("Rio de Janeiro", "São Paulo"), ("x = 1", "42")]) == (TINY, None)
    assert settled([GERMAN]) == settled([(ENGLISH[0], GERMAN[1])]) == settled([(GERMAN[0], "Berlin")]) == (OTHER, "de")
    assert settled([(GERMAN[0], ENGLISH[1])]) == settled([GERMAN], lang="en") == (TINY, None)
    assert settled([GERMAN, ENGLISH]) == (OTHER, "mul")
    assert settled([GERMAN], f"bertscore:model={TINY}") == (TINY, None)
    assert settled([ENGLISH], f"bertscore:model={OTHER},lang=de") == (OTHER, "de")
    assert settled([GERMAN], "bertscore:against=source", sources=[ENGLISH[0]]) == (OTHER, "mul")


def test_rescaling_asks_only_where_no_language_prevails(small_defaults, monkeypatch):
    monkeypatch.setattr(defaults, "baseline_languages", lambda model: ["de", "en"])
    with pytest.raises(tg.SettingsError, match='lang="de"'):
        settled([GERMAN, ENGLISH], "bertscore:rescale=true")
    assert settled([ENGLISH], f"bertscore:model={OTHER},rescale=true") == (OTHER, "en")


def test_a_stream_scores_each_row_as_a_run_of_it_would(small_defaults):
    with tg.Gate({"accept": ["bertscore.f1 >= 0"]}) as gate:
        english, german, chinese = gate.decide({"candidate": c, "reference": r} for c, r in (ENGLISH, GERMAN, CHINESE))
        assert "lang=auto" in gate.summary["signatures"]["bertscore"]
    for decision, row in ((english, ENGLISH), (german, GERMAN)):
        assert decision.scores["bertscore.f1"] == pytest.approx(tg.score(*row)["bertscore.f1"][0], abs=1e-6)
    assert "lang=de" in german.notes[0]
    assert chinese.scores["bertscore.f1"] is None


def test_a_byte_level_model_reads_nfd_as_nfc_except_in_the_stand_in():
    composed = "Her résumé names a café in Zürich, and a dog."
    candidate = unicodedata.normalize("NFD", composed)
    metric = tg.BERTScore(model="distilroberta-base")
    assert tg.score(candidate, composed, metric)["bertscore.f1"][0] == 1
    assert bert_score.score([candidate], [composed], model_type=metric.model)[2][0] < 0.99
    longer = f"{candidate} Tigers swim across rivers."
    found = tg.explain(longer, composed, metrics=metric)
    assert [longer[span.start : span.end].rstrip(".") for span in found.unsupported] == ["Tigers swim across rivers"]
