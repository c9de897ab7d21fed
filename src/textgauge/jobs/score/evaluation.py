"""Score rows with metrics: the one path behind the command, the Python API and the drop-in replacements."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from itertools import islice
from pathlib import Path

import numpy as np

from textgauge.analysis.accumulator import Accumulator
from textgauge.analysis.clusters import find_clusters, row_keys
from textgauge.analysis.gates import Gate
from textgauge.analysis.score_gates import Plan
from textgauge.core.errors import InputError, StorageError, choices
from textgauge.core.metric import Metric
from textgauge.core.rows import SYSTEM_COLUMN, Row
from textgauge.core.runtime import Runtime
from textgauge.core.scored import Scored
from textgauge.rows import Dataset, column_value, find_column
from textgauge.scoring.scorer_set import ScorerSet, require_named_apart
from textgauge.stats.interval import Integers
from textgauge.storage.cache import ResultCache
from textgauge.storage.chunks import Chunk
from textgauge.storage.run import open_run, read_manifest, stored_manifest
from textgauge.storage.stored_rows import StoredRows

_MOST_ROWS_IN_A_CHUNK = 4096
_COST_OF_AN_LLM = 3


class Observer:
    """Hears how a run is going. This one ignores it."""

    def warn(self, message: str) -> None:
        """Each of the summary's warnings, as soon as it is known."""

    def begin(self, kept_rows: int, kept_characters: int) -> None:
        """Scoring starts, after the rows that an earlier attempt left."""

    def advance(self, rows: int, characters: int) -> None:
        """That many more are scored."""


class Engine:
    """Where rows are scored. This one scores them on this machine."""

    def scorer_set(
        self,
        metrics: Sequence[Metric],
        runtime: Runtime,
        data: Dataset,
        cache: ResultCache | None,
        observer: Observer,
        *,
        details: bool,
    ) -> AbstractContextManager[ScorerSet]:
        """The metrics, ready for the rows. `details` says whether their outcomes' details will be asked for."""
        return ScorerSet(metrics, runtime, data, cache)


def evaluate(
    data: Dataset,
    metrics: Sequence[Metric],
    runtime: Runtime,
    *,
    by: Sequence[str] = (),
    cluster: str | None = None,
    gates: Sequence[Gate] = (),
    out: Path | None = None,
    tags: Mapping[str, str] | None = None,
    cache: ResultCache | None = None,
    observer: Observer | None = None,
    engine: Engine | None = None,
) -> Scored:
    """Score every row and decide the gates. With `out`, store the run as it goes, and resume the one that is there."""
    observer, engine = observer or Observer(), engine or Engine()
    warnings: list[str] = []

    def warn(messages: Iterable[str]) -> None:
        for message in messages:
            if message not in warnings:
                warnings.append(message)
                observer.warn(message)

    warn(data.warnings)
    _require_usable(data, metrics)
    slices = _slice_columns(data, by)
    clusters = find_clusters(data, cluster) if cluster else None
    keys: list[Integers] = []
    if out:
        read_manifest(out)  # A folder that is not a run is refused before a model is fetched.
    with ExitStack() as stack:
        scorer_set = stack.enter_context(
            engine.scorer_set(metrics, runtime, data, cache, observer, details=bool(out or cache))
        )
        warn(scorer_set.warnings)
        tally = Accumulator(scorer_set.signatures, len(data), slices)
        run = None
        if out:
            source = {"name": data.name, "fingerprint": data.fingerprint, "rows": len(data), "systems": data.systems}
            stored = {
                m.label: {"signature": text, "scores": m.score_names} for m, text in scorer_set.signatures.items()
            }
            run = stack.enter_context(open_run(out, source=source, metrics=stored, tags=tags or {}))
            for chunk in run.kept():
                _require_read_alike(out, chunk, scorer_set)
                again = _retried(chunk, scorer_set)
                values = tally.add(again or chunk)
                if again:
                    run.replace_last(again, values)
                keys.append(row_keys(chunk.rows))
        observer.begin(len(tally), int(data.sizes[: len(tally)].sum()))
        for chunk in _score(_chunks(data, scorer_set.chunk_characters, skip=len(tally)), scorer_set):
            values = tally.add(chunk)
            keys.append(row_keys(chunk.rows))
            if run:
                run.append(chunk, values)
            warn(cache.warnings if cache else ())
            observer.advance(len(chunk.rows), int(data.sizes[len(tally) - len(chunk.rows) : len(tally)].sum()))
        warn(tally.counted_notes())
        plan = Plan(cluster=cluster or None, gates=gates, missing=data.missing)
        result = tally.result(data, warnings, plan, np.concatenate(keys), clusters)
        warn(result.summary["warnings"])
        if scorer_set.usage:
            result.summary["usage"] = scorer_set.usage
        if run:
            run.finish(result.summary)
        return result


def _retried(chunk: Chunk, scorer_set: ScorerSet) -> Chunk | None:
    """A stored chunk, after asking each LLM again about the rows that got no verdict. None if nothing has changed."""
    outcomes = {label: list(some) for label, some in chunk.outcomes.items()}
    for label in (metric.label for metric in scorer_set.signatures if metric.cost >= _COST_OF_AN_LLM):
        if failed := [place for place, outcome in enumerate(outcomes[label]) if outcome.statistics is None]:
            again = scorer_set.start([chunk.rows[place] for place in failed], [label])()
            for place, outcome in zip(failed, again.outcomes[label], strict=True):
                outcomes[label][place] = outcome
    return None if outcomes == chunk.outcomes else Chunk(chunk.rows, outcomes)


def _require_read_alike(out: Path, chunk: Chunk, scorer_set: ScorerSet) -> None:
    """Refuse to resume from scores that the first release gave, where the same signature now gives others."""
    for metric in scorer_set.signatures:
        if any(map(metric.read_differently, chunk.rows)) and StoredRows(out, stored_manifest(out)).of_first_release:
            raise StorageError(
                f"The run {out} was made by an earlier textgauge, and {metric.label} now reads some of its rows "
                "differently. Choose another --out, or delete the folder to start again."
            )


def _require_usable(data: Dataset, metrics: Sequence[Metric]) -> None:
    require_named_apart(metrics)
    for metric in metrics:
        for field in metric.needs:
            if field not in data.fields:
                others = f" Its other columns are: {', '.join(data.columns)}." if data.columns else ""
                raise InputError(
                    f"{metric.label} needs {field}, and no row of {data.name} has any.{others} "
                    f"Add them, or name their column with --column {field}=NAME."
                )


def _slice_columns(data: Dataset, by: Sequence[str]) -> list[str]:
    found = [SYSTEM_COLUMN] if data.systems else []
    for name in by:
        column = find_column(name, data.columns)
        if column is None and all(column_value(row.columns, name) is None for row in data):
            remedy = choices(name, data.columns) if data.columns else "It has no columns beside its texts."
            raise InputError(f"{data.name} has no column {name!r} to slice by. {remedy}")
        found.append(column or name)
    return list(dict.fromkeys(found))


def most_chunks(data: Dataset, characters: int) -> int:
    """At most how many chunks the rows make. All but the first and the last are full, of text or of rows."""
    return data.characters // characters + len(data) // _MOST_ROWS_IN_A_CHUNK + 2


def _chunks(data: Dataset, characters: int, skip: int) -> Iterator[list[Row]]:
    """Cut the rows at the same places whatever `skip` is, so that a resumed run does the same arithmetic."""
    remaining, ends = islice(data, skip, None), np.cumsum(data.sizes)
    # A small first chunk gives an early estimate of the time left.
    start, budget = 0, characters // 4
    while start < len(data):
        full = int(np.searchsorted(ends, ends[start] - data.sizes[start] + budget))
        stop = min(max(full, start) + 1, start + _MOST_ROWS_IN_A_CHUNK, len(data))
        if stop > skip:
            yield list(islice(remaining, stop - max(start, skip)))
        start, budget = stop, characters


def _score(chunks: Iterable[list[Row]], scorer_set: ScorerSet) -> Iterator[Chunk]:
    """Score chunks in order, always with the next ones under way."""
    waiting: deque[Callable[[], Chunk]] = deque()
    for rows in chunks:
        waiting.append(scorer_set.start(rows))
        if len(waiting) > scorer_set.ahead:
            yield waiting.popleft()()
    while waiting:
        yield waiting.popleft()()
