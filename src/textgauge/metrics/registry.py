"""Metrics by name, and building one from its spec or its signature."""

from collections.abc import Callable, Iterable
from importlib import import_module

from textgauge.core.errors import SettingsError, choices
from textgauge.core.metric import Metric
from textgauge.core.settings import settings_of
from textgauge.core.spec import parse_spec

# Each metric's module within this package, and its class. A run imports only those that it names.
_BUILT_IN = {
    "bertscore": "bertscore.metric:BERTScore",
    "bleurt": "bleurt.metric:BLEURT",
    "comet": "comet.metric:COMET",
    "quality": "quality.metric:Quality",
    "judge": "judge.metric:Judge",
    "facts": "facts.metric:Facts",
    "llm": "llm.metric:LLM",
    "bleu": "lexical.bleu:BLEU",
    "chrf": "lexical.chrf:ChrF",
    "ter": "lexical.ter:TER",
    "rouge": "lexical.rouge:ROUGE",
    "meteor": "lexical.meteor:METEOR",
    "cider": "lexical.cider:CIDEr",
    "wer": "lexical.wer:WER",
    "cer": "lexical.cer:CER",
    "exact": "lexical.exact:Exact",
    "token_f1": "lexical.token_f1:TokenF1",
    "contains": "lexical.contains:Contains",
    "codebleu": "codebleu.metric:CodeBLEU",
    "terms": "checks.terms:Terms",
    "regex": "checks.regex:Regex",
    "json": "checks.json:JSON",
    "column": "column:Column",
    "function": "function:Function",
    "perplexity": "perplexity.metric:Perplexity",
}
_ALIASES = {"chrf++": ("chrf", {"word_order": "2", "name": "chrf++"})}
_ENTRY_POINTS = "textgauge.metrics"
DEFAULT_METRIC = "bertscore"

MetricLike = str | Metric | Callable[..., object]
"""A spec or a signature, a metric object, or a plain function."""


def _built_in(kind: str) -> type[Metric]:
    module, name = _BUILT_IN[kind].split(":")
    metric: type[Metric] = getattr(import_module(f"{__package__}.{module}"), name)
    return metric


def all_metrics() -> dict[str, type[Metric]]:
    """The built-in metrics, then those that other packages add."""
    from importlib.metadata import entry_points

    found = {kind: _built_in(kind) for kind in _BUILT_IN}
    for entry in entry_points(group=_ENTRY_POINTS):
        try:
            metric = entry.load()
            found.setdefault(metric.kind, metric)
        except Exception as error:
            raise SettingsError(
                f"The added metric {entry.value} cannot be loaded: {error}. Mend or uninstall its package."
            ) from error
    return found


def metric_class(kind: str) -> type[Metric]:
    metric = _built_in(kind) if kind in _BUILT_IN else all_metrics().get(kind)
    if metric is None:
        raise SettingsError(f"There is no metric {kind!r}. {choices(kind, all_metrics())}")
    return metric


def parse_metric(spec: str) -> Metric:
    """The metric that `name[:key=value,...]` describes."""
    kind, given = parse_spec(spec)
    kind, implied = _ALIASES.get(kind, (kind, {}))
    given = implied | given
    metric = metric_class(kind)
    known = settings_of(metric)
    pinned = tuple((key, given.pop(key)) for key in (*metric.fact_keys, "rev") if key in given)
    for key in given:
        if key not in known:
            raise SettingsError(f"{kind} has no setting {key!r}. {choices(key, known)}")
    return metric(**given, pinned=pinned)


def as_metrics(given: MetricLike | Iterable[MetricLike]) -> list[Metric]:
    """One or more metrics, however each is given."""
    return [
        _as_metric(item) for item in ([given] if isinstance(given, str) or not isinstance(given, Iterable) else given)
    ]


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
