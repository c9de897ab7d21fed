"""The jobs that start from scores, called from Python, and the types that their summaries declare."""

import csv
import pickle
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

import numpy as np
import pandas as pd
import pytest

import textgauge as tg
from textgauge.analysis.calibration import CalibrationSummary
from textgauge.analysis.comparison import ComparisonSummary

pytestmark = pytest.mark.filterwarnings("ignore::textgauge.TextgaugeWarning")
ROWS = 60


def frame(wrong_every):
    right = np.arange(ROWS) % wrong_every > 0
    references = [f"valve {n} is shut" for n in range(ROWS)]
    return pd.DataFrame(
        {
            "candidate": np.where(right, references, "no idea"),
            "reference": references,
            "ann": [None, *right[1:]],
            "bob": right,
            "stars": 1 + 3 * right + np.arange(ROWS) % 2,
            "topic": ["a", "b", "c"] * (ROWS // 3),
            "author": ["x"] * (ROWS // 2) + ["y"] * (ROWS // 2),
        }
    )


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def conforms(value, kind):
    origin, parts = get_origin(kind), get_args(kind)
    if is_typeddict(kind):
        hints = get_type_hints(kind)
        assert kind.__required_keys__ <= value.keys() <= hints.keys(), kind
        return all(conforms(item, hints[key]) for key, item in value.items())
    if origin in (Union, UnionType):
        return type(None) in parts if value is None else conforms(value, parts[0])
    if origin in (list, dict):
        items = value.values() if origin is dict else value
        return isinstance(value, origin) and all(conforms(item, parts[-1]) for item in items)
    if origin is Literal:
        return value in parts
    return kind is Any or isinstance(value, (int, float) if kind is float else kind)


def test_a_comparison_of_tables_is_as_declared_and_writes_its_files():
    files = {"junit": "gates.xml", "markdown": "summary.md", "report": "page.html"}
    gates = {"max_drop": {"exact": 0.05}, "max_flips": {"exact": 0}}
    found = tg.compare(frame(20), {"next": frame(2)}, **gates, by="topic", rank=True, **files)
    assert conforms(found.summary, ComparisonSummary)
    assert found.summary["comparisons"][0]["delta"] == pytest.approx(1 / 20 - 1 / 2)
    assert all("exact of next" in Path(name).read_text(encoding="utf-8") for name in files.values())
    assert pickle.loads(pickle.dumps(found)).summary == found.summary
    assert ("FAIL: exact of next" in repr(found), "<table" in found._repr_html_()) == (True, True)
    assert found.plot().axes


@pytest.mark.parametrize(("human", "max_error"), [(["ann", "bob"], 0.3), ("ann", 0.01), ("stars", None)])
def test_a_calibration_of_a_table_is_as_declared(human, max_error):
    options = {"by": "topic", "system": "author", "max_error": max_error}
    found = tg.calibrate(frame(4), human, metrics=["chrf", "exact"], report="page.html", **options)
    assert conforms(found.summary, CalibrationSummary)
    assert found.summary == tg.calibrate(tg.score(frame(4), metrics=["chrf", "exact"]), human, **options).summary
    assert found.summary["rated"] == ROWS - (human == "ann")
    assert "chrf" in Path("page.html").read_text(encoding="utf-8")
    assert ("<table" in found._repr_html_(), bool(found.plot().axes)) == (True, True)


def test_a_report_takes_results_and_leaves_them_as_they_were():
    base, new = (tg.score(frame(every), metrics="exact") for every in (20, 2))
    before = dict(new.summary)
    assert tg.report(new, min={"exact": 0.9}, by="topic").verdict == "Fail"
    assert (new.summary, Path("report.html").exists()) == (before, True)
    assert tg.report(base, new, max_flips={"exact": 0}).verdict == "Fail"
    assert tg.report(tg.compare(base, new, max_drop=0.9)).verdict == "Pass"
    with pytest.raises(tg.SettingsError, match="min= is for the page of one run, and this is a comparison"):
        tg.report(base, new, min={"exact": 0.9})


def test_a_run_is_exported_and_reviewed():
    tg.score(frame(4), metrics="exact", out="run")
    files = tg.export("run", out="tables", format="csv", min={"exact": 1}).files
    with Path("tables/scores.csv").open(encoding="utf-8-sig") as file:
        assert [row["passed"] for row in csv.DictReader(file)].count("False") == ROWS // 4
    assert files[Path("tables/scores.csv")] == ROWS
    picked = tg.review("run", "sheet.csv", top=3, pick="lowest", random=0)
    assert (picked.to_pandas()["id"].tolist(), picked.metrics) == (["1", "5", "9"], ["exact"])
    with pytest.raises(tg.SettingsError, match="Did you mean 'lowest'"):
        tg.review("run", pick="lowes")
    with pytest.raises(tg.InputError, match="A Result is not a stored run"):
        tg.export(tg.load_run("run"), out="tables")
