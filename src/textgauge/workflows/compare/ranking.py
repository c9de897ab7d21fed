"""Put systems in order, and tell which places the rows leave open."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import comb, inf
from typing import Any

import numpy as np

from textgauge.core.errors import SettingsError
from textgauge.core.metric import Metric
from textgauge.core.scored import Scored
from textgauge.workflows.compare.change import metric_changes
from textgauge.workflows.compare.pairing import Pairing
from textgauge.workflows.compare.sides import Side

_MOST_SYSTEMS = 50


def require_rankable(sides: Sequence[Side], metrics: Sequence[Metric]) -> None:
    if not metrics:
        raise SettingsError("--rank orders systems by their scores. Name a metric, as in -m chrf.")
    if len(sides) > _MOST_SYSTEMS:
        raise SettingsError(f"--rank takes up to {_MOST_SYSTEMS} systems, and there are {len(sides):,}. Give fewer.")


def ranking(
    sides: Sequence[Side], every_pair: Iterator[Pairing], results: Mapping[str, Scored], metrics: Sequence[Metric]
) -> list[dict[str, Any]]:
    """An entry for each score and system, best first.

    The tests are corrected for the number of pairs, so all of a score's ranges of ranks hold together.
    """
    beats: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for pairing in every_pair:
        names = pairing.new.name, pairing.base.name
        for metric in metrics:
            for entry in metric_changes(pairing, results, metric, systems=comb(len(sides), 2), top=0):
                if entry["change"]:
                    beats[entry["score"]].add(names if entry["change"] == "better" else names[::-1])
    entries = []
    for metric in metrics:
        levels = {side.name: _levels(side, results[side.input], metric) for side in sides}
        for place, (name, score) in enumerate(zip(metric.score_names, metric.scores, strict=True)):
            values = {system: (own[place], rows) for system, (own, rows) in levels.items()}
            entries += [{"score": name, **entry} for entry in _ranked(values, score.higher_is_better, beats[name])]
    return entries


def _levels(side: Side, result: Scored, metric: Metric) -> tuple[list[float | None], int]:
    """A system's corpus scores, and the rows that they are of."""
    statistics = result.statistics[result.definitions()[metric.score_names[0]][0]][side.places]
    scored = statistics[~np.isnan(statistics[:, 0])]
    if not len(scored):
        return [None] * len(metric.scores), 0
    values = metric.aggregate(scored.sum(axis=0, keepdims=True), np.full((1, 1), float(len(scored))))[0]
    return [float(value) if np.isfinite(value) else None for value in values], len(scored)


def _ranked(
    values: Mapping[str, tuple[float | None, int]], higher_is_better: bool, beats: set[tuple[str, str]]
) -> Iterator[dict[str, Any]]:
    sign = -1 if higher_is_better else 1
    faults = {system: inf if value is None else sign * value for system, (value, _) in values.items()}
    order = sorted(faults, key=faults.__getitem__)
    for system in order:
        behind = [other for other in order if (system, other) in beats]
        yield {
            "system": system,
            "value": values[system][0],
            "rows": values[system][1],
            "rank": 1 + sum(fault < faults[system] for fault in faults.values()),
            "best_rank": 1 + sum((other, system) in beats for other in order),
            "worst_rank": len(order) - len(behind),
            "better_than": behind,
        }
