"""How a system's scores differ from the base's: overall, by slice and row by row."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textgauge.analysis.comparison import (
    ComparedRow,
    Difference,
    Direction,
    Pairing,
    ScoreDifference,
    Side,
    SliceDifference,
)
from textgauge.analysis.row_labels import take
from textgauge.analysis.summary import score_range
from textgauge.core.metric import Floats, Metric
from textgauge.core.result import Result
from textgauge.core.rows import Row
from textgauge.stats.interval import ALPHA, Integers, changes, finite, jackknife, levels, unseen_reach, widened

_QUANTILES = {"min": 0, "p5": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95, "max": 1}
_ROUNDING = 1e-5
"""About the most by which a model's value for a text depends on the rest of its batch, or on the processor."""


@dataclass(frozen=True)
class _SideStatistics:
    """One side's rows of a pairing, with their statistics under one metric."""

    result: Result
    signature: str
    statistics: Floats
    """Of the whole input."""
    places: Integers
    units: Integers
    usable: NDArray[np.bool_]
    """Whether each row is scored: where paired, on both sides."""


class _RowPair(NamedTuple):
    """A row's positions in the two inputs, and its scores. Unpaired, it has no base."""

    base_place: int | None
    new_place: int
    base: float | None
    new: float | None
    delta: float | None


def score_differences(
    pairing: Pairing,
    results: Mapping[str, Result],
    metrics: Sequence[Metric],
    *,
    systems: int,
    top: int,
    pass_marks: Mapping[str, float | None],
) -> list[ScoreDifference]:
    """The summary's entry for each score of one system. Tests are corrected for the number of `systems`."""
    found = [
        one for metric in metrics for one in _metric_differences(pairing, results, metric, systems, top, pass_marks)
    ]
    # Each side's texts are read once, for the worst rows of all the scores.
    pairs = [pair for _, worst in found for pair in worst]
    bases = take(pairing.base.rows, [pair.base_place for pair in pairs if pair.base_place is not None])
    news = take(pairing.new.rows, [pair.new_place for pair in pairs])
    for entry, worst in found:
        entry["worst"] = [_with_texts(pair, bases, news) for pair in worst]
    return [entry for entry, _ in found]


def overall_differences(
    pairing: Pairing, results: Mapping[str, Result], metric: Metric, tests: int
) -> list[Difference]:
    """For each of the metric's scores, only its difference over all the rows."""
    samples = _samples(pairing, results, metric)
    return _differences(samples, [np.flatnonzero(sample.usable) for sample in samples], metric, pairing, tests)


def row_verdicts(
    pairing: Pairing, results: Mapping[str, Result], name: str, pass_mark: float | None = None
) -> list[Floats] | None:
    """For each side's rows: 1 for a pass, 0 for a fail, NaN if unscored. None if the score has no verdict.

    It has one if it has a pass mark, the user's or its own, or if it is 0 or 1 for every row. A row also fails where
    a prerequisite of the score is 0, as a refusal does under `facts`.
    """
    sides = pairing.base, pairing.new
    metric, _, score = results[pairing.new.input].definitions()[name]
    values = [results[side.input][name][side.places] for side in sides]
    if (mark := score.pass_mark if pass_mark is None else pass_mark) is None:
        if score.high not in (None, 1) or not all(((v == 0) | (v == 1) | np.isnan(v)).all() for v in values):
            return None
        mark = 0.5
    required = [other for other, about in zip(metric.score_names, metric.scores, strict=True) if about.prerequisite]
    verdicts = []
    for side, own in zip(sides, values, strict=True):
        passes = own >= mark if score.higher_is_better else own <= mark
        for other in required:
            passes &= results[side.input][other][side.places] != 0
        verdicts.append(np.where(np.isnan(own), np.nan, passes))
    return verdicts


def unscored_ids(side: Side, results: Mapping[str, Result], score: str) -> list[str]:
    """Whether the rows have a partner or not. A row that only lacks an optional score is not among them."""
    result = results[side.input]
    metric, _, about = result.definitions()[score]
    values = result.statistics[metric][:, 0] if about.optional else result[score]
    return [side.ids[i] for i in np.flatnonzero(np.isnan(values[side.places])).tolist()]


def direction(gain: float | None, p: float | None) -> Direction | None:
    """None where the rows show neither."""
    if gain is None or p is None or p >= ALPHA:
        return None
    return "better" if gain > 0 else "worse"


def _metric_differences(
    pairing: Pairing,
    results: Mapping[str, Result],
    metric: Metric,
    systems: int,
    top: int,
    pass_marks: Mapping[str, float | None],
) -> Iterator[tuple[ScoreDifference, list[_RowPair]]]:
    """Each score's entry, and the worst rows that are still to be put in it."""
    samples = _samples(pairing, results, metric)
    usable = [np.flatnonzero(sample.usable) for sample in samples]
    overall = _differences(samples, usable, metric, pairing, systems)
    tests, slices = systems * sum(map(len, pairing.slices.values())), {}
    for column, parts in pairing.slices.items():
        for label, rows in parts.items():
            kept = [some[sample.usable[some]] for sample, some in zip(samples, rows, strict=True)]
            slices[column, label] = _differences(samples, kept, metric, pairing, tests)
    places = [sample.places[rows] for sample, rows in zip(samples, usable, strict=True)]
    for i, (name, score) in enumerate(zip(metric.score_names, metric.scores, strict=True)):
        sign = 1 if score.higher_is_better else -1
        before, after = (sample.result[name][some] for sample, some in zip(samples, places, strict=True))
        if pairing.paired:
            after = _without_rounding(before, after, metric)
        gain = counted_gain = sign * (after - before if pairing.paired else after)
        if pairing.paired and (verdicts := row_verdicts(pairing, results, name, pass_marks.get(name))):
            counted_gain = verdicts[1][pairing.rows[1][usable[1]]] - verdicts[0][pairing.rows[0][usable[0]]]
        by_slice: list[SliceDifference] = [
            {"column": column, "value": label, **found[i]} for (column, label), found in slices.items()
        ]
        unscored = [len(unscored_ids(side, results, name)) for side in (pairing.base, pairing.new)]
        entry: ScoreDifference = {
            "system": pairing.new.name,
            "score": name,
            **overall[i],  # type: ignore[typeddict-item]  # Only a gate adds the optional "flips".
            "higher_is_better": score.higher_is_better,
            "signature": samples[0].signature,
            "quantiles": {"base": _quantiles(before), "new": _quantiles(after)},
            "shift": _shift(counted_gain) if pairing.paired else None,
            "slices": sorted(by_slice, key=lambda part: (part["change"] is None, sign * (part["delta"] or 0))),
            "worst": [],
            "unscored": {"base": unscored[0], "new": unscored[1]},
        }
        # Rows that kept their verdict are shown only to explain a clear fall in which no verdict changed.
        shown = gain if entry["change"] == "worse" and not (counted_gain < 0).any() else counted_gain
        worse = np.flatnonzero(shown < (0 if pairing.paired else np.inf))
        worst = worse[np.argsort(gain[worse], kind="stable")[:top]]
        yield entry, [_row_pair(j, places, before if pairing.paired else None, after) for j in worst.tolist()]


def _row_pair(index: int, places: Sequence[Integers], before: Floats | None, after: Floats) -> _RowPair:
    place, new = int(places[1][index]), after[index]
    if before is None:
        return _RowPair(None, place, None, finite(new), None)
    return _RowPair(int(places[0][index]), place, finite(before[index]), finite(new), finite(new - before[index]))


def _with_texts(pair: _RowPair, bases: Mapping[int, Row], news: Mapping[int, Row]) -> ComparedRow:
    row = news[pair.new_place]
    return {
        "base": pair.base,
        "new": pair.new,
        "delta": pair.delta,
        "id": row.id,
        "question": row.question,
        "references": list(row.references),
        "source": row.source,
        "base_candidate": None if pair.base_place is None else bases[pair.base_place].candidate,
        "new_candidate": row.candidate,
    }


def _samples(pairing: Pairing, results: Mapping[str, Result], metric: Metric) -> list[_SideStatistics]:
    samples = []
    for side, rows, units in zip((pairing.base, pairing.new), pairing.rows, pairing.units, strict=True):
        result, places = results[side.input], side.places[rows]
        used = result.definitions()[metric.score_names[0]][0]
        statistics = result.statistics[used]
        scored = ~np.isnan(statistics[places, 0])
        samples.append(_SideStatistics(result, result.signatures[used], statistics, places, units, scored))
    if pairing.paired:
        samples[0].usable[:] = samples[1].usable[:] = samples[0].usable & samples[1].usable
    return samples


def _differences(
    samples: Sequence[_SideStatistics], rows: Sequence[Integers], metric: Metric, pairing: Pairing, tests: int
) -> list[Difference]:
    """For each of the metric's scores, its values and their difference over those of `rows` that have it."""
    entries = _joint_differences(samples, rows, metric, pairing, tests)
    for place in (place for place, score in enumerate(metric.scores) if score.optional):
        has = [metric.has_score(s.statistics[s.places[some]], place) for s, some in zip(samples, rows, strict=True)]
        kept = [some[has[0] & has[1] if pairing.paired else own] for some, own in zip(rows, has, strict=True)]
        entries[place] = _joint_differences(samples, kept, metric, pairing, tests)[place]
    return entries


def _joint_differences(
    samples: Sequence[_SideStatistics], rows: Sequence[Integers], metric: Metric, pairing: Pairing, tests: int
) -> list[Difference]:
    statistics = [sample.statistics[sample.places[some]] for sample, some in zip(samples, rows, strict=True)]
    if pairing.paired:
        statistics[1] = _without_rounding(statistics[0], statistics[1], metric)
    base, new = (
        jackknife(numbers, metric.aggregate, sample.units[some]) if len(some) else None
        for numbers, sample, some in zip(statistics, samples, rows, strict=True)
    )
    same = pairing.paired and len(rows[0]) > 0 and np.array_equal(statistics[0], statistics[1])
    ranges = [score_range(score, *statistics) for score in metric.scores]
    estimates = changes(base, new) if base and new else None
    if estimates and base and new and not pairing.paired:
        sides = zip(estimates, levels(base), levels(new), ranges, strict=True)
        estimates = [widened(change, before, after, *ends) for change, before, after, ends in sides]
    clusters = min(len(side.units) if side else 0 for side in (base, new)) if pairing.clustered else None
    entries: list[Difference] = []
    for i, score in enumerate(metric.scores):
        estimate = estimates[i] if estimates else None
        low, high = (estimate and estimate.interval(tests)) or (None, None)
        if pairing.paired and estimate and (same or estimate.value == estimate.below == 0):
            # No pair differs. If the texts do, a row outside this sample could still go from pass to fail.
            (least, most), values = ranges[i], metric.row_values(statistics[0])[:, i]
            if np.isin(values, (least, most)).all() and not pairing.same_texts(rows[0]):
                high = unseen_reach(least, estimate.units, least, most, ALPHA / tests)[1]
                low = -high
            elif same:
                low = high = 0.0
        delta, p = (finite(estimate.value), estimate.p(tests)) if estimate else (None, None)
        entries.append(
            {
                "delta": delta,
                "low": low,
                "high": high,
                "p": p,
                "base": finite(base.values[i]) if base else None,
                "new": finite(new.values[i]) if new else None,
                "rows": {"base": len(rows[0]), "new": len(rows[1])},
                "clusters": clusters,
                "change": direction(delta if score.higher_is_better or delta is None else -delta, p),
            }
        )
    return entries


def _without_rounding(before: Floats, after: Floats, metric: Metric) -> Floats:
    """`after`, with the value from `before` wherever a model gave the two sides the same but for rounding."""
    return np.where(np.isclose(after, before, _ROUNDING, _ROUNDING), before, after) if metric.cost else after


def _quantiles(values: Floats) -> dict[str, float] | None:
    if not len(values := values[np.isfinite(values)]):
        return None
    return dict(zip(_QUANTILES, np.quantile(values, list(_QUANTILES.values())).tolist(), strict=True))


def _shift(gain: Floats) -> dict[str, int]:
    return {"better": int((gain > 0).sum()), "same": int((gain == 0).sum()), "worse": int((gain < 0).sum())}
