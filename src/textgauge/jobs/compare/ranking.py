"""Put systems in order, and give the range of ranks that each could have."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from math import comb, inf

import numpy as np
from numpy.typing import NDArray

from textgauge.analysis.comparison import Pairing, RankEntry, Side
from textgauge.core.errors import InputError, SettingsError
from textgauge.core.metric import Floats, Metric
from textgauge.core.result import Result
from textgauge.core.spelling import option
from textgauge.jobs.compare.differences import overall_differences
from textgauge.stats.interval import Integers, finite

Mask = NDArray[np.bool_]

_MOST_SYSTEMS = 50


def require_rankable(sides: Sequence[Side], metrics: Sequence[Metric]) -> None:
    if not metrics:
        raise SettingsError(
            f"{option('rank', True)} orders systems by their scores. Name a metric, as in {option('metrics', 'chrf')}."
        )
    if len(sides) > _MOST_SYSTEMS:
        raise SettingsError(
            f"{option('rank', True)} takes up to {_MOST_SYSTEMS} systems, and there are {len(sides):,}. Give fewer."
        )


def ranking(
    pairings: Sequence[Pairing],
    other_pairs: Iterator[Pairing],
    results: Mapping[str, Result],
    metrics: Sequence[Metric],
) -> tuple[list[RankEntry], list[str]]:
    """An entry for each score and system, best first, and warnings. `pairings` are the base's with each other system.

    Paired systems are ranked on the rows that all of them have scored, so that none gains by lacking the hard ones.
    The tests are corrected for the number of pairs, so all of a score's ranges of ranks hold together.
    """
    sides = [pairings[0].base, *(pairing.new for pairing in pairings)]
    used = {metric: _rows_to_rank(pairings, results, metric) for metric in metrics}
    beats: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for pairing in chain(pairings, other_pairs):
        names = pairing.new.name, pairing.base.name
        for metric in metrics:
            ranked = pairing
            if pairing.paired:
                kept = used[metric][pairing.base.name][pairing.rows[0]]
                rows, units = ((base[kept], new[kept]) for base, new in (pairing.rows, pairing.units))
                ranked = replace(ranked, rows=rows, units=units)
            differences = overall_differences(ranked, results, metric, comb(len(sides), 2))
            for name, entry in zip(metric.score_names, differences, strict=True):
                if entry["change"]:
                    beats[name].add(names if entry["change"] == "better" else names[::-1])
    entries: list[RankEntry] = []
    warnings = []
    for metric in metrics:
        corpus_scores = {
            s.name: _corpus_scores(_statistics(s, results, metric)[used[metric][s.name]], metric) for s in sides
        }
        for place, (name, score) in enumerate(zip(metric.score_names, metric.scores, strict=True)):
            values = {system: (own[place], rows) for system, (own, rows) in corpus_scores.items()}
            entries += _ranked(name, values, score.higher_is_better, beats[name])
        shared, most = max(rows for _, rows in corpus_scores.values()), max(len(side.ids) for side in sides)
        if pairings[0].paired and 0 < shared < most:
            warnings.append(
                f"The ranking by {metric.label} is over the {shared:,} of {most:,} rows that every system has scored."
            )
    return entries, warnings


def _rows_to_rank(pairings: Sequence[Pairing], results: Mapping[str, Result], metric: Metric) -> dict[str, Mask]:
    """For each system, which of its rows count. One with no scored row at all comes last, and takes none away."""
    base = pairings[0].base
    sides = [base, *(pairing.new for pairing in pairings)]
    scored = {side.name: ~np.isnan(_statistics(side, results, metric)[:, 0]) for side in sides}
    if not pairings[0].paired:
        return scored
    shared = scored[base.name].copy() if scored[base.name].any() else ~scored[base.name]
    for pairing in pairings:
        if (own := scored[pairing.new.name]).any():
            shared &= _mask(pairing.rows[0][own[pairing.rows[1]]], len(shared))
    if not shared.any():
        raise InputError(
            f"No row has a score of {metric.label} in every system, so they cannot be ranked on the same rows. "
            f"Leave out the systems that answer other rows, or rank them with {option('unpaired', True)}."
        )
    return {base.name: shared} | {p.new.name: _mask(p.rows[1][shared[p.rows[0]]], len(p.new.ids)) for p in pairings}


def _mask(places: Integers, length: int) -> Mask:
    return np.bincount(places, minlength=length) > 0


def _statistics(side: Side, results: Mapping[str, Result], metric: Metric) -> Floats:
    result = results[side.input]
    return result.statistics[result.definitions()[metric.score_names[0]][0]][side.places]


def _corpus_scores(statistics: Floats, metric: Metric) -> tuple[list[float | None], int]:
    """A system's corpus scores, and how many rows they rest on."""
    scored = statistics[~np.isnan(statistics[:, 0])]
    if not len(scored):
        return [None] * len(metric.scores), 0
    values = metric.aggregate(scored.sum(axis=0, keepdims=True), np.full((1, 1), float(len(scored))))[0]
    return list(map(finite, values)), len(scored)


def _ranked(
    score: str, values: Mapping[str, tuple[float | None, int]], higher_is_better: bool, beats: set[tuple[str, str]]
) -> Iterator[RankEntry]:
    """`beats` has each pair of systems of which the first is clearly better."""
    sign = -1 if higher_is_better else 1
    sort_keys = {system: inf if value is None else sign * value for system, (value, _) in values.items()}
    order = sorted(sort_keys, key=sort_keys.__getitem__)
    for system in order:
        behind = [other for other in order if (system, other) in beats]
        yield {
            "score": score,
            "system": system,
            "value": values[system][0],
            "rows": values[system][1],
            "rank": 1 + sum(key < sort_keys[system] for key in sort_keys.values()),
            "best_rank": 1 + sum((other, system) in beats for other in order),
            "worst_rank": len(order) - len(behind),
            "better_than": behind,
        }
