"""`tg.calibrate` and `textgauge calibrate`, on columns whose relation to the ratings is known."""

import json
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats
from support import ROOT, write_rows

import textgauge as tg

EXAMPLE = ROOT / "examples/rated.csv"
ROWS = 400
QUALITY, NOISE, OTHER_NOISE, TRAIT = np.random.default_rng(0).normal(size=(4, ROWS))
GOOD, FAIR = QUALITY + 0.4 * NOISE, QUALITY + 1.6 * OTHER_NOISE
LABELS = QUALITY > 0
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def scored(lower=(), texts=None, **scores):
    metrics = [tg.Column(name=name, lower_is_better=name in lower) for name in scores]
    return tg.score(texts or ["text"] * len(next(iter(scores.values()))), metrics=metrics, columns=scores)


def summary(human, *, run=None, **scores):
    found = tg.calibrate(scored(**scores), human, **(run or {})).summary
    json.dumps(found, allow_nan=False)
    return found


def test_ratings_give_scipys_correlations_and_a_verdict_for_each_score():
    found = summary(QUALITY.round(), noise=NOISE, good=GOOD, fair=FAIR)
    for key, oracle in [("pearson", stats.pearsonr), ("spearman", stats.spearmanr), ("kendall", stats.kendalltau)]:
        figure = found["scores"]["fair"][key]
        assert figure["low"] < figure["value"] == pytest.approx(oracle(FAIR, QUALITY.round()).statistic)
    assert [score["verdict"] for score in found["scores"].values()] == ["distrust", "trust", "partly"]
    assert [comparison["better"] for comparison in found["comparisons"]] == ["good", "fair", "good"]
    assert found["recommendation"].startswith("Use good.")
    assert found["warnings"] == []


def test_a_score_is_no_better_than_its_copy():
    (comparison,) = summary(QUALITY, good=GOOD, copy=3 * GOOD)["comparisons"]
    assert (comparison["p"], comparison["better"]) == (1, None)


@pytest.mark.parametrize("human", [QUALITY, LABELS], ids=["ratings", "labels"])
@pytest.mark.parametrize("score", [NOISE, -GOOD, np.full(ROWS, 0.1)], ids=["noise", "backwards", "constant"])
def test_a_useless_metric_is_not_to_be_trusted(human, score):
    assert summary(human, useless=score)["recommendation"].startswith("Do not trust this metric here")


def test_lower_is_better_keeps_the_sign_and_turns_the_judgement():
    found = summary(QUALITY, errors=-GOOD, fair=FAIR, lower=["errors"])
    assert found["scores"]["errors"]["pearson"]["value"] == pytest.approx(-np.corrcoef(GOOD, QUALITY)[0, 1])
    assert found["comparisons"][0]["better"] == found["best"] == "errors"
    assert summary(-QUALITY, good=GOOD, run={"human_lower_is_better": True})["scores"]["good"]["verdict"] == "trust"

    errors, good = summary(LABELS, errors=-GOOD, good=GOOD, lower=["errors"])["scores"].values()
    faults = summary(~LABELS, good=GOOD, run={"human_lower_is_better": True})["scores"]["good"]
    assert errors["auc"] == good["auc"] == faults["auc"]
    assert -errors["threshold"] == good["threshold"] == faults["threshold"]
    assert f"errors <= {errors['threshold']}" in errors["advice"]


def test_labels_give_a_threshold_and_a_reliability_curve():
    found = summary(LABELS, good=GOOD)["scores"]["good"]
    passes = found["threshold"] <= GOOD
    assert np.mean(passes == LABELS) == max(np.mean((cut <= GOOD) == LABELS) for cut in GOOD)
    assert found["accuracy"]["low"] < found["accuracy"]["value"] < np.mean(passes == LABELS)
    assert found["precision"]["value"] == pytest.approx(LABELS[passes].mean(), abs=0.04)
    assert found["recall"]["value"] == pytest.approx(passes[LABELS].mean(), abs=0.04)
    shares = LABELS[np.argsort(GOOD)].reshape(10, -1).mean(axis=1)
    assert [part["human"]["value"] for part in found["reliability"]] == pytest.approx(shares)


@pytest.mark.parametrize(
    "written",
    [
        np.where(LABELS, " Yes", "no").tolist(),
        pd.Series(np.where(LABELS, "pass", "FAIL"), index=range(ROWS, 0, -1)),
        pa.chunked_array([np.where(LABELS, "TRUE", "FALSE")]),
        pd.DataFrame({"a": LABELS, "b": LABELS, "c": NOISE > 0}),
    ],
    ids=["list", "series", "arrow", "majority"],
)
def test_labels_are_read_as_people_write_them(written):
    assert summary(written, good=GOOD)["scores"] == summary(LABELS * 1.0, good=GOOD)["scores"]


@pytest.mark.parametrize("human", [[1] * 50, [3.5] * 50, [1, *[None] * 49], [2, 4, *[""] * 48]])
def test_ratings_that_cannot_tell_give_no_verdict(human):
    run = {"by": {"half": np.arange(50) % 2}, "system": np.arange(50) % 5}
    found = summary(human, good=GOOD[:50], fair=FAIR[:50], run=run)
    assert found["scores"]["good"]["verdict"] == "unknown"
    assert any("fewer than 200" in warning for warning in found["warnings"])


@pytest.mark.parametrize("human", [QUALITY, LABELS], ids=["ratings", "labels"])
def test_one_cluster_or_one_score_gives_no_interval(human):
    run = {"cluster": ["one"] * ROWS, "by": {"half": np.arange(ROWS) % 2}, "system": np.arange(ROWS) % 5}
    found = summary(human, good=GOOD, lone=[1, *[None] * (ROWS - 1)], run=run)
    assert [score["verdict"] for score in found["scores"].values()] == ["unknown", "unknown"]
    assert found["comparisons"][0]["better"] is None


def test_unscored_rows_are_counted_apart_and_comparisons_use_common_rows():
    found = summary(QUALITY, good=GOOD, patchy=np.where(np.arange(ROWS) < 100, np.nan, GOOD))
    patchy = found["scores"]["patchy"]
    assert (patchy["rows"], patchy["unscored"]) == (300, 100)
    assert patchy["pearson"]["value"] == pytest.approx(np.corrcoef(GOOD[100:], QUALITY[100:])[0, 1])
    assert (found["comparisons"][0]["rows"], found["comparisons"][0]["p"]) == (300, 1)


def test_copies_of_a_row_in_one_cluster_add_no_certainty():
    once = summary(QUALITY, fair=FAIR)["scores"]["fair"]
    run = {"cluster": np.repeat(np.arange(ROWS), 4)}
    copied = summary(np.repeat(QUALITY, 4), fair=np.repeat(FAIR, 4), run=run)["scores"]["fair"]
    for key in ("pearson", "spearman", "kendall"):
        assert copied[key] == pytest.approx(once[key], abs=1e-9)


@pytest.mark.parametrize("count", [4, 40])
def test_slices_and_their_mean_skip_those_where_agreement_is_undefined(count):
    docs = np.arange(ROWS) % count
    found = summary(np.where(docs == 0, 3, QUALITY), fair=FAIR, run={"by": {"doc": docs}})
    each = [stats.spearmanr(FAIR[docs == doc], QUALITY[docs == doc]).statistic for doc in range(1, count)]
    mean = found["mean_by"]["doc"]["fair"]
    assert (mean["slices"], mean["skipped"]) == (count - 1, 1)
    assert mean["spearman"]["low"] < mean["spearman"]["value"] == pytest.approx(np.mean(each))
    assert found["by"]["doc"]["1"]["scores"]["fair"]["spearman"]["value"] == pytest.approx(each[0])


def test_dates_and_missing_values_are_slices_too():
    days = pd.to_datetime(pd.Series(["2024-05-01", None] * (ROWS // 2)))
    dated, undated = summary(QUALITY, good=GOOD, run={"by": {"day": days}})["by"]["day"]
    assert (dated[:10], undated) == ("2024-05-01", "(none)")


def test_systems_are_ranked_and_a_favoured_one_is_named():
    systems = np.arange(ROWS) % 8
    human = QUALITY + systems / 4
    fair = human + 0.4 * NOISE
    found = summary(human, fair=fair, partial=fair + (systems == 2), run={"system": systems})["scores"]
    means = [values.reshape(-1, 8).mean(axis=0) for values in (fair, human)]
    assert found["fair"]["system_level"]["kendall"]["value"] == pytest.approx(stats.kendalltau(*means).statistic)
    low, high = stats.pearsonr(*means).confidence_interval()
    assert found["fair"]["system_level"]["pearson"] == pytest.approx(
        {"value": np.corrcoef(*means)[0, 1], "low": low, "high": high}
    )
    assert found["partial"]["bias"]["systems"]["2"]["value"] == pytest.approx(1, abs=0.15)
    assert "overrates the system 2." in found["partial"]["advice"]
    assert not any(gain["biased"] for gain in found["fair"]["bias"]["systems"].values())


def test_length_is_a_bias_only_beyond_what_people_do():
    truth = QUALITY + TRAIT
    texts = ["x" * round(100 + 20 * length) for length in TRAIT]
    scores = {"fair": truth + OTHER_NOISE, "long": truth + OTHER_NOISE + 2 * TRAIT, "short": QUALITY}
    found = summary(truth + NOISE, texts=texts, **scores)["scores"]
    assert [score["bias"]["length"]["biased"] for score in found.values()] == [False, True, True]
    assert "favours long answers" in found["long"]["advice"]
    assert "favours short answers" in found["short"]["advice"]


def test_a_few_ratings_and_a_good_score_estimate_the_mean_of_all_rows():
    found = summary(pd.array([*LABELS[:100], *[None] * 300], dtype="boolean"), good=50 + 20 * GOOD)
    alone, powered = found["human"]["mean"], found["scores"]["good"]["human_mean"]
    assert alone["value"] == LABELS[:100].mean()
    assert powered["low"] < LABELS.mean() < powered["high"]
    assert powered["high"] - powered["low"] < 0.85 * (alone["high"] - alone["low"])
    assert any("random sample" in warning for warning in found["warnings"])


_REFUSED = pytest.mark.xfail(
    strict=True, raises=tg.InputError, reason="Among True and False, a number is refused, and not only pointed out."
)


@pytest.mark.parametrize("kind", [int, pytest.param(bool, marks=_REFUSED)])
def test_a_total_below_ones_and_zeros_is_pointed_out(kind):
    found = summary([*map(kind, LABELS[:-1]), 36], good=GOOD)
    assert any(f"Only the row with id {len(LABELS)} has a rating other" in text for text in found["warnings"])


@pytest.mark.parametrize(
    ("human", "message"),
    [
        ([1, 2], "3 rows but human has 2"),
        ([1, "meh", 2], r"row 2 \(id 2\), 'human': 'meh' is neither"),
        ([5, "good", 2], "row 2 .* 'good' stands among ratings"),
        ([True, False, 36], "row 3 .* 36 stands among yes/no labels. If it is a total"),
        (["?", "x", "?"], r"row 1 .* Other such cells \(2\) hold 'x', '\?'"),
        ([None, "", np.nan], "no rating in 'human'"),
        ("god", "no column 'god'.*Did you mean 'good'"),
        ({1, 2, 3}, "human is a set"),
    ],
)
def test_unusable_ratings_are_refused(human, message):
    with pytest.raises(tg.InputError, match=message):
        tg.calibrate(scored(good=[1, 2, 3]), human)


def test_a_calibration_warns_and_pickles():
    with pytest.warns(tg.TextgaugeWarning, match="fewer than 30 clusters"):
        found = tg.calibrate(scored(good=GOOD), QUALITY, cluster=np.arange(ROWS) % 5)
    assert pickle.loads(pickle.dumps(found)).recommendation == found.recommendation


def test_a_file_its_run_and_python_agree(command):
    flags = ["--human", "correct", "--cluster", "question", "--by", "system", "--format", "json"]
    from_file = command("calibrate", EXAMPLE, "-m", "chrf", "-m", "contains", "--out", "run", *flags)
    from_run = command("calibrate", "run", *flags)
    assert (from_file.status, from_file.out, from_file.err) == (0, from_run.out, from_run.err)
    assert json.loads(from_run.out) == tg.calibrate("run", "correct", cluster="question", by="system").summary
    assert list(json.loads(command("calibrate", "run", "-m", "chrf", *flags).out)["scores"]) == ["chrf"]
    assert "has no score 'bleu'" in command("calibrate", "run", "-m", "bleu", *flags).err
    assert "Leave out --column" in command("calibrate", "run", "--column", "a=b", *flags).err
    assert "48 rows in 16 clusters" in command("calibrate", "run", "--human", "stars").out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--human", "star"], "Did you mean 'stars'?"),
        (["--human", "labelled_by"], "rated.csv, data row 1 (id 1-terse), 'labelled_by': 'model' is neither"),
        (["--human", "stars", "--cluster", "doc"], "'doc' for --cluster"),
    ],
)
def test_columns_are_checked_before_any_model_is_sought(command, flags, message):
    finished = command("calibrate", EXAMPLE, "-m", "bertscore:model=./absent", *flags)
    assert finished.status == 2
    assert message in finished.err


def test_the_table_ends_with_the_recommendation_and_keeps_text_as_text(command, tmp_path):
    ratings = {"first": [*QUALITY[:300], *[""] * 100], "second": [*QUALITY[:300] + 2, *[None] * 100]}
    topics = ["[bold]\x1b[2J"] * ROWS
    data = write_rows(tmp_path / "rows.jsonl", ["a"] * ROWS, ["b"] * ROWS, good=GOOD, topic=topics, **ratings)
    out = command(
        "calibrate", data, "-m", "column:name=good", "--human", "first", "--human", "second", "--by", "topic"
    ).out
    assert r"[bold]\x1b[2J" in out
    assert f"{QUALITY[:300].mean() + 1:.3f} (" in out
    assert out.splitlines()[-1].startswith("good follows people closely")


def test_the_table_gives_each_slices_mean_rating(command):
    out = command("calibrate", EXAMPLE, "-m", "chrf", "--human", "stars", "--by", "system").out
    for system, mean in pd.read_csv(EXAMPLE).groupby("system")["stars"].mean().items():
        assert any(system in line and f"{mean:.3f} (" in line for line in out.splitlines())
