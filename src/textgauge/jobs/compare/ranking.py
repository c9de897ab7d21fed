"""Put systems in order, and give the range of ranks that each could have."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from math import comb, inf

import numpy as np

from textgauge.analysis.comparison import Pairing, RankEntry, Side
from textgauge.core.errors import InputError, SettingsError
from textgauge.core.metric import Floats, Metric
from textgauge.core.spelling import option
from textgauge.jobs.compare.differences import metric_differences
from textgauge.stats.interval import Integers, Mask, finite

_MOST_SYSTEMS = 50


def require_rankable(sides: Sequence[Side], metrics: Sequence[Metric]) -> None:
    """Refuse, before any row is scored, what could not be ranked."""
    if not metrics:
        raise SettingsError(
            f"{option('rank', True)} orders systems by their scores. Name a metric, as in {option('metrics', 'chrf')}."
        )
    if len(sides) > _MOST_SYSTEMS:
        raise SettingsError(
            f"{option('rank', True)} takes up to {_MOST_SYSTEMS} systems, and there are {len(sides):,}. Give fewer."
        )


def ranking(
    pairings: Sequence[Pairing], other_pairs: Iterator[Pairing], metrics: Sequence[Metric]
) -> tuple[list[RankEntry], list[str]]:
    """An entry for each score and system, best first, and warnings. `pairings` are the base's with each other system.

    Paired systems are ranked on the rows that all of them have scored, so that none gains by lacking the hard ones.
    The tests are corrected for the number of pairs, so all of a score's ranges of ranks hold together.
    """
    sides = [pairings[0].base, *(pairing.new for pairing in pairings)]
    used = {metric: _rows_to_rank(sides, pairings, metric) for metric in metrics}
    beats: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for pairing in chain(pairings, other_pairs):
        base, new = pairing.base, pairing.new
        for metric in metrics:
            ranked = pairing.where(lambda some: used[metric][some.side][some.rows])  # noqa: B023 (it is called at once)
            differences = metric_differences(ranked, metric, comb(len(sides), 2))
            for name, entry in zip(metric.score_names, differences, strict=True):
                if entry["change"]:
                    beats[name].add((new.name, base.name) if entry["change"] == "better" else (base.name, new.name))
    entries: list[RankEntry] = []
    warnings = []
    for metric in metrics:
        counted = {side.name: side.statistics(metric)[used[metric][side] & _scored(side, metric)] for side in sides}
        rows = {system: len(statistics) for system, statistics in counted.items()}
        corpus = {system: _corpus_scores(statistics, metric) for system, statistics in counted.items()}
        for place, (name, score) in enumerate(zip(metric.score_names, metric.scores, strict=True)):
            values = {system: own[place] for system, own in corpus.items()}
            entries += _ranked(name, values, rows, score.higher_is_better, beats[name])
        shared, most = max(rows.values()), max(len(side.ids) for side in sides)
        if pairings[0].paired and 0 < shared < most:
            warnings.append(
                f"The ranking by {metric.label} is over the {shared:,} of {most:,} rows that every system has scored."
            )
    return entries, warnings


def _rows_to_rank(sides: Sequence[Side], pairings: Sequence[Pairing], metric: Metric) -> dict[Side, Mask]:
    """For each system, which of its rows count. One with no scored row at all comes last, and takes none away."""
    scored = {side: _scored(side, metric) for side in sides}
    if not pairings[0].paired:
        return scored
    base = sides[0]
    shared = scored[base].copy() if scored[base].any() else ~scored[base]
    for pairing in pairings:
        if (own := scored[pairing.new]).any():
            shared &= _mask(base, pairing.before.rows[own[pairing.after.rows]])
    if not shared.any():
        raise InputError(
            f"No row has a score of {metric.label} in every system, so they cannot be ranked on the same rows. "
            f"Leave out the systems that answer other rows, or rank them with {option('unpaired', True)}."
        )
    return {base: shared} | {one.new: _mask(one.new, one.after.rows[shared[one.before.rows]]) for one in pairings}


def _scored(side: Side, metric: Metric) -> Mask:
    return ~np.isnan(side.statistics(metric)[:, 0])


def _mask(side: Side, rows: Integers) -> Mask:
    return np.bincount(rows, minlength=len(side.ids)) > 0


def _corpus_scores(statistics: Floats, metric: Metric) -> list[float | None]:
    if not len(statistics):
        return [None] * len(metric.scores)
    return list(map(finite, metric.aggregate(statistics.sum(axis=0), np.array([float(len(statistics))]))))


def _ranked(
    score: str,
    values: Mapping[str, float | None],
    rows: Mapping[str, int],
    higher_is_better: bool,
    beats: set[tuple[str, str]],
) -> Iterator[RankEntry]:
    """One score's entries, best first. `beats` has each pair of systems of which the first is clearly better."""
    sign = -1 if higher_is_better else 1
    sort_keys = {system: inf if value is None else sign * value for system, value in values.items()}
    order = sorted(sort_keys, key=sort_keys.__getitem__)
    for system in order:
        behind = [other for other in order if (system, other) in beats]
        yield {
            "score": score,
            "system": system,
            "value": values[system],
            "rows": rows[system],
            "rank": 1 + sum(key < sort_keys[system] for key in sort_keys.values()),
            "best_rank": 1 + sum((other, system) in beats for other in order),
            "worst_rank": len(order) - len(behind),
            "better_than": behind,
        }
