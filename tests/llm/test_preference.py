"""`compare --prefer`."""

import json
from pathlib import Path

import numpy as np
import pytest
from fake_llm import error, verdict
from scipy.stats import binomtest

import textgauge as tg
from textgauge.jobs.compare.preference import preference_rate


def likes_good(request):
    first, second = ("good" in request.texts[name] for name in ("first", "second"))
    if "broken" in request.texts["question"]:
        return error(400)
    return verdict("tie" if first == second else "first" if first else "second", "One is <b>good</b>.")


@pytest.fixture
def files(command):
    pairs = [("bad", "good"), ("poor", "good"), ("", "bad"), ("good", "bad"), ("bad", "poor"), ("a", "a"), ("a", "b")]
    questions = ["Why?"] * 6 + ["broken"]
    for side, name in enumerate(("old", "new")):
        rows = [{"id": f"r{i}", "question": questions[i], "candidate": pair[side]} for i, pair in enumerate(pairs)]
        Path(f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows[:: -1 if side else 1])))
    return "old.jsonl", "new.jsonl"


def counts(entry):
    return [entry[key] for key in ("wins", "ties", "losses", "inconsistent", "unscored")]


def test_pairs_are_judged_in_both_orders_with_no_other_metric(llm, command, files):
    llm.play(likes_good)
    words = ["compare", *files, "--prefer", llm.spec(), "--cache", "cache"]
    summary = json.loads(command(*words, "--format", "json").out)
    (entry,) = summary["preferences"]
    assert (counts(entry), entry["rate"], summary["comparisons"]) == ([3, 2, 1, 0, 1], pytest.approx(4 / 6), [])
    assert [(row["id"], row["new_candidate"]) for row in entry["worst"]] == [("r3", "bad")]
    assert summary["usage"]["preference"]["calls"] == len(llm.requests) == 4 * 2 + 1
    assert (
        "new: preference: unscored: the endpoint rejected the request (HTTP 400) (1 row: id r6)" in summary["warnings"]
    )
    table = command(*words, "--report", "page.html").out
    assert "new 3 2 1 0 1 0.6667" in " ".join(table.split())
    assert len(llm.requests) == 10
    assert "One is &lt;b&gt;good" in Path("page.html").read_text()
    Path("summary.json").write_text(json.dumps(summary))
    assert command("report", "summary.json", "--out", "again.html").status == 0


def test_a_judge_that_follows_the_order_gives_ties(llm):
    llm.play(verdict("first"))
    base, new = (tg.score([f"{word} {i}" for i in range(5)], ["a"] * 5, "chrf") for word in ("a", "b"))
    summary = tg.compare(base, new, prefer=tg.LLM(**llm.settings())).summary
    (entry,) = summary["preferences"]
    assert (counts(entry), entry["p"], len(summary["comparisons"])) == ([0, 5, 0, 5, 0], 1, 1)
    assert entry["low"] < entry["rate"] == 0.5 < entry["high"]


def test_a_pair_with_one_answer_or_two_sources_is_unscored(llm):
    llm.play(verdict("tie"))
    base, new = (tg.score([word] * 3, None, len, sources=[word, "s", "t"]) for word in ("a", "b"))
    (entry,) = tg.compare(base, new, prefer=llm.spec(max_calls=3, concurrency=1)).summary["preferences"]
    assert (counts(entry), len(llm.requests)) == ([0, 1, 0, 0, 2], 3)


def test_what_cannot_be_preferred_is_refused(llm, command, files):
    assert "takes one LLM" in command("compare", *files, "--prefer", "chrf").err
    assert "Leave out --unpaired" in command("compare", *files, "--prefer", llm.spec(), "--unpaired").err


@pytest.mark.parametrize(("wins", "pairs"), [(1, 1), (5, 5), (6, 6), (0, 40), (120, 200), (185, 200)])
def test_without_ties_the_interval_is_the_binomial_one(wins, pairs):
    found = preference_rate((np.arange(pairs) < wins) * 1.0, np.arange(pairs), 1)
    test, one_way = binomtest(wins, pairs), wins in (0, pairs)
    expected = test.proportion_ci(method="exact" if one_way else "wilson")
    assert (found["low"], found["high"]) == pytest.approx(tuple(expected), abs=1e-9 if one_way else 0.01)
    assert bool(found["change"]) == (test.pvalue < 0.05)


@pytest.mark.parametrize("chances", [(0.3, 0.4, 0.3), (0.02, 0.9, 0.08), (0.1, 0.2, 0.7)])
def test_with_ties_the_interval_holds_the_truth(chances):
    draws = np.random.default_rng(0).choice([0, 0.5, 1], (1000, 200), p=chances)
    found = [preference_rate(points, np.arange(200), 1) for points in draws]
    assert np.mean([one["low"] <= chances[1] / 2 + chances[2] <= one["high"] for one in found]) >= 0.93
