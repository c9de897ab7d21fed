"""A run and the cache keep each row's spans, and `explain` finds a run's row again."""

import json

import pytest
from support import DATA, TINY

import textgauge as tg
from textgauge.core.explanation import Findings
from textgauge.metrics.bertscore import reasons
from textgauge.storage.run import read_chunks, read_manifest

SPEC = f"bertscore:model={TINY}"
EXTRA = "Volcanic ash grounded several airlines."
CANDIDATES = [f" The council met on Monday. {EXTRA}", "We left early.", "", "Nobody came."]
REFERENCES = [["Tea is hot.", "The council met on Monday."], "We left early.", "It rained.", None]


def details(run):
    outcomes = [o for chunk in read_chunks(run, read_manifest(run)) for o in chunk.outcomes["bertscore"]]
    return [outcome.details and outcome.details() for outcome in outcomes]


def test_a_run_keeps_what_explain_lists(tmp_path):
    tg.score(CANDIDATES, REFERENCES, SPEC, out=tmp_path)
    *stored, unscored = details(tmp_path)
    assert unscored is None
    assert stored[0]["reference"] == 1
    assert CANDIDATES[0][slice(*Findings.of_details(stored[0]).unsupported[0][:2])] == EXTRA
    for number, kept in enumerate(stored):
        pair = tg.explain(CANDIDATES[number], REFERENCES[number], SPEC)
        for found in (pair, tg.explain(run=tmp_path, id=number + 1)):
            assert [span[1:] for span in found.unsupported] == Findings.of_details(kept).unsupported
            assert [span[1:] for span in found.missing] == Findings.of_details(kept).missing


def test_details_cost_nothing_unless_stored_and_come_back_from_the_cache(tmp_path, monkeypatch, encoded):
    tg.score(CANDIDATES, REFERENCES, SPEC, out=tmp_path / "first", cache=tmp_path / "cache")
    monkeypatch.delattr(reasons, "findings")
    tg.score(CANDIDATES, REFERENCES, SPEC)
    encoded.clear()
    tg.score(CANDIDATES, REFERENCES, SPEC, out=tmp_path / "second", cache=tmp_path / "cache")
    assert not encoded
    assert details(tmp_path / "second") == details(tmp_path / "first")


def test_idf_and_the_source_are_the_runs_own(tmp_path):
    sources = ["The council met on Monday.", "We left.", "It rained.", "The hall was empty."]
    result = tg.score(
        CANDIDATES, REFERENCES, ["chrf", f"{SPEC},idf=true,against=source"], sources=sources, out=tmp_path
    )
    found = tg.explain(run=tmp_path, id="1")
    assert found.scores == {name: result[name][0] for name in result.names}
    assert (found.summary["source"], found.unsupported[0].text) == (sources[0], EXTRA)
    assert found.summary["signatures"]["bertscore"] == result.summary["scores"]["bertscore.f1"]["signature"]
    assert found.summary["warnings"] == []
    assert tg.explain(run=tmp_path, id=1, metrics="chrf").summary["explained_by"] == "overlap"
    assert list(tg.explain(run=tmp_path, id=1, metrics="wer").scores) == ["wer"]


def test_systems_and_absent_ids(command, tmp_path):
    for name, text in [("old", "It rained."), ("new", f"It rained. {EXTRA}"), ("ref", "It rained.")]:
        (tmp_path / f"{name}.txt").write_text(f"Hello.\n{text}\n")
    command("score", "-c", "old.txt", "-c", "new.txt", "-r", "ref.txt", "-m", f"{SPEC},idf=true", "--out", "run")
    (tmp_path / "textgauge.toml").write_text('metrics = ["wer"]')
    asked = "explain", "--run", "run", "--format", "json", "--id"
    systems = read_manifest(tmp_path / "run")["input"]["systems"]
    assert f"--system NAME, with one of: {', '.join(systems)}" in command(*asked, 2).err
    old, new = (json.loads(command(*asked, 2, "--system", system).out) for system in systems)
    assert (old["unsupported"], new["unsupported"][0]["text"], new["explained_by"]) == ([], EXTRA, "bertscore")
    assert "no system 'other'" in command(*asked, 2, "--system", "other").err
    absent = command(*asked, 22)
    assert absent.status == 2
    assert "no row with the id '22'. Did you mean '2'?" in absent.err


def test_repeated_ids_rows_without_a_reference_and_functions(tmp_path):
    tg.score(CANDIDATES, REFERENCES, lambda candidate: len(candidate), ids=["a", "a", "b", "c"], out=tmp_path)
    with pytest.warns(tg.TextgaugeWarning, match="first of them"):
        assert tg.explain(run=tmp_path, id="a").unsupported[0].text == EXTRA
    with pytest.raises(tg.InputError, match="no reference and no source"):
        tg.explain(run=tmp_path, id="c")


@pytest.mark.parametrize(
    ("change", "message"), [((",rev=", ",rev=9"), "rev=9"), ((",rev=", ",trust_remote_code=true,rev="), "trust")]
)
def test_a_signature_that_cannot_be_followed_is_refused(tmp_path, change, message):
    tg.score(CANDIDATES, REFERENCES, SPEC, out=tmp_path)
    manifest = tmp_path / "manifest.json"
    manifest.write_text(manifest.read_text().replace(*change))
    with pytest.raises(tg.SettingsError, match=message):
        tg.explain(run=tmp_path, id=1)


def test_a_row_of_an_earlier_revision_is_scored_again():
    run = DATA / "run-v1-rev1"
    rows = next(read_chunks(run, read_manifest(run))).rows
    now = tg.score([row.candidate for row in rows], [row.references for row in rows], ["exact", "wer"])
    assert list(now["exact"]) != list(tg.load_run(run)["exact"])
    for row, exact, wer in zip(rows, now["exact"], now["wer"], strict=True):
        with pytest.warns(tg.TextgaugeWarning, match="exact, wer are from an earlier textgauge"):
            assert tg.explain(metrics=["exact", "wer"], run=run, id=row.id).scores == {"exact": exact, "wer": wer}


def test_a_run_from_before_details_were_stored():
    run = DATA / "run-v1"
    row = next(read_chunks(run, read_manifest(run))).rows[0]
    assert not any(details(run))
    assert tg.explain(run=run, id=row.id).summary["explained_by"] == "bertscore"
