"""`textgauge history`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import textgauge as tg

pytestmark = pytest.mark.filterwarnings("ignore::textgauge.TextgaugeWarning")
ROWS = 200
DIFFICULTY = np.random.default_rng(0).normal(0, 1, ROWS)


def store(folder, day, level, metrics="column:name=grade", first_id=0, **keywords):
    """A run whose rows are as hard as every other run's. Returns their grades."""
    grades = DIFFICULTY + level + np.random.default_rng(day).normal(0, 0.5, ROWS)
    ids = range(first_id, first_id + ROWS)
    tg.score(["text"] * ROWS, metrics=metrics, ids=ids, columns={"grade": grades}, out=folder, **keywords)
    edit(folder, started=f"2026-03-{day:02}T09:00:00+00:00", finished=f"2026-03-{day:02}T09:05:00+00:00")
    return grades


def edit(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The names sort against the order in time, and the score falls at the fourth run."""
    folder = tmp_path_factory.mktemp("history") / "runs"
    levels = dict(zip("fedcba", [0, 0, 0, -0.3, -0.3, -0.3], strict=True))
    grades = {
        name: store(folder / name, day, level, tags={"prompt": f"v{day}"})
        for day, (name, level) in enumerate(levels.items(), 1)
    }
    edit(folder / "c", commit="c0ffee" + "0" * 34)
    return folder, grades


def test_a_step_is_found_at_its_run_by_a_paired_test(runs):
    folder, grades = runs
    summary = tg.history(folder).summary
    assert [(run["name"], run["tags"]["prompt"]) for run in summary["runs"]] == [
        (name, f"v{day}") for day, name in enumerate("fedcba", 1)
    ]
    entry = summary["scores"]["grade"]
    assert (entry["moved_at"], summary["runs"][3]["commit"][:6]) == (["c"], "c0ffee")
    assert [point["value"] for point in entry["points"]] == pytest.approx([g.mean() for g in grades.values()])
    step, expected = entry["points"][3], stats.ttest_rel(grades["c"], grades["d"]).confidence_interval(1 - 0.05 / 9)
    assert (step["since"], step["change"]) == ("d", "worse")
    assert (step["delta_low"], step["delta_high"]) == pytest.approx(tuple(expected), abs=0.01)


def test_a_drift_too_slow_for_any_one_step_is_found(tmp_path):
    for day in range(1, 9):
        store(tmp_path / f"day{day}", day, 0.04 * day)
    points = tg.history(tmp_path).summary["scores"]["grade"]["points"]
    assert next((point["change"], point["since"]) for point in points if point["change"]) == ("better", "day1")


def test_a_change_of_settings_is_not_taken_for_a_move(tmp_path):
    for day, (text, metric) in enumerate([("Yes", "cer"), ("Yes", "cer:lowercase=true"), ("No", "cer:lowercase=true")]):
        tg.score([text] * 40, ["yes"] * 40, metric, out=tmp_path / f"run{day}", cluster="id")
    summary = tg.history(tmp_path).summary
    assert [point["since"] for point in summary["scores"]["cer"]["points"]] == [None, None, "run1"]
    assert summary["scores"]["cer"]["moved_at"] == ["run2"]
    assert any("cer has another signature in run1 than in run0" in text for text in summary["warnings"])


def test_other_rows_are_compared_unpaired_and_unfinished_runs_are_left_out(tmp_path):
    store(tmp_path / "a", 1, 0), store(tmp_path / "b", 2, 1, first_id=1000), store(tmp_path / "c", 3, 0)
    edit(tmp_path / "c", finished=None)
    summary = tg.history(tmp_path, tmp_path / "a").summary
    assert ([run["name"] for run in summary["runs"]], summary["scores"]["grade"]["moved_at"]) == (["a", "b"], ["b"])
    assert [("is left out" in text, "b has other rows than a" in text) for text in summary["warnings"]] == [
        (True, False),
        (False, True),
    ]


def test_a_first_release_run_has_no_commit(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "data" / "run-v1", tmp_path / "old")
    (run,) = tg.history(tmp_path).summary["runs"]
    assert (run["commit"], run["tags"]) == (None, {"sample": "format-1"})


def test_the_command_and_python_agree(command, runs):
    folder = runs[0]
    found = tg.history(folder)
    assert json.loads(command("history", *folder.iterdir(), "--format", "json").out) == found.summary
    printed = command("history", folder, "-m", "grade", "--report", "history.html").out
    assert "grade got worse at “c” (commit c0ffee0)" in printed
    assert "<svg" in Path("history.html").read_text(encoding="utf-8")
    assert found.to_pandas()[["run", "tag.prompt", "change"]].iloc[3].tolist() == ["c", "v4", "worse"]


def test_refusals(runs, tmp_path):
    with pytest.raises(tg.SettingsError, match="Did you mean 'grade'"):
        tg.history(runs[0], metrics="grades")
    with pytest.raises(tg.StorageError, match="holds no finished run"):
        tg.history(tmp_path)
    tg.score(["a", "b"], ["a", "a"], "exact", ids=[1, 1], columns={"system": ["x", "y"]}, out=tmp_path / "both")
    with pytest.raises(tg.InputError, match="holds 2 systems"):
        tg.history(tmp_path)
