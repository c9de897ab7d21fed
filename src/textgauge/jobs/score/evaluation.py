"""Score rows with metrics: the one path behind the command, the Python API and the drop-in replacements."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from textgauge.analysis.accumulator import Accumulator
from textgauge.analysis.clusters import find_clusters, row_keys
from textgauge.analysis.gates import ScoreGate
from textgauge.analysis.summary import SummaryPlan
from textgauge.core.errors import InputError, StorageError, choices
from textgauge.core.metric import Metric
from textgauge.core.result import Result, Rows
from textgauge.core.rows import SYSTEM_COLUMN
from textgauge.core.runtime import Runtime
from textgauge.core.spelling import option
from textgauge.jobs.options import ScoringOptions, cache_of, runtime_of
from textgauge.render.progress import Observer, ProgressDisplay
from textgauge.rows import Dataset, column_value, find_column
from textgauge.scoring.engine import COST_OF_AN_LLM, Engine, rare_collections, scored_chunks
from textgauge.scoring.scorer_set import ScorerSet, require_named_apart
from textgauge.stats.interval import Integers
from textgauge.storage.cache import ResultCache
from textgauge.storage.chunks import Chunk, StoredRows
from textgauge.storage.run import open_run, read_manifest, stored_manifest


def score_rows(data: Dataset, metrics: Sequence[Metric], options: ScoringOptions, **keywords: Any) -> Result:
    """Call `evaluate` under a job's shared options. It issues no warnings, unless `on_warning` does."""
    display = ProgressDisplay(len(data), data.characters, warnings=False) if options.get("progress") else nullcontext()
    with display as observer:
        return evaluate(data, metrics, runtime_of(options), cache=cache_of(options), observer=observer, **keywords)


def evaluate(
    data: Dataset,
    metrics: Sequence[Metric],
    runtime: Runtime,
    *,
    by: Sequence[str] = (),
    cluster: str | None = None,
    gates: Sequence[ScoreGate] = (),
    pass_at: Sequence[int] = (),
    out: Path | None = None,
    tags: Mapping[str, str] | None = None,
    cache: ResultCache | None = None,
    observer: Observer | None = None,
    engine: Engine | None = None,
    on_warning: Callable[[str], None] | None = None,
) -> Result:
    """Score every row and decide the gates. With `out`, store the run as it goes, and resume the one that is there.

    `on_warning`, or else the observer, is given each of the summary's warnings as soon as it is known.
    """
    observer, engine = observer or Observer(), engine or Engine()
    on_warning = on_warning or observer.warn
    warnings: list[str] = []

    def warn(messages: Iterable[str]) -> None:
        for message in messages:
            if message not in warnings:
                warnings.append(message)
                on_warning(message)

    warn(data.warnings)
    _require_usable(data, metrics)
    slices = _slice_columns(data, by)
    clusters = find_clusters(data, cluster) if cluster else None
    if pass_at:
        # The judge's rules, by which samples vote, take a while to import.
        from textgauge.analysis import samples

        questions = samples.find_questions(row_keys(data), clusters)
        samples.require_samples(questions, pass_at, metrics)
    keys: list[Integers] = []
    if out:
        read_manifest(out)  # A folder that is not a run is refused before a model is fetched.
    with rare_collections(), ExitStack() as stack:
        scorer_set = stack.enter_context(
            engine.scorer_set(metrics, runtime, data, cache, on_warning, details=bool(out or cache))
        )
        warn(scorer_set.warnings)
        accumulator = Accumulator(scorer_set.signatures, len(data), slices)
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
                values = accumulator.add(again or chunk)
                if again:
                    run.replace_last(again, values)
                keys.append(row_keys(chunk.rows))
        observer.begin(len(accumulator), int(data.sizes[: len(accumulator)].sum()))
        for chunk in scored_chunks(data, scorer_set, skip=len(accumulator)):
            values = accumulator.add(chunk)
            keys.append(row_keys(chunk.rows))
            if run:
                run.append(chunk, values)
            warn(cache.warnings if cache else ())
            done = len(accumulator)
            observer.advance(len(chunk.rows), int(data.sizes[done - len(chunk.rows) : done].sum()))
        plan = SummaryPlan(cluster=cluster or None, gates=gates, missing=data.missing)
        result = accumulator.result(
            data, [*warnings, *accumulator.counted_notes()], plan, np.concatenate(keys), clusters
        )
        if pass_at:
            result.summary["samples"], about_samples = samples.summarise_samples(result, questions, pass_at)
            result.summary["warnings"] += about_samples
        if scorer_set.usage:
            result.summary["usage"] = scorer_set.usage
        if run:
            run.finish(result.summary)
    warn(result.summary["warnings"])
    return result


def score_prepared(rows: Rows, scorer_set: ScorerSet, labels: Sequence[str], warnings: Sequence[str] = ()) -> Result:
    """Score a few rows in one chunk, with scorers that outlive them. A row that makes a metric fail is unscored."""
    scorers, listed = [scorer_set.scorers[label] for label in labels], list(rows)
    accumulator = Accumulator({scorer.metric: scorer.signature for scorer in scorers}, len(listed), ())
    accumulator.add(scorer_set.score(listed, labels))
    return accumulator.result(rows, [*warnings, *accumulator.counted_notes()])


def _retried(chunk: Chunk, scorer_set: ScorerSet) -> Chunk | None:
    """A stored chunk, after asking each LLM again about the rows that got no verdict. None if nothing has changed."""
    outcomes = {label: list(some) for label, some in chunk.outcomes.items()}
    for label in (metric.label for metric in scorer_set.signatures if metric.cost >= COST_OF_AN_LLM):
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
                f"differently. Choose another {option('out')}, or delete the folder to start again."
            )


def _require_usable(data: Dataset, metrics: Sequence[Metric]) -> None:
    require_named_apart(metrics)
    for metric in metrics:
        for field in metric.needs:
            if field not in data.fields:
                others = f" Its other columns are: {', '.join(data.columns)}." if data.columns else ""
                raise InputError(
                    f"{metric.label} needs {field}, and no row of {data.name} has any.{others} "
                    f"Add them, or name their column with {option('fields', {field: 'NAME'})}."
                )


def _slice_columns(data: Dataset, by: Sequence[str]) -> list[str]:
    """The columns that `by` names, after the systems' where there are several files of candidates."""
    found = [SYSTEM_COLUMN] if data.systems else []
    for name in by:
        column = find_column(name, data.columns)
        if column is None and all(column_value(row.columns, name) is None for row in data):
            remedy = choices(name, data.columns) if data.columns else "It has no columns beside its texts."
            raise InputError(f"{data.name} has no column {name!r} to slice by. {remedy}")
        found.append(column or name)
    return list(dict.fromkeys(found))
