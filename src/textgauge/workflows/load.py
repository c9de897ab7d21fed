"""Open a stored run, without its input or its models."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from textgauge.core.rows import SYSTEM_COLUMN
from textgauge.core.scored import Scored
from textgauge.metrics.registry import parse_metric
from textgauge.store.rows import StoredRows
from textgauge.store.run import stored_manifest
from textgauge.workflows.labels import labels
from textgauge.workflows.tally import Tally


def load_run(path: Path, by: Sequence[str] = ()) -> Scored:
    """The result of the finished run at `path`."""
    manifest = stored_manifest(path)
    signatures = {
        replace(parse_metric(metric["signature"]), name=label): metric["signature"]
        for label, metric in manifest["metrics"].items()
    }
    rows, tally = StoredRows(path, manifest), Tally(signatures, manifest["input"]["rows"], ())
    for numbers in rows.numbers({metric.label: metric.width for metric in signatures}):
        tally.add_numbers(numbers)
    if not manifest["finished"]:
        raise rows.unreadable(len(tally))
    for column in [SYSTEM_COLUMN, *by] if manifest["input"]["systems"] else by:
        tally.slices[column] = list(labels(rows, column))
    return tally.result(rows, manifest["summary"]["warnings"])
