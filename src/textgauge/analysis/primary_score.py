"""Which of a metric's several scores to use where only one can be, as when rows are put in order."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from textgauge.analysis.gates import WORST_FIRST
from textgauge.core.errors import SettingsError, choices
from textgauge.core.metric import Metric

_PREFERRED_PARTS = (".f1", ".l")


def leading_score(metric: Metric) -> str:
    """The name of the metric's primary score."""
    return _leading(metric.score_names)


def leading_scores(scores: Iterable[tuple[str, str]]) -> list[str]:
    """The primary score of each metric, from pairs of a score's name and its metric's signature."""
    metrics = defaultdict(list)
    for name, metric in dict(scores).items():
        metrics[metric].append(name)
    return list(map(_leading, metrics.values()))


def featured_scores(names: Iterable[str], gates: Sequence[Mapping[str, Any]] = ()) -> list[str]:
    """The scores that a report goes into: the gated ones, failures first, and then the primary one of each metric."""
    main = leading_scores((name, name.partition(".")[0]) for name in names)
    gated = sorted(gates, key=lambda gate: (WORST_FIRST.index(gate["verdict"]), gate["score"] not in main))
    return list(dict.fromkeys([*(gate["score"] for gate in gated), *main]))


def _leading(names: Sequence[str]) -> str:
    """The score that is named as the metric is, or else its F1, its ROUGE-L or its first."""
    whole = [name for name in names if any(other.startswith(f"{name}.") for other in names)]
    return (whole or [name for part in _PREFERRED_PARTS for name in names if name.endswith(part)] or names)[0]


def named_score(name: str, metrics: Iterable[Metric], setting: str) -> str:
    """The score that the user means by its own name or its metric's. `setting` is where they gave it."""
    known: dict[str, str] = {}
    for metric in metrics:
        known[metric.label] = leading_score(metric)
        known |= {own: own for own in metric.score_names}
    if name not in known:
        raise SettingsError(f"{setting} names {name!r}, and there is no such score here. {choices(name, known)}")
    return known[name]
