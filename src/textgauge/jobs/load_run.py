"""`tg.load_run` opens a stored run, and `rescored` brings scores of earlier revisions up to date from its texts."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from textgauge.analysis.accumulator import Accumulator
from textgauge.analysis.row_labels import NO_VALUE, labels, no_such_column
from textgauge.analysis.summary import SummaryPlan, conclude
from textgauge.core.errors import SettingsError
from textgauge.core.files import user_path
from textgauge.core.metric import Metric
from textgauge.core.result import Result
from textgauge.core.rows import SYSTEM_COLUMN
from textgauge.core.spelling import option
from textgauge.jobs.options import AnyPath, listed
from textgauge.metrics.registry import parse_metric
from textgauge.metrics.stored import StoredMetric, replacement
from textgauge.rows import Dataset, find_column
from textgauge.scoring.stored_metric_consent import permitted
from textgauge.storage.chunks import StoredRows
from textgauge.storage.run import stored_manifest

Scoring = Callable[[Dataset, Sequence[Metric]], Result]
"""Scores rows with metrics, as `evaluate` does once it is given a runtime."""


def load_run(run: AnyPath, by: str | Sequence[str] = ()) -> Result:
    """Open a stored run, with the clusters and the gates that it was scored with. No model is needed.

    Args:
        run: The folder that `score` was given as `out`.
        by: Columns of its input to slice the summary by.
    """
    path, by = user_path(run), listed(by)
    manifest = stored_manifest(path)
    rows = StoredRows(path, manifest)
    accumulator = _stored_scores(rows)
    if not manifest["finished"]:
        raise rows.unreadable(len(accumulator))
    for column in [SYSTEM_COLUMN, *by] if manifest["input"]["systems"] else by:
        accumulator.slices[column] = list(labels(rows, column))
        if set(accumulator.slices[column]) == {NO_VALUE} and find_column(column, rows.columns) is None:
            raise no_such_column(rows, column, option("by"))
    stored = manifest["summary"]
    result = accumulator.result(rows, stored["warnings"], SummaryPlan.of(stored))
    if "samples" in stored:
        result.summary["samples"] = stored["samples"]
    return result


def rescored(
    run: Result,
    score: Scoring,
    *,
    only: Collection[str] | None = None,
    trusted: Mapping[str, Metric] = {},
    keep_reasoning: bool = False,
) -> Result:
    """The run with today's scores in place of those of earlier revisions, and a warning that says so.

    Nothing that is stored changes, and a run that is up to date comes back as it is. A metric that would send texts
    away or run a model's code keeps its stored scores, with a warning, unless it is `trusted`.

    Args:
        only: The labels of the metrics that matter. By default, all.
        trusted: Metrics that may run, to use in place of the stored ones with their labels, as to match another run.
        keep_reasoning: Score a model's reasoning with its answer.
    """
    metrics, warnings = [], []
    for old in run.signatures:
        if isinstance(old, StoredMetric) and (only is None or old.label in only):
            try:
                metrics.append(permitted(trusted.get(old.label, old.today), trusted.get(old.label)))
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


def _stored_scores(rows: StoredRows) -> Accumulator:
    """A run's stored scores, whichever revisions of its metrics made them."""
    signatures = {_metric(rows, label, about): about["signature"] for label, about in rows.manifest["metrics"].items()}
    earlier = [metric for metric in signatures if isinstance(metric, StoredMetric)]
    widths = {m.label: m.width for m in signatures} | {m.label: m.stored_width for m in earlier}
    accumulator = Accumulator(signatures, rows.manifest["input"]["rows"], ())
    for numbers in rows.numbers(widths):
        statistics = dict(numbers.statistics)
        for metric in earlier:
            values = [column.to_numpy() for column in rows.table(len(accumulator), metric.names).columns]
            statistics[metric.label] = np.column_stack([statistics[metric.label], *values])
        accumulator.add_numbers(numbers._replace(statistics=statistics))
    return accumulator


def _metric(rows: StoredRows, label: str, about: Mapping[str, Any]) -> Metric:
    """The metric of a manifest's entry, or a stand-in where today's would give other values."""
    if (today := replacement(label, about["signature"], rows)) is None:
        return replace(parse_metric(about["signature"]), name=label)
    width = next((len(found) for (found,) in rows.fields([f"statistics:{label}"]) if found), len(about["scores"]))
    return StoredMetric(name=label, today=today, names=about["scores"], stored_width=width)


def _notes(run: Result, fresh: Result) -> list[tuple[str, ...]]:
    """Each row's new notes, and those of its old ones that are not about a metric that was scored again."""
    replaced = tuple(f"{metric.label}: " for metric in fresh.signatures)
    return [
        tuple(dict.fromkeys([*(note for note in old if not note.startswith(replaced)), *new])) if old else new
        for old, new in zip(run.notes, fresh.notes, strict=True)
    ]
