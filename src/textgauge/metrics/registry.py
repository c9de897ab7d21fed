"""Metrics by name, and building one from its spec or its signature."""

import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from pkgutil import resolve_name

from textgauge.core.errors import SettingsError, TextgaugeWarning, choices
from textgauge.core.metric import Metric
from textgauge.core.settings import settings_of
from textgauge.core.spec import parse_spec

BUILT_IN = {
    "bertscore": "textgauge.metrics.bertscore.metric:BERTScore",
    "bleurt": "textgauge.metrics.bleurt.metric:BLEURT",
    "comet": "textgauge.metrics.comet.metric:COMET",
    "quality": "textgauge.metrics.quality.metric:Quality",
    "judge": "textgauge.metrics.judge.metric:Judge",
    "facts": "textgauge.metrics.facts.metric:Facts",
    "rag": "textgauge.metrics.rag.metric:RAG",
    "llm": "textgauge.metrics.llm.metric:LLM",
    "bleu": "textgauge.metrics.lexical.bleu:BLEU",
    "chrf": "textgauge.metrics.lexical.chrf:ChrF",
    "ter": "textgauge.metrics.lexical.ter:TER",
    "rouge": "textgauge.metrics.lexical.rouge:ROUGE",
    "meteor": "textgauge.metrics.lexical.meteor:METEOR",
    "cider": "textgauge.metrics.lexical.cider:CIDEr",
    "wer": "textgauge.metrics.lexical.error_rates:WER",
    "cer": "textgauge.metrics.lexical.error_rates:CER",
    "exact": "textgauge.metrics.lexical.short_answers:Exact",
    "token_f1": "textgauge.metrics.lexical.short_answers:TokenF1",
    "contains": "textgauge.metrics.lexical.short_answers:Contains",
    "codebleu": "textgauge.metrics.codebleu.metric:CodeBLEU",
    "terms": "textgauge.metrics.checks.terms:Terms",
    "regex": "textgauge.metrics.checks.regex:Regex",
    "json": "textgauge.metrics.checks.json:JSON",
    "column": "textgauge.metrics.column:Column",
    "function": "textgauge.metrics.function:Function",
    "perplexity": "textgauge.metrics.perplexity.metric:Perplexity",
}
"""Where each built-in metric is, as text, so that a run imports only the metrics that it names."""

_ALIASES = {"chrf++": ("chrf", {"word_order": "2", "name": "chrf++"})}
_ENTRY_POINTS = "textgauge.metrics"
DEFAULT_METRIC = "bertscore"

MetricLike = str | Metric | Callable[..., object]
"""A spec or a signature, a metric object, or a plain function."""


def all_metrics() -> dict[str, type[Metric]]:
    """The built-in metrics, then those that other packages add. One that is broken is left out, with a warning."""
    found = {}
    for kind in _class_paths():
        try:
            found[kind] = metric_class(kind)
        except SettingsError as error:
            warnings.warn(str(error), TextgaugeWarning, stacklevel=2)
    return found


def metric_class(kind: str) -> type[Metric]:
    """The class of the built-in or added metric with this name."""
    if kind in BUILT_IN:
        metric: type[Metric] = resolve_name(BUILT_IN[kind])
        return metric
    if kind not in (places := _class_paths()):
        meant = re.split(r"[., ]", kind)[0]
        if meant not in places:
            remedy = choices(kind, places)
        elif kind.startswith(f"{meant}."):
            remedy = f"Name the metric {meant!r}, which gives all of its scores."
        else:
            remedy = "Give each metric on its own, not joined with others in one text."
        raise SettingsError(f"There is no metric {kind!r:.80}. {remedy}")
    try:
        metric = resolve_name(places[kind])
        if not (isinstance(metric, type) and issubclass(metric, Metric) and getattr(metric, "kind", None) == kind):
            raise TypeError(f"it is not a subclass of RowMetric with kind = {kind!r}")
        metric()
    except Exception as error:
        cause = f"The added metric {places[kind]} cannot be loaded: {str(error).rstrip('.')}."
        raise SettingsError(f"{cause} Mend or uninstall its package.") from error
    return metric


def _class_paths() -> dict[str, str]:
    """Each metric's module and class. No package can take a built-in metric's name."""
    from importlib.metadata import entry_points

    added = {entry.name.lower(): entry.value for entry in entry_points(group=_ENTRY_POINTS)}
    return BUILT_IN | {kind: place for kind, place in added.items() if kind not in BUILT_IN}


def parse_metric(spec: str) -> Metric:
    """The metric that `name[:key=value,...]` describes."""
    kind, given = parse_spec(spec)
    kind, implied = _ALIASES.get(kind, (kind, {}))
    return metric_from(metric_class(kind), implied | given)


def metric_from(metric: type[Metric], given: Mapping[str, str]) -> Metric:
    """The metric with these keys of a spec: its settings, and any facts that a signature pins."""
    settings = dict(given)
    known = settings_of(metric)
    pinned = tuple((key, settings.pop(key)) for key in (*metric.fact_keys, "rev") if key in settings)
    for key in settings:
        if key not in known:
            raise SettingsError(f"{metric.kind} has no setting {key!r}. {choices(key, known)}")
    return metric(**settings, pinned=pinned)


def as_metrics(given: MetricLike | Iterable[MetricLike]) -> list[Metric]:
    """One or more metrics, however each is given."""
    return list(map(_as_metric, listed_metrics(given)))


def listed_metrics(given: MetricLike | Iterable[MetricLike]) -> list[MetricLike]:
    """One metric or several as a list, with each spec still a text."""
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def _as_metric(item: object) -> Metric:
    if isinstance(item, str):
        return parse_metric(item)
    if isinstance(item, Metric):
        return item
    if callable(item) and not isinstance(item, type):
        from textgauge.metrics.function import Function

        return Function(item)
    raise SettingsError(
        f"{item!r} is not a metric. Give a name such as 'bertscore', an object such as BERTScore(), or a function."
    )
