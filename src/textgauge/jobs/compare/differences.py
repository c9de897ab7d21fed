"""How a system's scores differ from the base's: overall, by slice and row by row."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import nan
from typing import NamedTuple

import numpy as np

from textgauge.analysis.comparison import (
    ComparedRow,
    Difference,
    Direction,
    Pairing,
    ScoreDifference,
    Side,
    SideRows,
    SliceDifference,
)
from textgauge.analysis.gates import row_passes
from textgauge.analysis.row_labels import take
from textgauge.analysis.summary import is_binary, score_range
from textgauge.core.metric import Floats, Metric
from textgauge.core.rows import Row
from textgauge.stats.interval import ALPHA, Mask, changes, finite, jackknife, levels, unseen_reach, widened

_QUANTILES = {"min": 0, "p5": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95, "max": 1}
_ROUNDING = 1e-5
"""About the most by which a model's value for a text depends on the rest of its batch, or on the processor."""


class _WorstRow(NamedTuple):
    """A row's positions in the two inputs, and its scores. Unpaired, it has no place in the base."""

    base_place: int | None
    new_place: int
    before: float
    after: float


def score_differences(
    pairing: Pairing, metrics: Sequence[Metric], *, systems: int, top: int, pass_marks: Mapping[str, float | None]
) -> list[ScoreDifference]:
    """The summary's entry for each score of one system. Tests are corrected for the number of `systems`."""
    found = [one for metric in metrics for one in _metric_entries(pairing, metric, systems, top, pass_marks)]
    # Each side's texts are read once, for the worst rows of all the scores.
    wanted = [row for _, worst in found for row in worst]
    bases = take(pairing.base.rows, [row.base_place for row in wanted if row.base_place is not None])
    news = take(pairing.new.rows, [row.new_place for row in wanted])
    for entry, worst in found:
        for base_place, new_place, before, after in worst:
            base = None if base_place is None else bases[base_place]
            entry["worst"].append(compared_row(base, news[new_place], before, after))
    return [entry for entry, _ in found]


def metric_differences(pairing: Pairing, metric: Metric, tests: int) -> list[Difference]:
    """For each of the metric's scores, its values and their difference over the pairing's rows that have it."""
    scored = pairing.where(partial(_is_scored, metric))
    entries = _differences(scored, metric, tests)
    for place, score in enumerate(metric.scores):
        if score.optional:
            entries[place] = _differences(scored.where(partial(_has_score, metric, place)), metric, tests)[place]
    return entries


def row_verdicts(pairing: Pairing, name: str, pass_mark: float | None) -> tuple[Floats, Floats] | None:
    """`row_passes` for every row of the base and of the new side. None if the score has no verdict.

    It has one if it has a pass mark, the user's or its own, or if it is 0 or 1 for every row.
    """
    base, new = pairing.base, pairing.new
    _, _, score = new.result.definitions()[name]
    if (mark := score.pass_mark if pass_mark is None else pass_mark) is None:
        if score.high not in (None, 1) or not (is_binary(base.values(name)) and is_binary(new.values(name))):
            return None
        mark = 0.5
    return row_passes(base.result, name, mark, base.places), row_passes(new.result, name, mark, new.places)


def unscored_ids(side: Side, name: str) -> list[str]:
    """The ids of the side's unscored rows, paired or not. A row that only lacks an optional score is not among them."""
    metric, _, score = side.result.definitions()[name]
    values = side.statistics(metric)[:, 0] if score.optional else side.values(name)
    return [side.ids[i] for i in np.flatnonzero(np.isnan(values)).tolist()]


def compared_row(base: Row | None, new: Row | None, before: float, after: float) -> ComparedRow:
    """A row's texts and scores for the summary. A side that lacks the row has None for it, and NaN for its score."""
    row = new or base
    assert row
    return {
        "base": finite(before),
        "new": finite(after),
        "delta": finite(after - before),
        "id": row.id,
        "question": row.question,
        "references": list(row.references),
        "source": row.source,
        "base_candidate": base.candidate if base else None,
        "new_candidate": new.candidate if new else None,
    }


def direction(gain: float | None, p: float | None) -> Direction | None:
    """Whether a gain is clearly for the better or for the worse. None where the rows show neither."""
    if gain is None or p is None or p >= ALPHA:
        return None
    return "better" if gain > 0 else "worse"


def _metric_entries(
    pairing: Pairing, metric: Metric, systems: int, top: int, pass_marks: Mapping[str, float | None]
) -> Iterator[tuple[ScoreDifference, list[_WorstRow]]]:
    """Each score's entry, and the worst rows that are still to be put in it."""
    overall = metric_differences(pairing, metric, systems)
    slices = {
        key: metric_differences(pairing.only(*rows), metric, systems * len(pairing.slices))
        for key, rows in pairing.slices.items()
    }
    scored = pairing.where(partial(_is_scored, metric))
    base_places, new_places = scored.before.places, scored.after.places
    for i, (name, score) in enumerate(zip(metric.score_names, metric.scores, strict=True)):
        sign = 1 if score.higher_is_better else -1
        before, after = scored.before.values(name), scored.after.values(name)
        by_slice: list[SliceDifference] = [
            {"column": column, "value": label, **found[i]} for (column, label), found in slices.items()
        ]
        if pairing.paired:
            after = _without_rounding(before, after, metric)
            gain = counted_gain = sign * (after - before)
            if verdicts := row_verdicts(pairing, name, pass_marks.get(name)):
                passed, passes = verdicts
                counted_gain = passes[scored.after.rows] - passed[scored.before.rows]
            # Rows that kept their verdict are shown only to explain a clear fall in which no verdict changed.
            only_values_fell = overall[i]["change"] == "worse" and not (counted_gain < 0).any()
            shown = _lowest(gain, (gain if only_values_fell else counted_gain) < 0, top)
            worst = [_WorstRow(int(base_places[j]), int(new_places[j]), before[j], after[j]) for j in shown]
        else:
            shown = _lowest(sign * after, sign * after < np.inf, top)
            worst = [_WorstRow(None, int(new_places[j]), nan, after[j]) for j in shown]
        entry: ScoreDifference = {
            "system": pairing.new.name,
            "score": name,
            **overall[i],  # type: ignore[typeddict-item]  # Only a gate adds the optional "flips".
            "higher_is_better": score.higher_is_better,
            "signature": pairing.base.result.signatures[pairing.base.own(metric)],
            "quantiles": {"base": _quantiles(before), "new": _quantiles(after)},
            "shift": _shift(counted_gain) if pairing.paired else None,
            "slices": sorted(by_slice, key=lambda part: (part["change"] is None, sign * (part["delta"] or 0))),
            "worst": [],
            "unscored": {"base": len(unscored_ids(pairing.base, name)), "new": len(unscored_ids(pairing.new, name))},
        }
        yield entry, worst


def _differences(pairing: Pairing, metric: Metric, tests: int) -> list[Difference]:
    """Each score's difference over all of the pairing's rows, which must be scored."""
    before, after = pairing.before.statistics(metric), pairing.after.statistics(metric)
    if pairing.paired:
        after = _without_rounding(before, after, metric)
    base = jackknife(before, metric.aggregate, pairing.before.clusters) if len(before) else None
    new = jackknife(after, metric.aggregate, pairing.after.clusters) if len(after) else None
    ranges = [score_range(score, before, after) for score in metric.scores]
    estimates, clusters = [], 0
    if base and new:
        estimates, clusters = changes(base, new), min(len(base.units), len(new.units))
        if not pairing.paired:
            sides = zip(estimates, levels(base), levels(new), ranges, strict=True)
            estimates = [widened(change, of_base, of_new, *ends) for change, of_base, of_new, ends in sides]
    same = pairing.paired and np.array_equal(before, after)
    entries: list[Difference] = []
    for i, score in enumerate(metric.scores):
        delta = p = low = high = None
        if estimates:
            estimate = estimates[i]
            delta, p = finite(estimate.value), estimate.p(tests)
            low, high = estimate.interval(tests) or (None, None)
            if same or (pairing.paired and estimate.value == estimate.below == 0):
                # No pair differs. If the texts do, a row outside this sample could still go from pass to fail.
                least, most = ranges[i]
                if np.isin(metric.row_values(before)[:, i], (least, most)).all() and not _same_texts(pairing):
                    _, high = unseen_reach(least, estimate.units, least, most, ALPHA / tests)
                    low = -high
                elif same:
                    low = high = 0.0
        entries.append(
            {
                "delta": delta,
                "low": low,
                "high": high,
                "p": p,
                "base": finite(base.values[i]) if base else None,
                "new": finite(new.values[i]) if new else None,
                "rows": {"base": len(before), "new": len(after)},
                "clusters": clusters if pairing.clustered else None,
                "change": direction(delta if score.higher_is_better or delta is None else -delta, p),
            }
        )
    return entries


def _is_scored(metric: Metric, rows: SideRows) -> Mask:
    return ~np.isnan(rows.statistics(metric)[:, 0])


def _has_score(metric: Metric, place: int, rows: SideRows) -> Mask:
    return metric.has_score(rows.statistics(metric), place)


def _same_texts(pairing: Pairing) -> bool:
    return np.array_equal(pairing.base.candidates[pairing.before.rows], pairing.new.candidates[pairing.after.rows])


def _lowest(values: Floats, among: Mask, top: int) -> list[int]:
    """The indexes of the `top` lowest values among some, the lowest first."""
    indexes = np.flatnonzero(among)
    return list(indexes[np.argsort(values[indexes], kind="stable")[:top]])


def _without_rounding(before: Floats, after: Floats, metric: Metric) -> Floats:
    """`after`, with the value from `before` wherever a model gave the two sides the same but for rounding."""
    return np.where(np.isclose(after, before, _ROUNDING, _ROUNDING), before, after) if metric.cost else after


def _quantiles(values: Floats) -> dict[str, float] | None:
    if not len(values := values[np.isfinite(values)]):
        return None
    return dict(zip(_QUANTILES, np.quantile(values, list(_QUANTILES.values())).tolist(), strict=True))


def _shift(gain: Floats) -> dict[str, int]:
    return {"better": int((gain > 0).sum()), "same": int((gain == 0).sum()), "worse": int((gain < 0).sum())}
