"""How one metric's scores changed from the base to a system: overall, by slice and row by row."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textgauge.analysis.row_labels import take
from textgauge.analysis.summary import score_range
from textgauge.core.metric import Floats, Metric
from textgauge.core.scored import Scored
from textgauge.jobs.compare.pairing import Pairing
from textgauge.stats.interval import ALPHA, Integers, changes, jackknife, levels, unseen_reach, widened

_QUANTILES = {"min": 0, "p5": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95, "max": 1}


@dataclass(frozen=True)
class _Half:
    """A side's scores under one metric, for the rows of a pairing."""

    result: Scored
    statistics: Floats
    """Of the whole input."""
    places: Integers
    units: Integers
    usable: NDArray[np.bool_]


def metric_changes(
    pairing: Pairing, results: Mapping[str, Scored], metric: Metric, *, systems: int, top: int
) -> Iterator[dict[str, Any]]:
    """A summary's entry for each of the metric's scores. `add_texts` completes its worst rows."""
    halves, signature = _halves(pairing, results, metric)
    every = [np.flatnonzero(half.usable) for half in halves]
    overall = _estimates(halves, every, metric, pairing, systems)
    tests = systems * sum(map(len, pairing.slices.values()))
    slices = {
        (column, label): _estimates(
            halves, [some[half.usable[some]] for half, some in zip(halves, rows, strict=True)], metric, pairing, tests
        )
        for column, parts in pairing.slices.items()
        for label, rows in parts.items()
    }
    places = [half.places[rows] for half, rows in zip(halves, every, strict=True)]
    for i, (name, score) in enumerate(zip(metric.score_names, metric.scores, strict=True)):
        sign = 1 if score.higher_is_better else -1
        before, after = (half.result[name][some] for half, some in zip(halves, places, strict=True))
        gain = sign * (after - before if pairing.paired else after)
        parts = [
            {"column": column, "value": label, **_rated(found[i], sign)} for (column, label), found in slices.items()
        ]
        worst = [
            j for j in np.argsort(gain, kind="stable")[:top].tolist() if gain[j] < (0 if pairing.paired else np.inf)
        ]
        yield {
            "system": pairing.new.name,
            "score": name,
            **_rated(overall[i], sign),
            "higher_is_better": score.higher_is_better,
            "signature": signature,
            "quantiles": {"base": _quantiles(before), "new": _quantiles(after)},
            "shift": _shift(gain) if pairing.paired else None,
            "slices": sorted(parts, key=lambda part: (part["change"] is None, sign * (part["delta"] or 0))),
            "worst": [
                {
                    "places": (int(places[0][j]) if pairing.paired else None, int(places[1][j])),
                    "base": _number(before[j]) if pairing.paired else None,
                    "new": _number(after[j]),
                    "delta": _number(after[j] - before[j]) if pairing.paired else None,
                }
                for j in worst
            ],
        }


def add_texts(pairing: Pairing, entries: Sequence[dict[str, Any]]) -> None:
    """Give the worst rows of every entry their texts, reading each side once."""
    worst = [row for entry in entries for row in entry["worst"]]
    places = [row.pop("places") for row in worst]
    bases = take(pairing.base.rows, [place for place, _ in places if place is not None])
    news = take(pairing.new.rows, [place for _, place in places])
    for shown, (before, after) in zip(worst, places, strict=True):
        row = news[after]
        shown |= {"id": row.id, "question": row.question, "references": list(row.references), "source": row.source}
        shown |= {"base_candidate": None if before is None else bases[before].candidate, "new_candidate": row.candidate}


def _halves(pairing: Pairing, results: Mapping[str, Scored], metric: Metric) -> tuple[list[_Half], str]:
    halves, signatures = [], []
    for side, rows, units in zip((pairing.base, pairing.new), pairing.rows, pairing.units, strict=True):
        result, places = results[side.input], side.places[rows]
        own = result.definitions()[metric.score_names[0]][0]
        halves.append(
            _Half(result, result.statistics[own], places, units, ~np.isnan(result.statistics[own][places, 0]))
        )
        signatures.append(result.signatures[own])
    if pairing.paired:
        halves[0].usable[:] = halves[1].usable[:] = halves[0].usable & halves[1].usable
    return halves, signatures[0]


def _estimates(
    halves: Sequence[_Half], rows: Sequence[Integers], metric: Metric, pairing: Pairing, tests: int
) -> list[dict[str, Any]]:
    """For each score, its values and its change over some of the rows."""
    statistics = [half.statistics[half.places[some]] for half, some in zip(halves, rows, strict=True)]
    base, new = (
        jackknife(numbers, metric.aggregate, half.units[some]) if len(some) else None
        for numbers, half, some in zip(statistics, halves, rows, strict=True)
    )
    same = pairing.paired and len(rows[0]) > 0 and np.array_equal(statistics[0], statistics[1])
    ranges = [score_range(score, *statistics) for score in metric.scores]
    estimates = changes(base, new) if base and new else None
    if estimates and base and new and not pairing.paired:
        sides = zip(estimates, levels(base), levels(new), ranges, strict=True)
        estimates = [widened(change, before, after, *ends) for change, before, after, ends in sides]
    clusters = min(len(side.units) if side else 0 for side in (base, new)) if pairing.clustered else None
    entries = []
    for i in range(len(metric.scores)):
        estimate = estimates[i] if estimates else None
        low, high = (estimate and estimate.interval(tests)) or (None, None)
        if pairing.paired and estimate and (same or estimate.value == estimate.below == 0):
            # No pair differs. Other texts may yet turn a pass to a fail in rows that did not come up. A copy cannot.
            (least, most), values = ranges[i], metric.row_values(statistics[0])[:, i]
            if np.isin(values, (least, most)).all() and not pairing.same_texts(rows[0]):
                high = unseen_reach(least, estimate.units, least, most, ALPHA / tests)[1]
                low = -high
            elif same:
                low = high = 0.0
        entries.append(
            {
                "delta": estimate and _number(estimate.value),
                "low": low,
                "high": high,
                "p": estimate and estimate.p(tests),
                "base": _number(base.values[i]) if base else None,
                "new": _number(new.values[i]) if new else None,
                "rows": {"base": len(rows[0]), "new": len(rows[1])},
                "clusters": clusters,
            }
        )
    return entries


def _rated(entry: Mapping[str, Any], sign: int) -> dict[str, Any]:
    """With `change`: better, worse, or None where the rows show neither."""
    clear = entry["p"] is not None and entry["p"] < ALPHA
    return {**entry, "change": ("better" if sign * entry["delta"] > 0 else "worse") if clear else None}


def _quantiles(values: Floats) -> dict[str, float] | None:
    finite = values[np.isfinite(values)]
    return (
        dict(zip(_QUANTILES, np.quantile(finite, list(_QUANTILES.values())).tolist(), strict=True))
        if len(finite)
        else None
    )


def _shift(gain: Floats) -> dict[str, int]:
    return {"better": int((gain > 0).sum()), "same": int((gain == 0).sum()), "worse": int((gain < 0).sum())}


def _number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
