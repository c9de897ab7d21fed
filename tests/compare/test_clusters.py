"""Several samples of one item are one cluster, on every path, and a stored run says what was printed."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse.csgraph
import scipy.stats
from support import write_rows

import textgauge as tg
from textgauge.analysis.clusters import merged

ASKED = np.repeat(np.arange(12), 5)
LONG = "The parcel of customer {} arrives on Monday."


def each(form, numbers=ASKED):
    return [form.format(number) for number in numbers]


@pytest.mark.parametrize(
    ("given", "clusters"),
    [
        ({"questions": each("q{}"), "references": ["yes"] * 60}, 12),
        ({"questions": each("q{}")}, 12),
        ({"ids": each("q{}"), "references": ["yes"] * 60}, 12),
        ({"ids": each("{}", range(60)), "questions": each("q{}"), "references": each("{}")}, 12),
        ({"questions": ["Summarise."] * 60, "sources": each("doc {}")}, 12),
        ({"questions": ["Translate."] * 60, "references": each("r{}")}, 12),
        ({"references": each(LONG)}, 12),
        ({"questions": ["Is it open?"] * 60, "references": ["yes"] * 60}, 1),
        # Ids tie rows in pairs, and questions tie the pairs in a chain.
        ({"ids": each("{}", np.arange(60) // 2), "questions": each("q{}", np.arange(1, 61) // 2)}, 1),
        ({"questions": ["Summarise."] * 60, "sources": each("doc {}", range(60))}, None),
        ({"questions": ["Translate."] * 60, "references": each("r{}", range(60))}, None),
        ({"questions": ["Is the review kind?"] * 60, "references": ["yes"] * 57 + ["no"] * 3}, None),
        ({"questions": ["Write a poem."] * 60}, None),
        ({"questions": each("q{}", range(60)), "sources": ["The one manual."] * 60}, None),
        ({"references": each("{}")}, None),
        ({"references": [LONG] * 60}, None),
        ({}, None),
    ],
)
def test_which_rows_are_one_item(given, clusters):
    result = tg.score(["a"] * 60, metrics="column:column=x", columns={"x": range(60)}, **given)
    assert result.summary.get("clusters") == clusters


def test_merged_clusters_are_the_connected_components():
    generator = np.random.default_rng(0)
    for rows in generator.integers(1, 60, 200):
        one, other = generator.integers(0, rows * 2, (2, rows))
        linked = (one[:, None] == one) | (other[:, None] == other)
        expected, found = scipy.sparse.csgraph.connected_components(linked)[1], merged(one, other)
        assert ((found[:, None] == found) == (expected[:, None] == expected)).all()


def test_samples_get_the_t_test_of_their_questions_means(tmp_path):
    generator = np.random.default_rng(1)
    # Opposite values leave no skew, so the interval is Student's.
    half = generator.normal(size=(6, 1)) + generator.normal(size=(6, 5))
    values = np.concatenate([half, -half]) + 0.5
    expected = scipy.stats.ttest_1samp(values.mean(axis=1), 0)

    def score(numbers, **options):
        return tg.score(["a"] * 60, metrics="column:column=x,name=x", columns={"x": numbers}, **options)

    new = score(values.ravel(), questions=each("q{}"), out=tmp_path)
    for result in new, tg.load_run(tmp_path):
        level = result.summary["scores"]["x"]
        assert (level["low"], level["high"]) == pytest.approx(expected.confidence_interval(), abs=2e-3)
    # Only one side tells which rows belong together.
    (change,) = tg.compare(score(np.zeros(60)), tmp_path).summary["comparisons"]
    assert (change["clusters"], change["p"]) == (12, pytest.approx(expected.pvalue, abs=2e-3))
    (apart,) = tg.compare(new, new, unpaired=True).summary["comparisons"]
    assert apart["clusters"] == 12
    (by_row,) = tg.compare(score(np.zeros(60)), new, cluster="id").summary["comparisons"]
    assert by_row["p"] < change["p"]


def test_equal_systems_are_seldom_called_different():
    generator, alarms, questions = np.random.default_rng(2), 0, each("q{}", np.arange(100) // 10)
    for _ in range(40):
        right = generator.random((2, 100)) < generator.beta(0.5, 0.5, (2, 10)).repeat(10, axis=1)
        sides = (tg.score(np.where(r, "yes", "no"), ["yes"] * 100, "exact", questions=questions) for r in right)
        alarms += tg.compare(*sides, rank=True, top=0).summary["ranking"][0]["worst_rank"] == 1
    assert alarms <= 5


@pytest.mark.parametrize(
    ("limit", "status", "word"), [("--min=exact=0.55", 3, "Inconclusive"), ("--max=exact=0.1", 1, "Fail")]
)
def test_what_is_stored_is_what_was_printed(command, limit, status, word):
    candidates = ["yes" if i // 30 < 7 and i % 30 else "no" for i in range(300)]
    write_rows(Path("rows.jsonl"), candidates, ["yes"] * 300, doc=[i // 30 for i in range(300)], half=[0, 1] * 150)
    words = ["score", "rows.jsonl", "-m", "exact", "--out", "run", "--format", "json"]
    command(*words)
    done = command(*words, "--cluster", "doc", limit)
    printed = json.loads(done.out)
    assert (done.status, printed["clusters"]) == (status, 10)
    assert json.loads(Path("run/manifest.json").read_text())["summary"] == printed == tg.load_run("run").summary
    for options in [], ["--by", "half"], [limit]:
        assert command("report", "run", *options).out.startswith(word)
    command("export", "run", "--out", "star", "--format", "csv", "--by", "half")
    (total,), (gate,) = (
        csv.DictReader(Path(f"star/{name}.csv").read_text(encoding="utf-8-sig").splitlines())
        for name in ("totals", "gates")
    )
    assert (float(total["low"]), gate["verdict"]) == (printed["scores"]["exact"]["low"], printed["verdict"])
    assert tg.compare("run", "run").summary["comparisons"][0]["clusters"] == 10
