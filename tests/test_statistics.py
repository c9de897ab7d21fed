"""Corpus values, intervals and p-values."""

import runpy
from itertools import product

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, Length

import textgauge as tg
from textgauge.stats.interval import changes, jackknife, levels

SIMULATION = runpy.run_path(str(ROOT / "benchmarks" / "coverage.py"))


def mean(values, units=None):
    return jackknife(np.asarray(values, float)[:, None], np.divide, units)


def mirrored(count, seed):
    """Values with no skew, for which the interval is Student's."""
    half = np.random.default_rng(seed).normal(size=count // 2)
    return np.concatenate([half, -half])


@pytest.mark.parametrize("rows", [10, 200, 120_000])
def test_without_skew_a_paired_change_is_scipys_t_test(rows):
    base = np.random.default_rng(0).normal(size=rows)
    new = base + mirrored(rows, 1) + 2 / np.sqrt(rows)
    expected, found = scipy.stats.ttest_rel(new, base), changes(mean(base), mean(new))[0]
    assert found.interval() == pytest.approx(expected.confidence_interval(), abs=0.002 * found.below)
    assert found.p() == pytest.approx(expected.pvalue, rel=0.01)


def test_without_skew_an_unpaired_change_is_welchs_test():
    base, new = mirrored(300, 0), 3 * mirrored(12, 1) + 2
    expected = scipy.stats.ttest_ind(new, base, equal_var=False)
    found = changes(mean(base), mean(new, np.arange(300, 312)))[0]
    assert found.interval() == pytest.approx(expected.confidence_interval(), abs=0.002 * found.below)


def test_equal_clusters_count_as_their_means():
    values = np.random.default_rng(0).exponential(size=(30, 7))
    found = levels(mean(values.ravel(), np.arange(210) // 7))[0]
    assert found.interval() == pytest.approx(levels(mean(values.mean(axis=1)))[0].interval())


def test_a_pass_rate_has_nearly_wilsons_interval():
    expected = scipy.stats.binomtest(1900, 2000).proportion_ci(method="wilson")
    assert levels(mean(np.arange(2000) < 1900))[0].interval() == pytest.approx(expected, abs=1e-4)


def test_a_skewed_mean_reaches_further_along_its_tail_as_scipys_bootstrap_does():
    values = np.random.default_rng(1).exponential(size=1000)
    expected = scipy.stats.bootstrap((values,), np.mean, n_resamples=4000, batch=200, rng=2)
    found = levels(mean(values))[0]
    assert found.interval() == pytest.approx(expected.confidence_interval, abs=0.15 * expected.standard_error)
    assert found.above > found.below


@pytest.mark.parametrize("design", SIMULATION["DESIGNS"])
def test_intervals_cover_the_truth_and_false_alarms_are_rare(design):
    rates = np.array([SIMULATION["rates"](kind, SIMULATION["DESIGNS"][design], 150) for kind in SIMULATION["KINDS"]])
    assert rates[:, :3].min() > 87
    assert rates[:, :3].mean(axis=0) == pytest.approx([95] * 3, abs=2.5)
    assert rates[:, 3:].mean() < 6


@given(st.lists(st.tuples(*[st.sampled_from([0, 0.1, 1, 7])] * 2), min_size=1, max_size=60), st.integers(1, 9))
def test_p_is_never_0_agrees_with_the_interval_and_ignores_the_order_of_sides(pairs, tests):
    base, new = map(mean, zip(*pairs, strict=True))
    forward, backward = changes(base, new)[0], changes(new, base)[0]
    p, (low, high) = forward.p(tests), forward.interval(tests) or (-np.inf, np.inf)
    assert p is None or 0 < p <= 1
    assert (p is not None and p < 0.05) == (low > 0 or high < 0)
    assert backward.p(tests) == pytest.approx(p)


def test_a_few_rows_that_all_move_alike_prove_no_more_than_a_sign_test():
    for rows, shift in product([2, 5, 6, 9], [0.1, -1]):
        found = changes(mean(np.arange(rows) / 7), mean(np.arange(rows) / 7 + shift))[0]
        assert found.p() == pytest.approx(scipy.stats.binomtest(rows, rows).pvalue)
        assert (found.interval() is None) == (rows < 6)


def test_a_pooled_metric_is_summed_and_gets_its_interval_by_its_own_rule():
    result = tg.score(["a", "b" * 9] * 50, ["cc", "d" * 98] * 50, Length())
    score = result.summary["scores"]["length"]
    assert result["length"][:2] == pytest.approx([1 / 2, 9 / 98])
    assert score["value"] == pytest.approx(0.1)
    assert 0.09 < score["low"] < 0.1 < score["high"] < 0.11


@pytest.mark.parametrize("metric", ["exact", "column:name=passed"])
def test_a_perfect_rate_leaves_room_for_failures_that_did_not_come_up(metric):
    (score,) = tg.score(["a"] * 300, ["a"] * 300, metric, columns={"passed": [True] * 300}).summary["scores"].values()
    assert (score["low"], score["high"]) == (pytest.approx(1 - 3 / 300, abs=1e-4), 1)


def test_one_row_has_no_interval_and_the_order_of_rows_does_not_matter():
    assert tg.score("a", "b", Length()).summary["scores"]["length"]["low"] is None
    texts = ["a" * n**2 for n in range(1, 40)]
    first, second = (tg.score(some, ["b"] * 39, Length()).summary["scores"]["length"] for some in (texts, texts[::-1]))
    assert (first["low"], first["high"]) == pytest.approx((second["low"], second["high"]))
