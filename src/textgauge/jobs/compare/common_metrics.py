"""Choose the metrics of a comparison, and see that every side is scored with them in the same way."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from textgauge.core.errors import SettingsError, choices
from textgauge.core.metric import Metric
from textgauge.core.result import Result
from textgauge.core.settings import settings_of
from textgauge.core.spec import format_value, parse_spec
from textgauge.jobs.compare.inputs import ComparedInput
from textgauge.jobs.load_run import Scoring, rescored
from textgauge.metrics.registry import as_metrics
from textgauge.metrics.stored import StoredMetric
from textgauge.scoring.stored_metric_consent import permitted


def common_metrics(
    inputs: Mapping[str, ComparedInput], asked: Sequence[Metric], default: Sequence[str], *, as_stored: bool = False
) -> tuple[list[Metric], list[str]]:
    """The metrics to compare, and warnings. Where a side has scores, its signatures say how to score the others.

    A metric of an earlier revision is replaced by today's. If every side has the same one, it is kept where
    `as_stored` is set, or where today's would need the user's consent to run.
    """
    scored = {name: item for name, item in inputs.items() if isinstance(item, Result)}
    if not scored:
        return list(asked) or as_metrics(default), []
    held = {name: _by_label(item.signatures) for name, item in scored.items()}
    for metric in asked:
        for name, has in held.items():
            _require_as_asked(metric, name, has)
    every = {label: None for has in held.values() for label in has}
    common = [label for label in every if all(label in has for has in held.values())]
    if not common:
        listed = "; ".join(f"{name} has {', '.join(has)}" for name, has in held.items())
        raise SettingsError(f"No metric was used on every side: {listed}. Score them with the same metrics.")
    metrics, warnings = [], []
    all_scored = len(scored) == len(inputs)
    for label in [metric.label for metric in asked] or common:
        own, given = {name: has[label] for name, has in held.items()}, _by_label(asked).get(label)
        signatures = {name: scored[name].signatures[metric] for name, metric in own.items()}
        up_to_date = [name for name, metric in own.items() if not isinstance(metric, StoredMetric)]
        leader = next(iter(up_to_date or own))
        metric = own[leader]
        if not isinstance(metric, StoredMetric):
            scores_more = len(up_to_date) < len(inputs)
            metrics.append(_pinned(permitted(metric, given), signatures[leader]) if scores_more else metric)
            continue
        comparable = all_scored and len(set(signatures.values())) == 1
        try:
            metrics.append(metric if comparable and as_stored else _updated(metric, given))
        except SettingsError as error:
            if not comparable:
                raise SettingsError(f"{label} has changed since it was stored, and must score again. {error}") from None
            metrics.append(metric)
        if metrics[-1] is metric:
            warnings.append(f"{label} is of an earlier revision on every side, and is compared as it was stored.")
    unshared = [] if asked else [label for label in every if label not in common]
    return metrics, warnings + [f"{label} is not compared, since not every side has its scores." for label in unshared]


def score_alike(
    inputs: Mapping[str, ComparedInput], score: Scoring, metrics: Sequence[Metric], keep_reasoning: bool
) -> dict[str, Result]:
    """Every input's scores. What a metric chooses for the first input, such as a tokeniser, holds for the others."""
    results, current = {}, {metric.label: metric for metric in metrics if not isinstance(metric, StoredMetric)}
    for name, item in inputs.items():
        if isinstance(item, Result):
            results[name] = rescored(item, score, only=current, trusted=current, keep_reasoning=keep_reasoning)
        else:
            results[name] = score(item, list(current.values()))
        if results[name] is item:
            continue
        for settled in results[name].signatures:
            if settled.label in current and not current[settled.label].pinned:
                current[settled.label] = settled
    return results


def check_signatures(results: Mapping[str, Result], metrics: Iterable[Metric]) -> list[str]:
    """Refuse scores that were made differently. Only the precision may differ, with a warning."""
    warnings = []
    for label in (metric.label for metric in metrics):
        (first, ours), *others = ((name, _signature_keys(result, label)) for name, result in results.items())
        for name, theirs in others:
            differing = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
            if ours.get("rescale") == "false" and differing == ["lang"]:
                continue  # Without a baseline, BERTScore's language only chose the model, which is the same.
            then, now = (", ".join(f"{key}={side.get(key, 'unset')}" for key in differing) for side in (ours, theirs))
            difference = f"The signatures of {label} differ: {first} has {then}, and {name} has {now}."
            if differing == ["precision"]:
                warnings.append(f"{difference} A change smaller than that arithmetic's error means nothing.")
            elif differing:
                raise SettingsError(
                    f"{difference} The scores are not comparable. Score both in the same way, or give one side as a "
                    "data file, which is then scored as the run was."
                )
    return warnings


def _by_label(metrics: Iterable[Metric]) -> dict[str, Metric]:
    return {metric.label: metric for metric in metrics}


def _signature_keys(result: Result, label: str) -> dict[str, str]:
    kind, keys = parse_spec(result.signatures[_by_label(result.signatures)[label]])
    return {"metric": kind, **keys}


def _require_as_asked(asked: Metric, name: str, has: Mapping[str, Metric]) -> None:
    """A setting that the user gave must be the one that the scores were made with."""
    if asked.label not in has:
        raise SettingsError(f"{name} has no scores of {asked.label}. {choices(asked.label, has)}")
    if isinstance(has[asked.label], StoredMetric):
        return
    for key, setting in settings_of(type(asked)).items():
        wanted, used = getattr(asked, key), getattr(has[asked.label], key, None)
        if wanted not in (setting.default, used) and key not in asked.unsigned:
            raise SettingsError(
                f"{name} has {asked.label} with {key}={format_value(used)}, not {key}={format_value(wanted)}. "
                "Leave that setting out, or score its rows again."
            )


def _updated(stored: StoredMetric, given: Metric | None) -> Metric:
    """Today's metric with the stored settings, and over those the ones that the user gave."""
    metric = permitted(stored.today, given)
    if type(given) is not type(metric):
        return metric
    settings = settings_of(type(metric)).items()
    return replace(metric, **{key: getattr(given, key) for key, s in settings if getattr(given, key) != s.default})


def _pinned(metric: Metric, signature: str) -> Metric:
    """The metric, which must now use the same model and other facts as the signature records."""
    facts = parse_spec(signature)[1]
    return replace(metric, pinned=tuple((key, facts[key]) for key in (*metric.fact_keys, "rev") if key in facts))
