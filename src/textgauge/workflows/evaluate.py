"""Score rows with metrics: the one path behind the command, the Python API and the drop-in replacements."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

from textgauge.core.errors import InputError, SettingsError, choices
from textgauge.core.metric import Metric, Scorer
from textgauge.core.rows import SYSTEM_COLUMN, Row
from textgauge.core.runtime import Runtime
from textgauge.core.scored import Scored
from textgauge.inputs import Dataset, column_value, find_column
from textgauge.store.cache import ResultCache
from textgauge.store.chunks import Chunk
from textgauge.store.run import open_run, read_manifest
from textgauge.workflows.outcomes import start_outcomes
from textgauge.workflows.tally import Tally

_MOST_ROWS_IN_A_CHUNK = 4096
_RESERVED_NAMES = frozenset(("id", "candidate", "references", "question", "source", "columns", "notes"))


class Observer:
    """Hears how a run is going. This one ignores it."""

    def warn(self, message: str) -> None:
        """Each of the summary's warnings, as soon as it is known."""

    def begin(self, kept_rows: int, kept_characters: int) -> None:
        """Scoring starts, after the rows that an earlier attempt left."""

    def advance(self, rows: int, characters: int) -> None:
        """That many more are scored."""


def evaluate(
    data: Dataset,
    metrics: Sequence[Metric],
    runtime: Runtime,
    *,
    by: Sequence[str] = (),
    out: Path | None = None,
    tags: Mapping[str, str] | None = None,
    cache: ResultCache | None = None,
    observer: Observer | None = None,
) -> Scored:
    """Score every row. With `out`, store the run as it goes, and resume the one that is there."""
    observer = observer or Observer()
    warnings: list[str] = []

    def warn(messages: Iterable[str]) -> None:
        for message in messages:
            if message not in warnings:
                warnings.append(message)
                observer.warn(message)

    warn(data.warnings)
    _require_usable(data, metrics)
    slices = _slice_columns(data, by)
    if out:
        read_manifest(out)  # A folder that is not a run is refused before a model is fetched.
    with ExitStack() as stack:
        scorers = [stack.enter_context(closing(metric.prepare(data, runtime))) for metric in metrics]
        for metric, scorer in zip(metrics, scorers, strict=True):
            warn([*scorer.warnings, *check_pinned(metric, scorer)])
        tally = Tally({scorer.metric: scorer.signature for scorer in scorers}, len(data), slices)
        run, kept_characters = None, 0
        if out:
            source = {"name": data.name, "fingerprint": data.fingerprint, "rows": len(data), "systems": data.systems}
            stored = {s.metric.label: {"signature": s.signature, "scores": s.metric.score_names} for s in scorers}
            run = stack.enter_context(open_run(out, source=source, metrics=stored, tags=tags or {}))
            for chunk in run.kept():
                tally.add(chunk)
                kept_characters += sum(row.characters for row in chunk.rows)
        observer.begin(len(tally), kept_characters)
        pending = _chunks(data, min(scorer.chunk_characters for scorer in scorers), skip=len(tally))
        for chunk in _score(pending, scorers, cache):
            values = tally.add(chunk)
            if run:
                run.append(chunk, values)
            warn(cache.warnings if cache else ())
            observer.advance(len(chunk.rows), sum(row.characters for row in chunk.rows))
        warn(tally.counted_notes())
        result = tally.result(data, warnings)
        if run:
            run.finish(result.summary)
        return result


def require_named_apart(metrics: Sequence[Metric]) -> None:
    if not metrics:
        raise SettingsError("No metric was given. Name at least one, such as bertscore.")
    labels = [metric.label for metric in metrics]
    for metric in metrics:
        if labels.count(metric.label) > 1:
            raise SettingsError(f"Two metrics are called {metric.label}. Rename one, as in {metric.kind}:name=other.")
        if taken := _RESERVED_NAMES.intersection(metric.score_names):
            raise SettingsError(
                f"A score cannot be called {min(taken)}, as a row's own field is. Give it another name=."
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


def check_pinned(metric: Metric, scorer: Scorer) -> Iterator[str]:
    """Hold a metric that was rebuilt from a signature to it. Only the precision may differ, with a warning."""
    for key, then in metric.pinned:
        now = scorer.facts.get(key)
        if now == then:
            continue
        difference = f"The signature of {metric.label} has {key}={then}, and this run has {key}={now}."
        if key != "precision":
            raise SettingsError(f"{difference} The scores would not be comparable. To go on, take {key} out of it.")
        yield f"{difference} The scores will differ slightly."


def _chunks(rows: Iterable[Row], characters: int, skip: int) -> Iterator[list[Row]]:
    """Cut the rows at the same places whatever `skip` is, so that a resumed run does the same arithmetic."""
    remaining = iter(rows)
    # A small first chunk gives an early estimate of the time left.
    budget = characters // 4
    while True:
        chunk, size = [], 0
        for row in islice(remaining, _MOST_ROWS_IN_A_CHUNK):
            chunk.append(row)
            size += row.characters
            if size >= budget:
                break
        if not chunk:
            return
        if skip < len(chunk):
            yield chunk[skip:]
        skip, budget = max(0, skip - len(chunk)), characters


def _score(chunks: Iterable[list[Row]], scorers: Sequence[Scorer], cache: ResultCache | None) -> Iterator[Chunk]:
    """Score chunks in order, always with the next one under way."""

    def start(rows: list[Row]) -> Callable[[], Chunk]:
        waits = {scorer.metric.label: start_outcomes(scorer, rows, cache) for scorer in scorers}
        return lambda: Chunk(rows, {label: wait() for label, wait in waits.items()})

    waiting: list[Callable[[], Chunk]] = []
    for rows in chunks:
        waiting.append(start(rows))
        if len(waiting) > 1:
            yield waiting.pop(0)()
    if waiting:
        yield waiting.pop()()
