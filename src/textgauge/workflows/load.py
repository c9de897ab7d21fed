"""Open a stored run, without its input or its models."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from textgauge.core.errors import StorageError
from textgauge.core.rows import SYSTEM_COLUMN
from textgauge.core.scored import Scored
from textgauge.metrics.registry import parse_metric
from textgauge.store.rows import StoredRows
from textgauge.store.run import read_chunks, read_manifest
from textgauge.workflows.tally import Tally


def load_run(path: Path, by: Sequence[str] = ()) -> Scored:
    """The result of the finished run at `path`."""
    manifest = read_manifest(path) if (path / "manifest.json").is_file() else None
    if manifest is None:
        raise StorageError(f"{path} is not a textgauge run. Give the folder that --out wrote.")
    signatures = {
        replace(parse_metric(metric["signature"]), name=label): metric["signature"]
        for label, metric in manifest["metrics"].items()
    }
    rows = manifest["input"]["rows"]
    tally = Tally(signatures, rows, [SYSTEM_COLUMN, *by] if manifest["input"]["systems"] else by)
    for chunk in read_chunks(path, manifest):
        tally.add(chunk)
    if len(tally) < rows or not manifest["finished"]:
        raise StorageError(
            f"The run {path} is unfinished or damaged: {len(tally):,} of its {rows:,} rows can be read. "
            "Run the command that made it again, and it will resume."
        )
    return tally.result(StoredRows(path, manifest), manifest["summary"]["warnings"])
