"""A run that the first release stored, whose metrics have later revisions now."""

import json
import shutil

import pyarrow.parquet as pq
import pytest
from fake_llm import FakeLLM, verdict
from support import DATA

import textgauge as tg

ROWS = DATA / "earlier-rows.jsonl"
LEXICAL = ["exact", "contains", "chrf", "bleu", "wer"]


@pytest.fixture
def old(tmp_path):
    """A copy of the run, which no test may change."""

    def files():
        return {path: path.read_bytes() for path in run.rglob("*") if path.is_file() and path.name != ".lock"}

    run = shutil.copytree(DATA / "run-v1-rev1", tmp_path / "old")
    before = files()
    yield run
    assert files() == before


def test_it_opens_with_its_stored_values(command, old):
    printed, table = json.loads((old / "manifest.json").read_text())["summary"], pq.read_table(old / "rows")
    run = tg.load_run(old, by="topic")
    assert run.names == tuple(printed["scores"])
    for name in run.names:
        assert run[name].tolist() == table[name].to_pylist()
        assert run.summary["scores"][name] == printed["scores"][name]
        for topic, part in printed["by"]["topic"].items():
            assert run.summary["by"]["topic"][topic]["scores"][name]["value"] == part["scores"][name]["value"]
    assert command("report", old, "--min", "facts=0.9").status == 0
    assert command("report", old, old, "--out", "both.html").status == 0
    assert command("export", old, "--out", "star").status == 0
    assert pq.read_table("star/totals.parquet")["value"].to_pylist() == [s["value"] for s in printed["scores"].values()]


@pytest.mark.parametrize("new", ["run", "file", "itself"])
def test_compare_scores_it_again_as_todays_command_would(command, old, new):
    metrics = [word for name in LEXICAL for word in ("-m", name)]
    today = json.loads(command("score", ROWS, *metrics, "--out", "new", "--format", "json").out)["scores"]
    other = {"run": "new", "file": ROWS, "itself": old}[new]
    done = command("compare", old, other, *metrics * (new != "run"), "--max-drop", "exact=0.01", "--format", "json")
    assert done.status == 0, done.err
    found = {e["score"]: (e["base"], e["delta"], e["signature"]) for e in json.loads(done.out)["comparisons"]}
    assert found == {name: (today[name]["value"], 0, today[name]["signature"]) for name in LEXICAL}
    assert (found["exact"][0], found["contains"][0]) == (2 / 6, 3 / 6)
    assert all(f"scores of {name} are of an earlier revision" in done.err for name in LEXICAL)


def test_a_setting_that_was_chosen_then_or_now_is_used(old, tmp_path):
    changed = shutil.copytree(old, tmp_path / "changed")
    manifest = changed / "manifest.json"
    manifest.write_text(manifest.read_text().replace("beta=2", "beta=1"))
    signature = tg.compare(changed, ROWS, metrics="chrf:word_order=2").summary["comparisons"][0]["signature"]
    assert "word_order=2,beta=1" in signature


def test_it_is_not_resumed(command, old):
    done = command("score", ROWS, "-m", "exact", "--out", old)
    assert (done.status, "another revision" in done.err) == (2, True)


def test_a_signature_of_an_earlier_revision_scores_as_today_and_a_later_one_is_refused(command):
    done = command("score", ROWS, "-m", "exact:normalize=true,against=reference,rev=1", "--format", "json")
    assert (json.loads(done.out)["scores"]["exact"]["value"], "has changed" in done.err) == (2 / 6, True)
    assert command("score", ROWS, "-m", "exact:rev=99").status == 2


def test_a_run_that_scored_reasoning_is_scored_again_whatever_its_revision(tmp_path):
    candidates = ["<think>Maybe at ten.</think>At nine."] * 3
    new = tg.score(candidates, ["At nine."] * 3, "rouge")
    tg.score(candidates, ["At nine."] * 3, "rouge", keep_reasoning=True, out=tmp_path)
    # The first release wrote no such column.
    for chunk in tmp_path.glob("rows/*"):
        pq.write_table(pq.read_table(chunk).drop_columns("reasoning:answers"), chunk)
    assert tg.load_run(tmp_path)["rouge.l"].max() < 1
    found = tg.compare(tmp_path, new, max_drop=0.01)
    assert (found.verdict, {entry["base"] for entry in found.summary["comparisons"]}) == ("pass", {1})


def test_an_llms_earlier_verdicts_are_asked_again_only_of_an_endpoint_that_is_named(tmp_path, monkeypatch):
    with FakeLLM() as llm:
        llm.play(verdict("fail"))
        tg.score(["a", "b"], ["a", "b"], llm.spec(), out=tmp_path)
        monkeypatch.setattr(tg.LLM, "revision", tg.LLM.revision + 1)
        llm.play(verdict("pass"))
        new, calls = tg.score(["a", "b"], ["a", "b"], llm.spec()), len(llm.requests)
        as_stored = tg.compare(tmp_path, tmp_path).summary
        assert (as_stored["comparisons"][0]["base"], "as it was stored" in as_stored["warnings"][0]) == (0, True)
        with pytest.raises(tg.SettingsError, match="only to an endpoint that you name"):
            tg.compare(tmp_path, new)
        assert len(llm.requests) == calls
        again = tg.compare(tmp_path, new, metrics=llm.spec()).summary
    assert (again["comparisons"][0]["base"], again["usage"]["llm"]["calls"]) == (1, 2)
