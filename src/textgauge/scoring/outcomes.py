"""One metric's outcomes for a chunk: unscored where a field is missing, from the cache, or from the scorer."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter

from textgauge.core.metric import Metric, Outcome, Scorer
from textgauge.core.rows import Row
from textgauge.storage.cache import ResultCache, cache_key

_ABSENT = (None, ())


def start_outcomes(scorer: Scorer, rows: Sequence[Row], cache: ResultCache | None) -> Callable[[], list[Outcome]]:
    """Begin what the cache does not have, and return the call that waits for every row's outcome."""
    metric, signature = scorer.metric, scorer.signature
    lacking = {
        i
        for values in (list(map(attrgetter(field), rows)) for field in metric.needs)
        if not all(values)
        for i, value in enumerate(values)
        if value in _ABSENT
    }
    if rows and not lacking and not (cache and metric.cacheable):
        wait_for_all = scorer.start_shared(rows)
        return lambda: _labelled(wait_for_all(), metric, rows)
    known = {i: _unscored(metric, rows[i]) for i in lacking}
    keys = {}
    if cache and metric.cacheable:
        keys = {i: cache_key(signature, metric.reads(row)) for i, row in enumerate(rows) if i not in known}
        cached = cache.get(list(keys.values()))
        known |= {i: cached[key] for i, key in keys.items() if key in cached}
    to_do = [i for i in range(len(rows)) if i not in known]
    wait = scorer.start_shared([rows[i] for i in to_do]) if to_do else list

    def finish() -> list[Outcome]:
        known.update(zip(to_do, wait(), strict=True))
        if cache:
            cache.put({key: known[i] for i, key in keys.items() if known[i].statistics is not None})
        return _labelled([known[i] for i in range(len(rows))], metric, rows)

    return finish


def _unscored(metric: Metric, row: Row) -> Outcome:
    absent = [field.removesuffix("s") for field in metric.needs if getattr(row, field) in _ABSENT]
    return Outcome(None, (f"unscored: no {' or '.join(absent)}",))


def _labelled(outcomes: Sequence[Outcome], metric: Metric, rows: Sequence[Row]) -> list[Outcome]:
    return [
        _with_notes(outcome, metric, row) if outcome.notes or not row.candidate.strip() else outcome
        for outcome, row in zip(outcomes, rows, strict=True)
    ]


def _with_notes(outcome: Outcome, metric: Metric, row: Row) -> Outcome:
    notes = tuple(f"{metric.label}: {note}" for note in outcome.notes)
    return replace(outcome, notes=notes if row.candidate.strip() else ("empty candidate", *notes))
