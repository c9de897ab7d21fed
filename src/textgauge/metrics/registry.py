"""Metrics by name, and building one from its spec or its signature."""

from collections.abc import Iterable

from textgauge.core.errors import SettingsError, choices
from textgauge.core.metric import Metric
from textgauge.core.settings import settings_of
from textgauge.core.spec import parse_spec
from textgauge.metrics.bertscore.metric import BERTScore

_BUILT_IN: tuple[type[Metric], ...] = (BERTScore,)
_ENTRY_POINTS = "textgauge.metrics"
DEFAULT_METRIC = BERTScore.kind


def all_metrics() -> dict[str, type[Metric]]:
    """The built-in metrics, then those that other packages add."""
    from importlib.metadata import entry_points

    found = {metric.kind: metric for metric in _BUILT_IN}
    for entry in entry_points(group=_ENTRY_POINTS):
        try:
            metric = entry.load()
            found.setdefault(metric.kind, metric)
        except Exception as error:
            raise SettingsError(
                f"The added metric {entry.value} cannot be loaded: {error}. Mend or uninstall its package."
            ) from error
    return found


def parse_metric(spec: str) -> Metric:
    """The metric that `name[:key=value,...]` describes."""
    kind, given = parse_spec(spec)
    metric = next((m for m in _BUILT_IN if m.kind == kind), None) or all_metrics().get(kind)
    if metric is None:
        raise SettingsError(f"There is no metric {kind!r}. {choices(kind, all_metrics())}")
    known = settings_of(metric)
    pinned = tuple((key, given.pop(key)) for key in (*metric.fact_keys, "rev") if key in given)
    for key in given:
        if key not in known:
            raise SettingsError(f"{kind} has no setting {key!r}. {choices(key, known)}")
    return metric(**given, pinned=pinned)


def as_metrics(given: str | Metric | Iterable[str | Metric]) -> list[Metric]:
    """One or more metrics, each given as a spec or as an object."""
    metrics = []
    for item in [given] if isinstance(given, str) or not isinstance(given, Iterable) else given:
        if not isinstance(item, str | Metric):
            raise SettingsError(
                f"{item!r} is not a metric. Give a name such as 'bertscore', or an object such as BERTScore()."
            )
        metrics.append(parse_metric(item) if isinstance(item, str) else item)
    return metrics
