"""The statistics behind a calibration, against SciPy, brute force and seeded simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from textgauge.stats.agreement import (
    CORRELATIONS,
    auc,
    best_threshold,
    held_out_passes,
    held_out_share,
    powered_mean,
    spearman,
)
from textgauge.stats.statistic import auc_interval, correlation_interval, mean_interval, share_interval, weighted_sum

SCIPY = {"pearson": stats.pearsonr, "spearman": stats.spearmanr, "kendall": stats.kendalltau}
tied_pairs = st.lists(st.tuples(st.integers(0, 40), st.integers(-3, 3)), min_size=2, max_size=60).map(
    lambda pairs: np.array(pairs, dtype=float).T
)


def scipy_auc(scores, labels):
    return stats.mannwhitneyu(scores[labels == 1], scores[labels == 0]).statistic / labels.sum() / (1 - labels).sum()


def sample(generator, clusters=30, size=7):
    """Clusters, quality, and two equally good scores. Clusters share 40% of every variance."""
    members = np.repeat(np.arange(clusters), size)
    shared = generator.normal(size=(3, clusters))[:, members]
    quality, *errors = 0.6**0.5 * generator.normal(size=shared.shape) + 0.4**0.5 * shared
    return members, quality, *(0.6 * quality + 0.8 * error for error in errors)


@pytest.mark.filterwarnings("ignore::scipy.stats.ConstantInputWarning")
@given(tied_pairs)
def test_correlations_match_scipy_with_ties_and_constants(pair):
    for key, measure in CORRELATIONS.items():
        assert measure(*pair).value == pytest.approx(SCIPY[key](*pair).statistic, abs=1e-12, nan_ok=True)


@given(tied_pairs)
def test_auc_matches_mann_whitney(pair):
    scores, labels = pair[0], (pair[1] > 0) * 1.0
    expected = scipy_auc(scores, labels) if 0 < labels.sum() < len(labels) else np.nan
    assert auc(scores, labels).value == pytest.approx(expected, abs=1e-12, nan_ok=True)


def test_a_large_offset_costs_pearson_no_digits():
    _, quality, score, _ = sample(np.random.default_rng(0))
    assert CORRELATIONS["pearson"](score + 1e8, quality).value == pytest.approx(np.corrcoef(score, quality)[0, 1])


@pytest.mark.parametrize("key", [*SCIPY, "auc"])
def test_errors_are_those_of_leaving_each_cluster_out(key):
    clusters, quality, score, _ = sample(np.random.default_rng(1), clusters=100, size=4)
    human = (quality > 0) * 1.0 if key == "auc" else quality.round()
    oracle = scipy_auc if key == "auc" else lambda x, y: SCIPY[key](x, y).statistic
    without = [oracle(score[clusters != one], human[clusters != one]) for one in range(100)]
    error = (CORRELATIONS | {"auc": auc})[key](score, human, clusters).error
    assert error == pytest.approx(np.sqrt(99 * np.var(without)), rel=0.02)


@given(tied_pairs)
def test_no_threshold_decides_more_rows_rightly_than_the_best(pair):
    scores, good = pair[0], (pair[1] > 0) * 1.0
    most = max(np.sum((scores >= cut) == good) for cut in [*scores, np.inf])
    assert np.sum((scores >= best_threshold(scores, good)) == good) == most


def test_a_cluster_has_no_part_in_choosing_its_own_threshold():
    clusters, quality, score, _ = sample(np.random.default_rng(2), clusters=8, size=30)
    good, own = (quality > 0) * 1.0, clusters == 3
    before, after = (held_out_passes(score, labels, clusters) for labels in (good, np.where(own, 1 - good, good)))
    assert np.array_equal(before[:, own], after[:, own])
    assert not np.array_equal(before, after)


def test_a_share_of_independent_rows_has_wilsons_interval():
    found = share_interval(0.9, 0.9 * 0.1 / 5000, 5000)
    assert (found.low, found.high) == pytest.approx(
        stats.binomtest(4500, 5000).proportion_ci(method="wilson"), abs=1e-5
    )


def test_classes_that_are_wholly_apart_still_leave_doubt():
    labels = np.repeat([0.0, 1.0], [5, 95])
    found = auc_interval(auc(np.arange(100.0), labels), 5)
    assert (found.value, found.high) == (1, 1)
    assert found.low == pytest.approx(stats.binomtest(5, 5).proportion_ci().low)


def test_the_powered_mean_is_ppi_plus_plus_on_any_scale():
    scores = np.array([1, 0, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 0, 1, 0.0])
    labels = np.array([1, 0, 1, 1, 0, 1, *[np.nan] * 10])
    for rescaled in (scores, 100 * scores + 7, -scores / 50):
        assert powered_mean(rescaled, labels).value == pytest.approx(0.6204, abs=5e-5)
    assert powered_mean(np.ones(16), labels).value == pytest.approx(4 / 6)


def test_intervals_cover_and_tests_keep_their_level_on_skewed_clusters():
    """A coarse check. benchmarks/calibration.py has the trials to tell 93% from 95%."""
    generator = np.random.default_rng(3)
    _, quality, score, _ = sample(generator, clusters=200_000, size=1)
    truths = {key: measure(np.exp(score), np.exp(quality)).statistic for key, measure in SCIPY.items()}
    area, outcomes = scipy_auc(score, (quality > 0) * 1.0), []
    for _ in range(400):
        clusters, human, a, b = sample(generator)
        good = (human > 0) * 1.0
        right = (held_out_passes(a, good, clusters) == good) * 1.0
        found = [
            *((correlation_interval(CORRELATIONS[k](np.exp(a), np.exp(human), clusters)), truths[k]) for k in truths),
            (auc_interval(auc(a, good, clusters), 100), area),
            (
                held_out_share(right, np.ones(right.shape), clusters),
                np.mean((score >= best_threshold(a, good)) == (quality > 0)),
            ),
        ]
        lead = weighted_sum([spearman(a, human, clusters), spearman(b, human, clusters)], [1, -1])
        outcomes.append([*(interval.low <= truth <= interval.high for interval, truth in found), lead.p >= 0.05])
    assert np.mean(outcomes, axis=0) == pytest.approx(0.95, abs=0.03)


_WIDER = pytest.mark.xfail(strict=True, reason="With five bad rows it is a little wider than the labels' own interval.")


@pytest.mark.parametrize(("rate", "relative_width"), [(0.7, 0.75), (0.95, 1.05), pytest.param(0.95, 1, marks=_WIDER)])
def test_powered_intervals_cover_from_100_rated_rows(rate, relative_width):
    """With five bad rows expected, the scores cannot narrow the exact interval of the labels alone."""
    generator, covered, widths = np.random.default_rng(4), [], []
    for _ in range(500):
        good = generator.random(2000) < rate
        judged = 100.0 * (generator.random(2000) < np.where(good, 0.97, 0.2))
        found = mean_interval(powered_mean(judged, np.where(np.arange(2000) < 100, good, np.nan)), 100, 1)
        covered.append(found.low <= rate <= found.high)
        widths.append(found.high - found.low)
    low, high = stats.binomtest(round(100 * rate), 100).proportion_ci()
    assert np.mean(covered) >= 0.92
    assert np.mean(widths) < relative_width * (high - low)
