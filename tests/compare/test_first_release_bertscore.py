"""BERTScore's revision stayed, so only those of the first release's runs that it now reads differently are outdated."""

import unicodedata

import pyarrow.parquet as pq
import pytest
from support import TINY, write_rows

import textgauge as tg
from textgauge.metrics.bertscore import defaults, metric

OTHER = "distilbert-base-uncased"
ENGLISH = ["The café opens at nine.", "The train is late."], ["The café opens at ten.", "The train has left."]
GERMAN = ["Der Zug kommt zu spät.", "Wir liefern nicht."], ["Der Zug hat leider Verspätung.", "Wir liefern am Montag."]


@pytest.fixture(autouse=True)
def small_defaults(monkeypatch):
    monkeypatch.setattr(metric, "_FIRST_DEFAULT", (TINY, 1))
    monkeypatch.setattr(defaults, "_MODELS", {"en": TINY})
    monkeypatch.setattr(defaults, "_MULTILINGUAL", OTHER)


def first_release(folder, texts, spec=f"bertscore:model={TINY}"):
    tg.score(*texts, spec, out=folder)
    # The first release wrote no such column.
    for chunk in folder.glob("rows/*"):
        pq.write_table(pq.read_table(chunk).drop_columns("reasoning:answers"), chunk)
    return folder


def scored_again(base, new):
    summary = tg.compare(base, new).summary
    assert [entry["delta"] for entry in summary["comparisons"]] == pytest.approx([0] * 3, abs=1e-6)
    return any("scored again" in warning for warning in summary["warnings"])


def test_english_in_nfc_is_used_as_it_is_and_resumes(tmp_path):
    assert not scored_again(first_release(tmp_path, ENGLISH), tg.score(*ENGLISH))
    tg.score(*ENGLISH, out=tmp_path)


def test_nfd_is_scored_again_and_does_not_resume(tmp_path):
    texts = [unicodedata.normalize("NFD", text) for text in ENGLISH[0]], ENGLISH[1]
    assert scored_again(first_release(tmp_path / "old", texts), tg.score(*texts))
    with pytest.raises(tg.StorageError, match="reads some of its rows differently"):
        tg.score(*texts, out=tmp_path / "old")
    for _ in range(2):
        tg.score(*texts, out=tmp_path / "new")


def test_german_under_the_english_model_is_scored_again(tmp_path, command):
    assert scored_again(first_release(tmp_path / "old", GERMAN), tg.score(*GERMAN))
    done = command("monitor", write_rows(tmp_path / "log.jsonl", *GERMAN), "--baseline", "old", "--store", "store")
    assert "scored again" in done.err
    assert f"model={OTHER}" in (tmp_path / "store/manifest.json").read_text()


def test_a_store_that_began_with_the_english_model_goes_on(tmp_path, command):
    tg.score(*GERMAN, f"bertscore:model={TINY}", out=tmp_path / "old")
    words = "monitor", write_rows(tmp_path / "log.jsonl", *GERMAN), "--baseline", "old", "--store", "store"
    began = command(*words)
    first_release(tmp_path / "old", GERMAN)
    assert command(*words).status == began.status != 2
    assert f"model={OTHER}" in (tmp_path / "store/manifest.json").read_text()


def test_a_run_with_the_right_model_and_no_language_in_its_signature_compares(tmp_path):
    assert not scored_again(first_release(tmp_path, GERMAN, f"bertscore:model={OTHER}"), tg.score(*GERMAN))


def test_the_cache_keeps_nfd_apart_from_what_the_first_release_kept():
    rows = [tg.Row(id="1", candidate=unicodedata.normalize(form, "é"), references=("a",)) for form in ("NFC", "NFD")]
    assert [tg.BERTScore().reads(row) == (row.candidate, row.references) for row in rows] == [True, False]
