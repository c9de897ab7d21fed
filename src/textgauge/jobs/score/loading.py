"""Open a stored run, without its input or its models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from textgauge.analysis.accumulator import Accumulator
from textgauge.analysis.row_labels import labels
from textgauge.analysis.score_gates import SummaryPlan
from textgauge.core.files import user_path
from textgauge.core.metric import Metric
from textgauge.core.result import Result
from textgauge.core.rows import SYSTEM_COLUMN
from textgauge.jobs.options import AnyPath, listed
from textgauge.metrics.registry import parse_metric
from textgauge.metrics.stored import StoredMetric, replacement
from textgauge.storage.run import stored_manifest
from textgauge.storage.stored_rows import StoredRows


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
    stored = manifest["summary"]
    result = accumulator.result(rows, stored["warnings"], SummaryPlan.of(stored))
    if "samples" in stored:
        result.summary["samples"] = stored["samples"]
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
    if (today := replacement(label, about["signature"], rows)) is None:
        return replace(parse_metric(about["signature"]), name=label)
    width = next((len(found) for (found,) in rows.fields([f"statistics:{label}"]) if found), len(about["scores"]))
    return StoredMetric(name=label, today=today, names=about["scores"], stored_width=width)
