"""`calibrate --max-error`: the test behind its bound, the bound itself, and the policy that it writes."""

import json
import pickle
import tomllib

import numpy as np
import pytest
from scipy import stats
from support import ROOT, write_rows

import textgauge as tg
from textgauge.stats.accept_reject import clusters_needed, fewest_clusters, held_out, p_below_zero, widest_band

ROWS = 1000
_UNIFORM, (NOISE, OTHER_NOISE) = np.random.default_rng(0).random(ROWS), np.random.default_rng(1).normal(size=(2, ROWS))
GOOD = _UNIFORM < 0.6
SCORE = 2.6 * GOOD + NOISE
FLAGS = ("-m", "column:name=grade", "--human", "ok", "--max-error", "0.05")
LLM = '[llm]\nbase_url = "http://127.0.0.1:1/v1"  # ours\nmodel = "m"\n'
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::textgauge.TextgaugeWarning")


def calibrated(human=GOOD, *, lower=False, texts=None, columns=None, run=None, **scores):
    metrics = [tg.Column(name=name, lower_is_better=lower) for name in scores]
    result = tg.score(["text"] * len(human), metrics=metrics, columns=scores | (columns or {}), **(texts or {}))
    found = tg.calibrate(result, human, **{"max_error": 0.05} | (run or {}))
    json.dumps(found.summary, allow_nan=False)
    return found


def data(folder, rows=ROWS):
    return write_rows(folder / "rows.jsonl", ["a"] * rows, ["b"] * rows, grade=SCORE[:rows], ok=GOOD[:rows].tolist())


@pytest.mark.parametrize(
    ("rows", "wrong", "limit"), [(1, 0, 0.4), (59, 0, 0.05), (100, 3, 0.0656), (3000, 0, 0.001), (100_000, 4900, 0.05)]
)
def test_for_two_kinds_of_value_the_test_is_the_binomial_one(rows, wrong, limit):
    values = 7 * ((np.arange(rows) < wrong) - limit)
    assert p_below_zero(values, 7 * (1 - limit)) == pytest.approx(stats.binom.cdf(wrong, rows, limit), rel=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_the_p_value_is_the_chance_that_it_is_defined_as(seed):
    generator = np.random.default_rng(seed)
    values = generator.uniform(-1.2, 1, 25).round(1)
    sums = generator.dirichlet(np.ones(26), 50_000) @ np.append(values, 2)
    assert p_below_zero(values, 2) == pytest.approx(np.mean(sums >= 0), abs=0.007)


@pytest.mark.parametrize("limit", [0.01, 0.05, 0.1, 0.2, 0.45])
def test_a_perfect_score_takes_just_the_fewest_clusters(limit):
    def band(count):
        return widest_band({"s": np.ones(count)}, np.ones(count, bool), np.arange(count), limit)

    assert band(fewest_clusters(limit))
    assert not band(fewest_clusters(limit) - 1)


def test_the_bound_holds_when_whole_clusters_err_and_there_are_scores_to_choose_from():
    """Every band of every score is wrong on 6% of rows, so any band breaks the limit."""
    generator, clusters, declared, undeclared = np.random.default_rng(0), np.repeat(np.arange(120), 8), 0, 0
    for _ in range(200):
        good = generator.random(120) < 0.5
        merits = {name: (good ^ (generator.random(120) < 0.06))[clusters] * 1.0 for name in "abc"}
        declared += bool(widest_band(merits, good[clusters], clusters, 0.05))
        undeclared += bool(widest_band(merits, good[clusters], np.arange(960), 0.05))
    assert declared <= 10 < undeclared


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_bands_keep_to_the_limit_and_settle_most_rows_whatever_the_classes(rate):
    generator, errors, shares = np.random.default_rng(0), [], []
    for _ in range(30):
        good = generator.random(1500) < rate
        band = widest_band({"s": 2.6 * good + generator.normal(size=1500)}, good, np.arange(1500), 0.05)
        rejected, accepted = stats.norm.cdf(band.low, [0, 2.6]), stats.norm.sf(band.high, [0, 2.6])
        shares.append((rejected + accepted) @ [1 - rate, rate])
        errors.append((rate * rejected[1] + (1 - rate) * accepted[0]) / shares[-1])
    assert np.count_nonzero(np.array(errors) > 0.05) <= 4
    assert np.median(shares) > 0.75


def test_the_number_of_labels_asked_for_is_mostly_enough():
    generator, enough = np.random.default_rng(0), []

    def sample(count):
        good = generator.random(count) < 0.6
        return {"s": 2.6 * good + generator.normal(size=count)}, good, np.arange(count), 0.05

    for _ in range(40):
        if needed := clusters_needed(*sample(100)):
            enough.append(bool(widest_band(*sample(needed))))
    assert len(enough) > 30
    assert np.mean(enough) > 0.6


@pytest.mark.parametrize(
    ("score", "lower"),
    [
        (SCORE, False),
        (-SCORE.round(), True),
        (GOOD * 1.0, False),
        (1 - GOOD, True),
        (SCORE * 1e-30, False),
        (1 + (SCORE * 2).round() * 2.0**-52, False),
        (np.where(OTHER_NOISE > 1, np.nan, SCORE.round() / 3), False),
    ],
    ids=["plain", "ties", "0/1", "0/1 lower", "tiny", "last bit", "unscored"],
)
def test_the_saved_policy_decides_as_it_was_calibrated(score, lower, tmp_path):
    found = calibrated(grade=score, lower=lower)
    pickle.loads(pickle.dumps(found)).save_policy(tmp_path / "policy.toml")
    assert tomllib.loads((tmp_path / "policy.toml").read_text()) == {"version": 1, **found.policy}
    tested = held_out(np.arange(ROWS))
    rows = [{"candidate": "text", "grade": None if np.isnan(value) else value} for value in score[tested].tolist()]
    with tg.Gate(tmp_path / "policy.toml") as gate:
        decisions = np.array([one.decision for one in gate.decide(rows)])
    for key, truth in (("accept", True), ("reject", False)):
        counts = {"rows": (decisions == key).sum(), "wrong": (GOOD[tested][decisions == key] != truth).sum()}
        assert found.summary["policy"]["held_out"][key] == counts
        assert counts["rows"] > 0


def test_the_score_that_settles_most_is_chosen_whichever_way_the_labels_point():
    found = calibrated(noise=NOISE, weak=1.5 * GOOD + OTHER_NOISE, grade=SCORE)
    assert found.policy == calibrated(grade=SCORE).policy
    assert found.policy == calibrated(~GOOD, grade=SCORE, run={"human_lower_is_better": True}).policy


@pytest.mark.parametrize("field", ["question", "source"])
def test_rows_that_share_a_text_count_once(field):
    texts = {f"{field}s": [f"text {number % 40}" for number in range(ROWS)]}
    policy = calibrated(grade=SCORE, texts=texts).summary["policy"]
    assert (policy["score"], policy["cluster"], policy["clusters"]) == (None, field, 40)
    assert f"never wrong needs 78 rows that each have a different {field}" in policy["advice"]
    assert calibrated(grade=SCORE, texts=texts, run={"cluster": "id"}).policy == calibrated(grade=SCORE).policy


def test_unlabelled_rows_and_rows_picked_for_review_are_left_out():
    human = [*GOOD[:600], *~GOOD[600:800], *[None] * 200]
    found = calibrated(human, grade=SCORE, columns={"sample": ["random"] * 600 + ["picked"] * 400})
    assert found.policy["accept"] == calibrated(GOOD[:600], grade=SCORE[:600]).policy["accept"]


@pytest.mark.parametrize(
    ("human", "score", "advice"),
    [
        (GOOD, NOISE, "More labels are unlikely to help"),
        (GOOD, -SCORE, "More labels are unlikely to help"),
        (GOOD, np.ones(ROWS), "More labels are unlikely to help"),
        (GOOD[:90], SCORE[:90], r"about \d+ rows in all"),
        (GOOD[:1], SCORE[:1], "too few labels"),
    ],
    ids=["noise", "backwards", "constant", "few", "one"],
)
def test_without_support_there_is_no_policy(human, score, advice, tmp_path):
    with pytest.warns(tg.TextgaugeWarning, match=advice):
        found = calibrated(human, grade=score)
    assert found.policy is None
    with pytest.raises(tg.InputError, match=advice):
        found.save_policy(tmp_path / "policy.toml")
    assert not list(tmp_path.iterdir())


def test_right_rejections_do_not_excuse_an_accept_line_that_errs_beyond_the_limit():
    passes = OTHER_NOISE > 1.3
    policy = calibrated(passes & (_UNIFORM < 0.85), grade=passes * 1.0).policy
    assert (policy["accept"], policy["reject"]) == ([], ["grade < 0.5"])


def test_a_reject_line_that_errs_beyond_the_limit_is_pointed_out():
    passes = OTHER_NOISE < 1.3
    warnings = calibrated(passes | (_UNIFORM > 0.85), grade=passes * 1.0).summary["warnings"]
    assert any("together" in warning and "rejects" in warning for warning in warnings)


def test_a_function_serves_a_gate_but_no_file(tmp_path):
    def short(candidate):
        return len(candidate) < 5

    found = tg.calibrate(tg.score(np.where(GOOD, "yes", "far too long"), metrics=[short]), GOOD, max_error=0.05)
    with tg.Gate(found.policy) as gate:
        assert [gate.check(text).decision for text in ("no", "much longer")] == ["accept", "reject"]
    with pytest.raises(tg.SettingsError, match="Python function"):
        found.save_policy(tmp_path / "policy.toml")


def test_a_renamed_metric_keeps_its_name_and_one_weighted_by_the_corpus_is_left_out(tmp_path):
    references = [f"the answer is number {number}" for number in range(200)]
    candidates = np.where(GOOD[:200], references, "no idea")
    result = tg.score(candidates, references, ["cider", "chrf++"])
    found = tg.calibrate(result, GOOD[:200], max_error=0.05, cluster="id")
    assert any("cannot use cider" in warning for warning in found.summary["warnings"])
    found.summary["human"]["column"] = 'ok\naccept = ["chrf++ >= 0"]\x00'
    found.save_policy(tmp_path / "policy.toml")
    with tg.Gate(tmp_path / "policy.toml") as gate:
        assert [gate.check(text, "it is four").decision for text in ("it is four", "?")] == ["accept", "reject"]
    with pytest.raises(tg.SettingsError, match="Set idf_corpus"):
        tg.calibrate(tg.score(candidates, references, ["cider"]), GOOD[:200], max_error=0.05)


def test_the_command_writes_a_policy_and_keeps_its_llm_table(command, tmp_path):
    path = tmp_path / "policy.toml"
    first = command("calibrate", data(tmp_path), *FLAGS, "--policy-out", path, "--format", "json", "--out", "run")
    policy = json.loads(first.out)["policy"]
    assert (first.status, tomllib.loads(path.read_text())["accept"]) == (0, policy["accept"])
    assert policy["advice"] in " ".join(line.removeprefix("# ") for line in path.read_text().splitlines())

    path.write_text(f'accept = ["old > 1"]\n{LLM}', encoding="utf-16", newline="\r\n")
    second = command("calibrate", "run", *FLAGS[2:], "--policy-out", path, "--overwrite")
    assert "keeps its [llm] table" in second.err
    assert policy["reject"][0] in second.out
    assert tomllib.loads(path.read_text())["accept"] == policy["accept"]
    assert path.read_text().endswith(LLM)

    (tmp_path / "summary.json").write_text(first.out)
    assert command("report", "summary.json").status == 0
    assert "at most 5% of those are wrong" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_too_few_labels_are_inconclusive_and_leave_the_old_policy(command, tmp_path):
    (path := tmp_path / "policy.toml").write_text(LLM)
    finished = command("calibrate", data(tmp_path, 50), *FLAGS, "--policy-out", path)
    assert (finished.status, path.read_text()) == (3, LLM)
    assert "to prove 5%, even a metric that is never wrong needs 78 rows." in " ".join(finished.out.split())
    assert "was not written" in finished.err


@pytest.mark.parametrize(
    ("flags", "there", "message"),
    [
        (["--human", "stars", "--max-error", "0.05"], "", "needs yes/no labels, and 'stars' has ratings from 1 to 5"),
        (["--human", "correct", "--max-error", "5"], "", "such as 0.05 for 5%"),
        (["--human", "correct", "--max-error", "nan"], "", "cannot be nan"),
        (["--human", "correct"], "", "--max-error 0.05"),
        (["--human", "correct", "--max-error", "0.05"], '{"candidate": "a"}', "was not written by"),
        (["--human", "correct", "--max-error", "0.05"], 'metrics = ["chrf"]', "was not written by"),
        (["--human", "correct", "--max-error", "0.05"], 'llm = {model = "m"}', "was not written by"),
    ],
)
def test_what_cannot_work_is_refused_before_any_model_is_sought(command, tmp_path, flags, there, message):
    (path := tmp_path / "policy.toml").write_text(there)
    rated = ROOT / "examples/rated.csv"
    finished = command("calibrate", rated, "-m", "bertscore:model=./absent", *flags, "--policy-out", path)
    assert (finished.status, path.read_text()) == (2, there)
    assert message in " ".join(finished.err.split())


def test_a_policy_of_the_first_version_still_decides():
    with tg.Gate(ROOT / "tests/data/policy-v1.toml") as gate:
        assert [gate.check(text, "Canberra").decision for text in ("It is Canberra.", "Sydney")] == ["accept", "reject"]
