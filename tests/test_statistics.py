"""Corpus values and intervals."""

import numpy as np
import pytest
import scipy.stats
from support import Length

import textgauge as tg
from textgauge.stats.bootstrap import interval


@pytest.mark.parametrize("rows", [200, 20_000])
def test_the_interval_of_a_skewed_mean_is_scipys(rows):
    values = np.random.default_rng(1).exponential(size=rows)
    expected = scipy.stats.bootstrap((values,), np.mean, n_resamples=2000, method="percentile", batch=100, rng=2)
    ends = np.ravel(interval(values[:, None], np.divide))
    assert ends == pytest.approx(expected.confidence_interval, abs=0.3 * expected.standard_error)


def test_a_pooled_metric_is_summed_and_resampled_by_its_own_rule():
    result = tg.score(["a", "b" * 9] * 50, ["cc", "d" * 98] * 50, Length())
    score = result.summary["scores"]["length"]
    assert result["length"][:2] == pytest.approx([1 / 2, 9 / 98])
    assert score["value"] == pytest.approx(0.1)
    assert 0.09 < score["low"] < 0.1 < score["high"] < 0.11


def test_one_row_has_no_interval_and_the_seed_is_fixed():
    assert tg.score("a", "b", Length()).summary["scores"]["length"]["low"] is None
    texts = ["a" * n for n in range(1, 40)], ["b"] * 39
    assert tg.score(*texts, Length()).summary == tg.score(*texts, Length()).summary
