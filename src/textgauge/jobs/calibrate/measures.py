"""The parts of one score's summary."""

from collections.abc import Callable
from typing import Any

import numpy as np

from textgauge.core.metric import Floats
from textgauge.jobs.calibrate.paired import Paired, human_mean
from textgauge.stats.agreement import CORRELATIONS, ranks, trait_bias
from textgauge.stats.agreement_intervals import Interval, small_sample_interval, symmetric_interval
from textgauge.stats.interval import ALPHA, Integers
from textgauge.stats.threshold import best_threshold, held_out_passes, held_out_share

Summary = dict[str, Any]
_BINS = 10
_ROWS_IN_A_BIN = 10
# In standard deviations of the score. With many rows, gains far too small to matter would be significant.
_LEAST_BIAS = 0.2


def number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def corrected(p: float, tests: int) -> float:
    """Bonferroni's correction. An unknown p-value stays so."""
    return float(np.minimum(1, p * tests))


def agreement(paired: Paired) -> Summary:
    """What a slice has too."""
    found: Summary = {key: interval.as_dict() for key, interval in paired.intervals.items()}
    rated = int(np.count_nonzero(~np.isnan(paired.ratings.values[paired.among])))
    if rated < len(paired.among):
        found["human_mean"] = paired.predicted_mean().as_dict()
    return found | {"rows": len(paired.rows), "unscored": rated - len(paired.rows)}


def decisions(paired: Paired) -> Summary:
    """The threshold from all the rows, and the quality of thresholds that were chosen likewise, on other rows.

    There is no threshold where such ones do no better than giving every row the same label.
    """
    merit, good = _without_noise(paired.merit), paired.quality
    if not 0 < good.sum() < len(good):
        unknown = {key: Interval(np.nan).as_dict() for key in ("accuracy", "precision", "recall")}
        return unknown | {"threshold": None, "passed": None, "baseline_accuracy": None}
    passes = held_out_passes(merit, good, paired.clusters)
    rightly = passes * good
    shares = {
        "accuracy": (1 - abs(passes - good), np.ones(passes.shape)),
        "precision": (rightly, passes),
        "recall": (rightly, np.broadcast_to(good, passes.shape)),
    }
    found = {key: held_out_share(*terms, paired.clusters).as_dict() for key, terms in shares.items()}
    threshold = _shortened(best_threshold(merit, good), paired.merit)
    passed, baseline = float(np.mean(paired.merit >= threshold)), float(max(good.mean(), 1 - good.mean()))
    useful = merit.min() < threshold <= merit.max() and (found["accuracy"]["value"] or 0) > baseline + 1e-9
    return found | {
        "threshold": paired.sign * threshold + 0.0 if useful else None,
        "passed": passed if useful else None,
        "baseline_accuracy": baseline,
    }


def reliability(paired: Paired) -> list[Summary]:
    """People's mean in bins of about equal size, from the lowest scores up. Equal scores share a bin."""
    scores = paired.values[paired.rows]
    distinct, bins = np.unique(scores, return_inverse=True)
    count = min(_BINS, max(2, len(scores) // _ROWS_IN_A_BIN))
    if len(distinct) > count:
        bins = ((ranks(scores) + 1) / 2 * count).astype(np.intp)
    return [
        {
            "rows": len(rows),
            "from": float(paired.values[rows].min()),
            "to": float(paired.values[rows].max()),
            "score": float(paired.values[rows].mean()),
            "human": human_mean(paired.ratings, rows).as_dict(),
        }
        for rows in (paired.rows[bins == one] for one in np.unique(bins))
    ]


def system_level(paired: Paired, corpus_score: Callable[[Integers], float]) -> Summary:
    """Each system's corpus score beside people's mean, on the same rows, and how alike the two orders are."""
    members = {name: paired.only(rows).rows for name, rows in paired.ratings.systems.items()}
    members = {name: rows for name, rows in members.items() if len(rows)}
    scores = np.array([corpus_score(rows) for rows in members.values()])
    means = np.array([paired.ratings.values[rows].mean() for rows in members.values()])
    ours, theirs = (np.sign(values[:, None] - values)[np.triu_indices(len(values), 1)] for values in (scores, means))
    alike = ours * (1 if paired.higher_is_better == paired.ratings.higher_is_better else -1) == theirs
    return {
        **{
            key: small_sample_interval(key, measure(scores, means).value, len(scores)).as_dict()
            for key, measure in CORRELATIONS.items()
        },
        "pairs": len(alike),
        "pairs_alike": int(alike.sum()),
        "systems": {
            name: {"rows": len(rows), "score": number(score), "human": float(mean)}
            for (name, rows), score, mean in zip(members.items(), scores, means, strict=True)
        },
    }


def bias(paired: Paired) -> Summary:
    """How much better than rows rated alike the longer half of the candidates scores, and each system."""
    merit, systems = paired.merit, paired.ratings.systems

    def of(trait: Floats, tests: int) -> Summary:
        gain, p = trait_bias(merit, paired.quality, trait, paired.clusters)
        p = corrected(p, tests)
        biased = bool(p < ALPHA and abs(gain.value) > _LEAST_BIAS * merit.std())
        return symmetric_interval(gain).as_dict() | {"p": number(p), "biased": biased}

    return {
        "length": of(ranks(paired.ratings.lengths[paired.rows]), 1),
        "systems": {name: of(np.isin(paired.rows, rows).astype(float), len(systems)) for name, rows in systems.items()},
    }


def _without_noise(scores: Floats) -> Floats:
    """To twelve digits, so that no threshold parts two scores that differ only in how they were rounded."""
    mantissas, exponents = np.frexp(scores)
    return np.ldexp(mantissas.round(12), exponents)


def _shortened(threshold: float, scores: Floats) -> float:
    """With no more digits than it takes to make the same decisions, so that it can be copied as it is printed."""
    rounded = (float(f"{threshold:.{digits}g}") for digits in range(4, 18))
    return next(short for short in rounded if np.array_equal(scores >= short, scores >= threshold))
