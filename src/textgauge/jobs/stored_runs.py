"""Stored runs, named and sliced, for a report or an export."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from textgauge.analysis.clusters import find_clusters
from textgauge.analysis.gates import Gate
from textgauge.analysis.row_labels import NO_VALUE, labels, no_such_column
from textgauge.analysis.score_gates import Plan, conclude
from textgauge.core.errors import InputError, StorageError
from textgauge.core.scored import Scored
from textgauge.jobs.compare.inputs import Reading, open_inputs
from textgauge.storage.monitor import is_store
from textgauge.storage.stored_rows import StoredRows

_MOST_SLICES = 1000


def open_runs(paths: Sequence[Path], stores: Mapping[Path, Scored] = {}) -> dict[str, Scored]:
    """By the shortest part of each path that tells it from the others. `stores` has the rows of monitors' stores."""
    for path in paths:
        if not path.exists():
            raise StorageError(f"{path} does not exist. Give the folder that `textgauge score --out` wrote.")
        if not path.is_dir():
            raise StorageError(f"{path} is a file, not a run. Score it first: textgauge score {path} --out RUN")
        if is_store(path) and path not in stores:
            raise StorageError(f"{path} is a monitor's store, which has a page of its own. Give it alone.")
    names = [path.resolve().name if path in stores else None for path in paths]
    return cast(dict[str, Scored], open_inputs([stores.get(path, path) for path in paths], Reading(), names))


def manifest_of(run: Scored) -> Mapping[str, Any]:
    return cast(StoredRows, run.rows).manifest


def stored_slices(*runs: Scored) -> list[str]:
    """The columns that `--by` named when each of the runs was scored."""
    every = [
        [
            column
            for column, parts in manifest_of(run)["summary"].get("by", {}).items()
            if column not in run.slices and 1 < len(parts) <= _MOST_SLICES
        ]
        for run in runs
    ]
    return [column for column in every[0] if all(column in some for some in every)]


def slice_run(run: Scored, by: Sequence[str], cluster: str | None = None, gates: Sequence[Gate] = ()) -> None:
    """Add the columns to the run's slices and to its summary. `cluster` and `gates` replace those that it has."""
    for column in by:
        found = list(labels(run.rows, column))
        if (distinct := set(found)) == {NO_VALUE}:
            raise no_such_column(run.rows, column, "--by")
        if len(distinct) > _MOST_SLICES:
            raise InputError(
                f"{column!r} has {len(distinct):,} values in {run.rows.name}, and --by takes up to {_MOST_SLICES:,}. "
                "Give a coarser column."
            )
        run.slices = {**run.slices, column: found}
    if cluster:
        run.cluster, run.clusters = cluster, find_clusters(run.rows, cluster)
    if by or cluster or gates:
        stored = Plan.of(run.summary)
        conclude(run, replace(stored, cluster=run.cluster, gates=gates or stored.gates))
