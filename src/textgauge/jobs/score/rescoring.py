"""Stored scores that an earlier revision of their metric made, brought up to date from the stored texts."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from textgauge.analysis.score_gates import SummaryPlan, conclude
from textgauge.core.errors import SettingsError
from textgauge.core.metric import Metric
from textgauge.core.result import Result
from textgauge.metrics.stored import StoredMetric
from textgauge.rows import Dataset
from textgauge.scoring.trust import permitted
from textgauge.storage.stored_rows import StoredRows

Scoring = Callable[[Dataset, Sequence[Metric]], Result]
"""`evaluate`, with a runtime."""


def rescored(
    run: Result,
    score: Scoring,
    *,
    only: Collection[str] | None = None,
    asked: Iterable[Metric] = (),
    like: Iterable[Metric] = (),
    keep_reasoning: bool = False,
) -> Result:
    """The run with today's scores in place of those of earlier revisions, and a warning that says so.

    Nothing that is stored changes, and a run that is up to date comes back as it is. A metric that would send texts
    away or run a model's code keeps its stored scores, with a warning, unless the user has `asked` for it.

    Args:
        only: The labels of the metrics that matter. By default, all.
        asked: The metrics that the user named.
        like: Metrics to use in place of the stored ones with their labels, so as to match another run.
        keep_reasoning: Score a model's reasoning with its answer.
    """
    given, preferred = ({metric.label: metric for metric in some} for some in (asked, like))
    metrics, warnings = [], []
    for old in run.signatures:
        if isinstance(old, StoredMetric) and (only is None or old.label in only):
            try:
                metrics.append(permitted(preferred.get(old.label, old.today), given.get(old.label)))
            except SettingsError as error:
                warnings.append(f"{old.label} is of an earlier revision, and is used as it was stored. {error}")
    if not (metrics or warnings):
        return run
    parts = {metric.label: (metric, run) for metric in run.signatures}
    earlier = run.summary["warnings"]
    if metrics:
        data = Dataset.from_rows(run.rows, run.rows.name, keep_reasoning=keep_reasoning)
        if isinstance(run.rows, StoredRows):
            data.systems = tuple(run.rows.manifest["input"]["systems"])
        fresh = score(data, metrics)
        parts |= {metric.label: (metric, fresh) for metric in fresh.signatures}
        earlier = [text for text in earlier if not text.startswith(tuple(f"{m.label}: " for m in metrics))]
        warnings += [
            f"The stored scores of {metric.label} are of an earlier revision, so the stored texts were scored again, "
            f"with {signature}. The run is unchanged; score it into a new folder to save this time."
            for metric, signature in fresh.signatures.items()
        ]
        warnings += fresh.summary["warnings"]
    result = Result(
        rows=run.rows,
        signatures={metric: source.signatures[metric] for metric, source in parts.values()},
        statistics={metric: source.statistics[metric] for metric, source in parts.values()},
        ids=run.ids,
        _values={name: source[name] for metric, source in parts.values() for name in metric.score_names},
        notes=_notes(run, fresh) if metrics else run.notes,
        reasons={label: source.reasons[label] for label, (_, source) in parts.items() if label in source.reasons},
        slices=run.slices,
        keys=run.keys,
        cluster=run.cluster,
        clusters=run.clusters,
        summary=(fresh if metrics else run).summary | {"warnings": [*earlier, *warnings]},
    )
    conclude(result, replace(SummaryPlan.of(run.summary), gates=()))
    return result


def _notes(run: Result, fresh: Result) -> list[tuple[str, ...]]:
    """Each row's new notes, and those of its old ones that are not about a metric that was scored again."""
    replaced = tuple(f"{metric.label}: " for metric in fresh.signatures)
    return [
        tuple(dict.fromkeys([*(note for note in old if not note.startswith(replaced)), *new])) if old else new
        for old, new in zip(run.notes, fresh.notes, strict=True)
    ]
