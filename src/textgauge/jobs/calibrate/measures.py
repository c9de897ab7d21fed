"""Measure one score against the ratings: its agreement, its best threshold, its reliability and its biases."""

from collections.abc import Callable
from typing import Any

import numpy as np

from textgauge.core.metric import Floats
from textgauge.jobs.calibrate.rated_scores import RatedScores, human_mean
from textgauge.stats.agreement import CORRELATIONS, ranks, trait_bias
from textgauge.stats.agreement_intervals import Interval, small_sample_interval, symmetric_interval
from textgauge.stats.interval import ALPHA, Integers, finite
from textgauge.stats.threshold import best_threshold, held_out_passes, held_out_share

Entry = dict[str, Any]
"""A part of the summary, as it is being built. `analysis.calibration` declares the finished parts."""
_BINS = 10
_ROWS_IN_A_BIN = 10
# In standard deviations of the score. With many rows, gains far too small to matter would be significant.
_LEAST_BIAS = 0.2


def corrected(p: float, tests: int) -> float:
    """Bonferroni's correction. An unknown p-value stays so."""
    return float(np.minimum(1, p * tests))


def agreement(rated: RatedScores) -> Entry:
    """The AUC or the correlations, and the rows that they rest on."""
    found: Entry = {key: interval.as_dict() for key, interval in rated.intervals.items()}
    with_rating = int(np.count_nonzero(~np.isnan(rated.ratings.values[rated.among])))
    if with_rating < len(rated.among):
        found["human_mean"] = rated.predicted_mean().as_dict()
    return found | {"rows": len(rated.rows), "unscored": with_rating - len(rated.rows)}


def threshold_quality(rated: RatedScores) -> Entry:
    """The best threshold on all the rows, and the cross-validated quality of thresholds chosen in that way.

    The threshold is None where that is no better than giving every row the same label.
    """
    merit, good = _without_noise(rated.merit), rated.quality
    if not 0 < good.sum() < len(good):
        unknown = {key: Interval(np.nan).as_dict() for key in ("accuracy", "precision", "recall")}
        return unknown | {"threshold": None, "passed": None, "baseline_accuracy": None}
    passes = held_out_passes(merit, good, rated.clusters)
    rightly = passes * good
    shares = {
        "accuracy": (1 - abs(passes - good), np.ones(passes.shape)),
        "precision": (rightly, passes),
        "recall": (rightly, np.broadcast_to(good, passes.shape)),
    }
    found = {key: held_out_share(*terms, rated.clusters).as_dict() for key, terms in shares.items()}
    threshold = _shortened(best_threshold(merit, good), rated.merit)
    passed, baseline = float(np.mean(rated.merit >= threshold)), float(max(good.mean(), 1 - good.mean()))
    useful = merit.min() < threshold <= merit.max() and (found["accuracy"]["value"] or 0) > baseline + 1e-9
    return found | {
        "threshold": rated.sign * threshold + 0.0 if useful else None,
        "passed": passed if useful else None,
        "baseline_accuracy": baseline,
    }


def reliability(rated: RatedScores) -> list[Entry]:
    """People's mean in bins of about equal size, from the lowest scores up. Equal scores share a bin."""
    scores = rated.values[rated.rows]
    distinct, bins = np.unique(scores, return_inverse=True)
    count = min(_BINS, max(2, len(scores) // _ROWS_IN_A_BIN))
    if len(distinct) > count:
        bins = ((ranks(scores) + 1) / 2 * count).astype(np.intp)
    return [
        {
            "rows": len(rows),
            "from": float(rated.values[rows].min()),
            "to": float(rated.values[rows].max()),
            "score": float(rated.values[rows].mean()),
            "human": human_mean(rated.ratings, rows).as_dict(),
        }
        for rows in (rated.rows[bins == one] for one in np.unique(bins))
    ]


def system_level(rated: RatedScores, corpus_score: Callable[[Integers], float]) -> Entry:
    """Each system's corpus score beside people's mean, on the same rows, and how alike the two orders are."""
    members = {name: rated.only(rows).rows for name, rows in rated.ratings.systems.items()}
    members = {name: rows for name, rows in members.items() if len(rows)}
    scores = np.array([corpus_score(rows) for rows in members.values()])
    means = np.array([rated.ratings.values[rows].mean() for rows in members.values()])
    ours, theirs = (np.sign(values[:, None] - values)[np.triu_indices(len(values), 1)] for values in (scores, means))
    alike = ours * (1 if rated.higher_is_better == rated.ratings.higher_is_better else -1) == theirs
    return {
        **{
            key: small_sample_interval(key, measure(scores, means).value, len(scores)).as_dict()
            for key, measure in CORRELATIONS.items()
        },
        "pairs": len(alike),
        "pairs_alike": int(alike.sum()),
        "systems": {
            name: {"rows": len(rows), "score": finite(score), "human": float(mean)}
            for (name, rows), score, mean in zip(members.items(), scores, means, strict=True)
        },
    }


def bias(rated: RatedScores) -> Entry:
    """How much better than rows rated alike the longer half of the candidates scores, and each system."""
    merit, systems = rated.merit, rated.ratings.systems

    def of(trait: Floats, tests: int) -> Entry:
        gain, p = trait_bias(merit, rated.quality, trait, rated.clusters)
        p = corrected(p, tests)
        biased = bool(p < ALPHA and abs(gain.value) > _LEAST_BIAS * merit.std())
        return symmetric_interval(gain).as_dict() | {"p": finite(p), "biased": biased}

    return {
        "length": of(ranks(rated.ratings.lengths[rated.rows]), 1),
        "systems": {name: of(np.isin(rated.rows, rows).astype(float), len(systems)) for name, rows in systems.items()},
    }


def _without_noise(scores: Floats) -> Floats:
    """Rounded to twelve digits, so that no threshold separates scores that differ only by rounding error."""
    mantissas, exponents = np.frexp(scores)
    return np.ldexp(mantissas.round(12), exponents)


def _shortened(threshold: float, scores: Floats) -> float:
    """With no more digits than it takes to make the same decisions, so that it can be copied as it is printed."""
    rounded = (float(f"{threshold:.{digits}g}") for digits in range(4, 18))
    return next(short for short in rounded if np.array_equal(scores >= short, scores >= threshold))
