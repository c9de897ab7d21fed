"""`compare --rank`: the order of systems, and the places that each could have."""

import json

import numpy as np
import pytest
import sacrebleu
from scipy import stats
from support import ROOT

import textgauge as tg

EXAMPLE = ROOT / "examples/guides/translation"
FILES = sorted(EXAMPLE.glob("systems/*.txt"))


def ranked(values, metric="column:name=s"):
    base, *others = (tg.score([""] * len(own), None, metric, columns={"s": own}) for own in values)
    named = {str(number): result for number, result in enumerate(others, 1)}
    return tg.compare(base, named, rank=True).summary["ranking"]


def test_systems_stand_in_the_order_of_sacrebleus_scores_and_the_least_ter_is_first(command):
    references = [(EXAMPLE / "reference.txt").read_text().splitlines()]
    done = command(
        "compare", *FILES, "-r", EXAMPLE / "reference.txt", "-m", "chrf", "-m", "ter", "--rank", "--format", "json"
    )
    for score, corpus, sign in ("chrf", sacrebleu.corpus_chrf, -1), ("ter", sacrebleu.corpus_ter, 1):
        expected = {path.stem: corpus(path.read_text().splitlines(), references).score for path in FILES}
        found = {e["system"]: e["value"] for e in json.loads(done.out)["ranking"] if e["score"] == score}
        assert found == pytest.approx(expected)
        assert list(found) == sorted(expected, key=lambda system: sign * expected[system])


def test_a_clear_gap_is_one_that_a_t_test_finds_when_corrected_for_every_pair():
    noise = np.random.default_rng(0).normal(size=(5, 400))
    values = noise - noise.mean(axis=1, keepdims=True) + np.array([[0], [0.05], [0.18], [0.6], [0.62]])
    entries = ranked(values)
    assert [entry["system"] for entry in entries] == ["4", "3", "2", "1", "base"]
    # This gap would count if the test were corrected only for the four comparisons with the base.
    assert 0.05 / 10 < stats.ttest_rel(values[2], values[0]).pvalue < 0.05 / 4
    assert stats.ttest_rel(values[3], values[2]).pvalue < 0.05 / 10
    assert [(entry["best_rank"], entry["worst_rank"]) for entry in entries] == [(1, 2)] * 2 + [(3, 5)] * 3
    assert entries[0]["better_than"] == ["2", "1", "base"]


def test_equal_systems_share_a_rank_and_an_unscored_one_could_have_any():
    entries = ranked([[None] * 3, [1, 2, 3], [1, 2, 3]])
    assert [(e["system"], e["value"], e["rank"], e["best_rank"], e["worst_rank"]) for e in entries] == [
        ("1", 2, 1, 1, 3),
        ("2", 2, 1, 1, 3),
        ("base", None, 3, 1, 3),
    ]


def test_a_stored_run_of_systems_is_ranked_on_its_page(command, tmp_path):
    systems = [word for path in FILES for word in ("-c", path)]
    command("score", *systems, "-r", EXAMPLE / "reference.txt", "-m", "chrf", "--out", "run")
    assert "No clear leader: “c” comes first by chrf" in command("report", "run", "--rank").out
    assert "possible ranks" in (tmp_path / "report.html").read_text()
