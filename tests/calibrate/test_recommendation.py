"""What `calibrate` recommends, and from which rows."""

import csv
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import ROOT

import textgauge as tg

EXAMPLE = ROOT / "examples/rated.csv"
QUALITY, NOISE, OTHER_NOISE = np.random.default_rng(0).normal(size=(3, 400))
pytestmark = pytest.mark.filterwarnings("ignore::textgauge.TextgaugeWarning")


def calibrated(human, columns=None, **scores):
    metrics = [tg.Column(name=name) for name in scores]
    return tg.calibrate(
        tg.score(["text"] * len(human), metrics=metrics, columns=scores | (columns or {})), human
    ).summary


@pytest.mark.parametrize(("human", "measure"), [("correct", "auc"), ("stars", "spearman")])
def test_the_score_that_agrees_best_is_recommended_with_its_bias(command, human, measure):
    found = json.loads(command("calibrate", EXAMPLE, "-m", "rouge", "--human", human, "--format", "json").out)
    agreement = {name: score[measure]["value"] for name, score in found["scores"].items()}
    assert agreement[found["best"]] == max(agreement.values()) > agreement["rouge.2"]
    assert "underrates the system wordy" in found["recommendation"]
    assert all(0 < (score.get("passed") or 0.5) < 1 for score in found["scores"].values())


def test_a_biased_score_that_agrees_best_beats_one_that_is_trusted():
    system = np.arange(400) % 2
    found = calibrated(
        QUALITY, {"system": system}, fair=QUALITY + 0.7 * NOISE, best=QUALITY + 0.6 * system + 0.1 * OTHER_NOISE
    )
    assert [score["verdict"] for score in found["scores"].values()] == ["trust", "partly"]
    assert found["recommendation"].startswith("Use best.") and "overrates the system 1" in found["recommendation"]


def test_a_score_with_no_useful_threshold_has_none_and_is_not_recommended_for_deciding():
    # Every bad row scores 0, but so do three times as many good ones.
    bad, doubted = np.arange(400) < 20, np.arange(400) < 80
    found = calibrated(~bad, ranks=~doubted * 1.0, noise=NOISE)
    score = found["scores"]["ranks"]
    assert score["auc"]["low"] > 0.85
    assert (found["best"], score["threshold"], score["verdict"]) == ("ranks", None, "partly")
    assert "Use " not in found["recommendation"] and "do not pass or fail rows" in found["recommendation"]


def test_no_threshold_parts_scores_that_differ_only_in_rounding():
    good = np.arange(400) % 2 == 0
    assert calibrated(good, score=np.where(good, 0.1 + 0.2, 0.3))["scores"]["score"]["threshold"] is None


def test_picked_rows_are_in_no_figure():
    score, picked = QUALITY + NOISE, QUALITY + NOISE < -1
    human = np.where(OTHER_NOISE > 1, np.nan, QUALITY)
    found = calibrated(human, {"sample": np.where(picked, "picked", "random")}, score=score)
    alone, rated = calibrated(human[~picked], score=score[~picked]), ~picked & ~np.isnan(human)
    assert found["scores"]["score"]["pearson"]["value"] == pytest.approx(stats.pearsonr(score[rated], human[rated])[0])
    assert found["scores"]["score"]["human_mean"] == pytest.approx(alone["scores"]["score"]["human_mean"])
    assert (found["rows"], found["picked"], found["human"]) == (alone["rows"], picked.sum(), alone["human"])
    with pytest.raises(tg.InputError, match="random="):
        calibrated(human, {"sample": ["picked"] * 400}, score=score)


def test_the_command_that_review_prints_calibrates_the_runs_own_scores(command):
    specs = ["chrf++", "wer", "rouge:stem=true", "cider", "terms:required=the|is a", "column:name=stars"]
    command("score", EXAMPLE, *(word for spec in specs for word in ("-m", spec)), "--out", "run")
    printed = command("review", "run", "--top", 5, "--random", 30, "--out", "my sheet.csv").out
    with Path("my sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"rating": row["stars"]} for row in csv.DictReader(file)]
    with Path("my sheet.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    done = command(*shlex.split(printed.partition("run: textgauge ")[2]), "--format", "json")
    scores, drawn = json.loads(done.out)["scores"], [row for row in rows if row["sample"] == "random"]
    assert list(scores) == list(tg.load_run("run").names)
    for name in ("chrf++", "wer", "rouge.l", "cider"):
        expected = stats.pearsonr(*([float(row[key].lstrip("'")) for row in drawn] for key in (name, "rating")))[0]
        assert scores[name]["pearson"]["value"] == pytest.approx(expected)
