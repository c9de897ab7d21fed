"""The test behind an alert, against exact answers and on simulated streams."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom

from textgauge.analysis.monitoring import Series
from textgauge.jobs.monitor.alerts import false_alarm_levels
from textgauge.stats.sequential import SPANS, Bins, find_change, joined, permutation_p, share_of_look


@pytest.mark.parametrize(
    ("before", "failed", "rows", "fail"),
    [
        (2000, 20, 200, 12),
        (500, 0, 200, 9),
        (300, 70, 400, 160),
        (5000, 3, 10, 3),
        (50, 5, 20_000, 9000),
        (900, 0, 4, 4),
    ],
)
def test_on_passes_and_failures_it_is_fishers_exact_test(before, failed, rows, fail):
    exact = hypergeom.sf(fail - 1, before + rows, failed + fail, rows)
    found = permutation_p({3: before - failed, -40: failed}, {3: rows - fail, -40: fail}, -1)
    assert 0.8 < found / exact < 1.5


def test_on_a_long_tail_it_agrees_with_shuffling():
    random = np.random.default_rng(0)
    before, new = (np.rint(random.lognormal(mean, 1, rows) * 4).astype(int) for mean, rows in ((0, 300), (1.0, 20)))
    shuffled = random.multivariate_hypergeometric(
        list((both := Counter([*before, *new])).values()), 20, 200_000, method="count"
    )
    chance = np.mean(shuffled @ list(both) >= new.sum())
    assert 1e-4 < chance < 0.02
    assert permutation_p(Counter(before), Counter(new), 1) == pytest.approx(chance, rel=0.25)


CELLS = st.dictionaries(st.integers(-300, 300), st.integers(1, 10**6) | st.integers(1, 3), min_size=1, max_size=6)


@given(CELLS, CELLS)
def test_no_counts_give_a_change_both_ways(before, new):
    up, down = permutation_p(before, new, 1), permutation_p(before, new, -1)
    assert 0 < min(up, down) <= max(up, down) <= 1
    assert max(up, down) > 0.2


@given(st.lists(st.lists(st.floats(-1e6, 1e6), min_size=1), min_size=1, max_size=5))
def test_samples_add_up(parts):
    ruler = Bins(0.5, 2.0)
    whole, added = ruler.sample(np.concatenate(parts)), joined([ruler.sample(np.array(part)) for part in parts])
    assert (added.rows, added.cells) == (whole.rows, whole.cells)
    assert added[1:3] == pytest.approx(whole[1:3], rel=1e-6, abs=1e-6)


def test_all_looks_scores_and_slices_together_have_five_percent():
    every = [
        Series(score, by, name)
        for score in ("a", "b", "unscored")
        for by, name in [("", ""), *zip("xxx", "pqr", strict=True)]
    ]
    one_look = sum(sum(false_alarm_levels(every, 1, early).values()) for early in (False, True)) * sum(SPANS.values())
    assert one_look / share_of_look(1) == pytest.approx(0.05)
    assert 0.999 < share_of_look(np.arange(1, 10**6)).sum() < 1


@pytest.mark.parametrize("draw", [lambda r, n: -r.lognormal(0, 1.5, n), lambda r, n: 1.0 * (r.random(n) > 0.01)])
def test_a_small_baselines_own_error_raises_no_more_alarms(draw):
    random, alarms = np.random.default_rng(1), 0
    for _ in range(1000):
        ruler = Bins.of(values := draw(random, 60))
        # With no least size, all rests on the test.
        alarms += bool(
            find_change(ruler.sample(values), [ruler.sample(draw(random, 1500))], -1, -np.inf, 0.05 / SPANS[1])
        )
    assert alarms <= 65
