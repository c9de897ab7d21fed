"""Which of a metric's several scores to use where only one can be, as when rows are put in order."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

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


def _leading(names: Sequence[str]) -> str:
    """The score that is named as the metric is, or else its F1, its ROUGE-L or its first."""
    whole = [name for name in names if any(other.startswith(f"{name}.") for other in names)]
    return (whole or [name for part in _PREFERRED_PARTS for name in names if name.endswith(part)] or names)[0]


def named_score(name: str, metrics: Iterable[Metric], setting: str) -> str:
    """The score that the user means by its own name or its metric's. `setting` is where they gave it."""
    known = {
        alias: score
        for metric in metrics
        for alias, score in [(metric.label, leading_score(metric)), *((own, own) for own in metric.score_names)]
    }
    if name not in known:
        raise SettingsError(f"{setting} names {name!r}, and there is no such score here. {choices(name, known)}")
    return known[name]
