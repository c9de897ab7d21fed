"""Open, name and slice stored runs, for the jobs that read them: report, export and history."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from textgauge.analysis.clusters import find_clusters
from textgauge.analysis.gates import ScoreGate
from textgauge.analysis.row_labels import no_such_column
from textgauge.analysis.summary import SummaryPlan, conclude
from textgauge.core.errors import InputError, SettingsError, StorageError
from textgauge.core.files import user_path
from textgauge.core.result import Result
from textgauge.core.spelling import option
from textgauge.jobs.compare.inputs import open_systems
from textgauge.jobs.compare.pairing import MOST_SLICES, slice_labels
from textgauge.storage.chunks import StoredRows
from textgauge.storage.monitor import is_store


def run_paths(arguments: Iterable[Any], also: tuple[type, ...] = ()) -> list[Any]:
    """A job's runs, given one by one or in lists, as paths. Objects of the types `also` are kept as they are."""
    runs: list[Any] = []
    for given in arguments:
        runs += given if isinstance(given, list | tuple | Iterator) else [given]
    if not runs:
        raise SettingsError(f"No run was given. Give the folders that score wrote with {option('out')}.")
    for run in runs:
        if not isinstance(run, (str, os.PathLike, *also)):
            raise InputError(
                f"A {type(run).__name__} is not a stored run. Give the folder that score wrote with {option('out')}."
            )
    return [run if isinstance(run, also) else user_path(run) for run in runs]


def open_runs(runs: Sequence[Path | Result], stores: Mapping[Path, Result] = {}) -> dict[str, Result]:
    """Open each run, and name it by the shortest part of its path that tells it from the others.

    A monitor's store is refused, unless `stores` has its rows.
    """
    opened = list(runs)
    names: list[str | None] = [None] * len(runs)
    for place, path in enumerate(runs):
        if isinstance(path, Result):
            continue
        if not isinstance(path, Path):
            raise SettingsError(f"A {type(path).__name__} has a page of its own. Give it alone.")
        if not path.exists():
            raise StorageError(f"{path} does not exist. Give the folder that score wrote with {option('out')}.")
        if not path.is_dir():
            raise StorageError(
                f"{path} is a file, not a run. Score it with {option('out', 'RUN')}, and give that folder."
            )
        if path in stores:
            opened[place], names[place] = stores[path], path.resolve().name
        elif is_store(path):
            raise StorageError(f"{path} is a monitor's store, which has a page of its own. Give it alone.")
    return cast(dict[str, Result], open_systems(opened, names))


def manifest_of(run: Result) -> Mapping[str, Any]:
    """The manifest of a result that was loaded from a folder."""
    return cast(StoredRows, run.rows).manifest


def stored_slices(*runs: Result) -> list[str]:
    """The columns that every one of the runs was sliced by when it was scored."""
    first, *others = map(_sliced_by, runs)
    return [column for column in first if all(column in columns for columns in others)]


def _sliced_by(run: Result) -> list[str]:
    summary = manifest_of(run)["summary"] if isinstance(run.rows, StoredRows) else run.summary
    slices = summary.get("by", {})
    return [column for column in slices if column not in run.slices and 1 < len(slices[column]) <= MOST_SLICES]


def slice_run(run: Result, by: Sequence[str], cluster: str | None = None, gates: Sequence[ScoreGate] = ()) -> None:
    """Add the columns to the run's slices and to its summary. `cluster` and `gates` replace those that it has."""
    for column in by:
        if (found := slice_labels(run.rows, column)) is None:
            raise no_such_column(run.rows, column, option("by"))
        run.slices = {**run.slices, column: found}
    if cluster:
        run.cluster, run.clusters = cluster, find_clusters(run.rows, cluster)
    if by or cluster or gates:
        stored = SummaryPlan.of(run.summary)
        conclude(run, replace(stored, cluster=run.cluster, gates=gates or stored.gates))
