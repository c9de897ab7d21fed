"""One metric's outcomes for a chunk: unscored where a field is missing, from the cache, or from the scorer."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from textgauge.core.metric import Metric, Outcome, Scorer
from textgauge.core.rows import Row
from textgauge.store.cache import ResultCache, cache_key

_ABSENT = (None, ())


def start_outcomes(scorer: Scorer, rows: Sequence[Row], cache: ResultCache | None) -> Callable[[], list[Outcome]]:
    """Begin what the cache does not have, and return the call that waits for every row's outcome."""
    metric, signature = scorer.metric, scorer.signature
    lacking = {i for field in metric.needs for i, row in enumerate(rows) if getattr(row, field) in _ABSENT}
    known = {i: _unscored(metric, rows[i]) for i in lacking}
    keys = {}
    if cache and metric.cacheable:
        keys = {i: cache_key(signature, metric.reads(row)) for i, row in enumerate(rows) if i not in known}
        cached = cache.get(list(keys.values()))
        known |= {i: cached[key] for i, key in keys.items() if key in cached}
    to_do = [i for i in range(len(rows)) if i not in known]
    wait = scorer.start([rows[i] for i in to_do]) if to_do else list

    def finish() -> list[Outcome]:
        known.update(zip(to_do, wait(), strict=True))
        if cache:
            cache.put({key: known[i] for i, key in keys.items() if known[i].statistics is not None})
        return [_labelled(known[i], metric, row) for i, row in enumerate(rows)]

    return finish


def _unscored(metric: Metric, row: Row) -> Outcome:
    absent = [field.removesuffix("s") for field in metric.needs if getattr(row, field) in _ABSENT]
    return Outcome(None, (f"unscored: no {' or '.join(absent)}",))


def _labelled(outcome: Outcome, metric: Metric, row: Row) -> Outcome:
    if not outcome.notes and row.candidate.strip():
        return outcome
    notes = tuple(f"{metric.label}: {note}" for note in outcome.notes)
    return replace(outcome, notes=notes if row.candidate.strip() else ("empty candidate", *notes))
