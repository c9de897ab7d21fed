"""Which of a metric's scores speaks for it, where rows must be put in one order."""

from collections.abc import Iterable

from textgauge.core.errors import SettingsError, choices
from textgauge.core.metric import Metric

_PARTS = (None, "f1", "l")


def leading_score(metric: Metric) -> str:
    """The score that is named as the metric is, or else its F1, its ROUGE-L or its first."""
    names = {score.part: name for score, name in zip(metric.scores, metric.score_names, strict=True)}
    return next((names[part] for part in _PARTS if part in names), metric.score_names[0])


def named_score(name: str, metrics: Iterable[Metric], flag: str) -> str:
    """The score that the user means by its own name or its metric's."""
    known = {
        alias: score
        for metric in metrics
        for alias, score in [(metric.label, leading_score(metric)), *((own, own) for own in metric.score_names)]
    }
    if name not in known:
        raise SettingsError(f"{flag} names {name!r}, and there is no such score here. {choices(name, known)}")
    return known[name]
