"""Which metrics a comparison uses, and that every side was scored in the same way."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from textgauge.core.errors import SettingsError, choices
from textgauge.core.metric import Metric
from textgauge.core.scored import Scored
from textgauge.core.settings import settings_of
from textgauge.core.spec import format_value, parse_spec
from textgauge.metrics.llm.metric import LLM
from textgauge.metrics.registry import as_metrics
from textgauge.workflows.compare.opening import Input


def choose_metrics(
    inputs: Mapping[str, Input], asked: Sequence[Metric], default: Sequence[str]
) -> tuple[list[Metric], list[str]]:
    """The metrics, and warnings. Where a side has scores, its signatures say how to score the others."""
    scored = {name: _by_label(item.signatures) for name, item in inputs.items() if isinstance(item, Scored)}
    if not scored:
        return list(asked) or as_metrics(default), []
    for metric in asked:
        for name, has in scored.items():
            _require_as_asked(metric, name, has)
    every = {label: None for has in scored.values() for label in has}
    common = [label for label in every if all(label in has for has in scored.values())]
    if not common:
        held = "; ".join(f"{name} has {', '.join(has)}" for name, has in scored.items())
        raise SettingsError(f"No metric was used on every side: {held}. Score them with the same metrics.")
    first = next(item for item in inputs.values() if isinstance(item, Scored))
    metrics = [_by_label(first.signatures)[label] for label in [metric.label for metric in asked] or common]
    if len(scored) < len(inputs):
        metrics = [_repeatable(metric, first.signatures[metric], asked) for metric in metrics]
    unshared = [] if asked else [label for label in every if label not in common]
    return metrics, [f"{label} is not compared, since not every side has its scores." for label in unshared]


def check_signatures(results: Mapping[str, Scored], metrics: Iterable[Metric]) -> list[str]:
    """Refuse scores that were made differently. Only the precision may differ, with a warning."""
    (first, expected), *others = ((name, _signatures(result)) for name, result in results.items())
    warnings = []
    for label in (metric.label for metric in metrics):
        for name, found in others:
            ours, theirs = ({"metric": kind} | keys for kind, keys in map(parse_spec, (expected[label], found[label])))
            differing = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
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


def _signatures(result: Scored) -> dict[str, str]:
    return {metric.label: signature for metric, signature in result.signatures.items()}


def _require_as_asked(asked: Metric, name: str, has: Mapping[str, Metric]) -> None:
    """A setting that the user gave must be the one that the scores were made with."""
    if asked.label not in has:
        raise SettingsError(f"{name} has no scores of {asked.label}. {choices(asked.label, has)}")
    for key, setting in settings_of(type(asked)).items():
        wanted, used = getattr(asked, key), getattr(has[asked.label], key, None)
        if wanted not in (setting.default, used) and key not in asked.unsigned:
            raise SettingsError(
                f"{name} has {asked.label} with {key}={format_value(used)}, not {key}={format_value(wanted)}. "
                "Leave that setting out, or score its rows again."
            )


def _repeatable(metric: Metric, signature: str, asked: Sequence[Metric]) -> Metric:
    """The metric, held to the facts in its signature."""
    given = _by_label(asked).get(metric.label)
    # A run that someone else stored must not be able to run a model's code here.
    if getattr(metric, "trust_remote_code", None) and not getattr(given, "trust_remote_code", None):
        raise SettingsError(
            f"The scores of {metric.label} were made with trust_remote_code. If you trust that model's code, say so: "
            f"-m {metric.kind}:name={metric.label},trust_remote_code=true"
        )
    if isinstance(metric, LLM):
        metric = metric.allowed_by(given)
    facts = parse_spec(signature)[1]
    return replace(metric, pinned=tuple((key, facts[key]) for key in (*metric.fact_keys, "rev") if key in facts))
