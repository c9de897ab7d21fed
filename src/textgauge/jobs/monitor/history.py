"""Read results from a store: the news of one pass, and its whole history for a report or an export."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from textgauge.analysis.accumulator import Accumulator
from textgauge.analysis.monitoring import ACCEPTED, FAULTS, MonitorHistory, MonitorSummary, NewestScore, Point, Series
from textgauge.core.metric import Metric
from textgauge.core.spec import parse_spec
from textgauge.core.spelling import option
from textgauge.core.version import __version__
from textgauge.jobs.monitor.alerts import alerts_where, lapsed_alerts
from textgauge.jobs.monitor.drift import Drift
from textgauge.jobs.monitor.windows import baseline_of, newest_key, newest_samples, read_sample, sample_in, size_of
from textgauge.metrics.column import Column
from textgauge.metrics.registry import parse_metric
from textgauge.metrics.stored import StoredMetric, is_outdated, successor
from textgauge.stats.sequential import SPANS
from textgauge.storage.monitor import CommittedRows, MonitorStore, no_rows, open_store

_COUNTS = ("rows", "looks", "unreadable", "unscored", "late", "untimed")
# With fewer rows on either side, a fall of a whole standard deviation would usually raise no alert.
_FEWEST_ROWS = 30
_TROUBLES = {
    "unreadable": "could not be read",
    "unscored": "could not be scored",
    "late": "came after their window had closed, and are counted in the next",
    "untimed": "had no usable time, and are counted with the row before. To name the key, add {name_the_key}",
}


def counts_so_far(store: MonitorStore) -> dict[str, int]:
    return {key: store.get(key, 0) for key in _COUNTS}


def summarise(store: MonitorStore, before: Mapping[str, int], looked: bool) -> MonitorSummary:
    """Say what has happened since the counts were as `before`. `looked` is whether a window was tested since."""
    counts = {key: count - before[key] for key, count in counts_so_far(store).items()}
    new, standing = alerts_where(store, "unshown"), alerts_where(store, "ended IS NULL AND NOT unshown")
    return {
        "alerting": bool(new or (standing and looked)),
        "rows": counts["rows"],
        "total_rows": store.get("rows", 0),
        "windows": counts["looks"],
        "unreadable": counts["unreadable"],
        "unscored": counts["unscored"],
        "late": counts["late"],
        "untimed": counts["untimed"],
        "scores": _newest_scores(store),
        "alerts": new,
        "open_alerts": standing,
        "inconclusive": list(_inconclusive_reasons(store)),
        "warnings": list(_troubles(store, counts)),
        "version": __version__,
    }


def load_history(path: Path) -> MonitorHistory:
    """Read all that a store holds, as it was at one moment, even while a monitor writes to it."""
    # The transaction is over before the rows are read, so as not to hold that monitor up.
    with open_store(path) as store, store.transaction():
        counts = counts_so_far(store)
        if not counts["rows"]:
            raise no_rows(path)
        points: dict[Series, list[Point]] = {}
        for *series, key, text in store.sql("SELECT score, sliced_by, slice, key, sample FROM samples ORDER BY key"):
            sample = read_sample(text)
            freedom = sample.effective_rows - 1
            margin = 1.96 * math.sqrt(sample.variance / freedom) if freedom > 0.5 else math.nan
            points.setdefault(Series(*series), []).append(Point(key, sample.rows, sample.mean, margin))
        lapsed = {alert["id"] for alert in lapsed_alerts(store)}
        alerts = store.sql("SELECT id, alert, key, ended FROM alerts ORDER BY id")
        every = [*(Series(score) for score in store.manifest["scores"]), *points]
        found: dict[str, Any] = {
            "window": size_of(store),
            "closed": store.get("closed", -1),
            "times": {key: ends for key, *ends in store.sql("SELECT key, first, last FROM windows ORDER BY key")},
            "baselines": {series: baseline_of(store, series).mean for series in every},
            "newest": _newest_scores(store),
            "alerts": [
                json.loads(text) | {"key": key, "ended": ended, "lapsed": number in lapsed}
                for number, text, key, ended in alerts
            ],
            "inconclusive": list(_inconclusive_reasons(store)),
        }
        manifest = store.manifest
        warnings = [*_troubles(store, counts), *(revision["note"] for revision in manifest.get("revisions", ()))]
        if removed := store.get("rows_without_texts"):
            warnings.append(
                f"{option('keep')} has removed the texts of the first {removed:,} rows. Their scores are as they were."
            )
        as_run = {"input": {"name": path.name, "rows": counts["rows"], "systems": []}, "finished": store.get("updated")}
    rows = CommittedRows(path, manifest | as_run | {"tags": {}, "summary": {}})
    return MonitorHistory(rows=_accumulate(rows).result(rows, warnings), manifest=manifest, points=points, **found)


def _newest_scores(store: MonitorStore) -> dict[str, NewestScore]:
    scores: dict[str, NewestScore] = {}
    key = newest_key(store)
    for score in store.manifest.get("scores", ()):
        newest = sample_in(store, Series(score), key)
        scores[score] = {
            "baseline": baseline_of(store, Series(score)).mean,
            "window": None if key is None else size_of(store).name(key),
            "value": newest.sample.mean if newest else None,
            "rows": newest.sample.rows if newest else 0,
            "max_drop": store.get("max_drop")[score],
        }
    return scores


def _accumulate(rows: CommittedRows) -> Accumulator:
    """Read the rows' numbers. A metric that has changed since the store began gives only its scores, not statistics."""
    manifest = rows.manifest
    revised = {label for revision in manifest.get("revisions", ()) for label in revision["metrics"]}
    signatures = {
        _metric(label, about, label in revised): about["signature"] for label, about in manifest["metrics"].items()
    }
    changed = [metric for metric in signatures if isinstance(metric, StoredMetric)]
    accumulator = Accumulator(signatures, manifest["input"]["rows"], ())
    for numbers in rows.numbers({metric.label: metric.width for metric in signatures if metric not in changed}):
        statistics, notes = dict(numbers.statistics), dict(numbers.notes)
        for metric in changed:
            *scores, noted = rows.table(len(accumulator), [*metric.names, f"notes:{metric.label}"]).columns
            statistics[metric.label] = np.column_stack([column.to_numpy() for column in scores])
            notes[metric.label] = noted.to_pylist()
        accumulator.add_numbers(numbers._replace(statistics=statistics, notes=notes))
    return accumulator


def _metric(label: str, about: Mapping[str, Any], revised: bool) -> Metric:
    """Rebuild a metric from its entry in the manifest, to describe its scores and not to score."""
    signature = about["signature"]
    if (kind := parse_spec(signature)[0]) in (ACCEPTED, *FAULTS):
        return Column(name=label, lower_is_better=kind in FAULTS)
    if kind == Drift.kind:
        return Drift()
    if revised or is_outdated(signature):
        return StoredMetric(name=label, today=successor(label, signature), names=about["scores"], stored_width=0)
    return replace(parse_metric(signature), name=label)


def _troubles(store: MonitorStore, counts: Mapping[str, int]) -> Iterator[str]:
    for key, trouble in _TROUBLES.items():
        if counts[key]:
            trouble = trouble.format(name_the_key=option("fields", {"timestamp": "NAME"}))
            message = f"{counts[key]:,} of {counts['rows']:,} rows {trouble}."
            cause = store.get(f"{key}_cause")
            yield f"{message} The last: {cause}" if cause else message


def _inconclusive_reasons(store: MonitorStore) -> Iterator[str]:
    """Give the reasons not to read the lack of an alert as good news."""
    for series in dict.fromkeys(map(Series.of_alert, lapsed_alerts(store))):
        yield f"{series} has not recovered. Its alert ended because it had no scored row for {max(SPANS)} windows."
    if (newest := newest_key(store)) is None:
        yield "The store has no rows yet."
        return
    labels = defaultdict(list)
    for label, metric in store.manifest["metrics"].items():
        # The scores of one metric have the same rows, so the first speaks for all.
        if label not in FAULTS and (cause := _lack_of_rows(store, Series(metric["scores"][0]), newest)):
            labels[cause].append(label)
    yield from (f"{', '.join(some)}: {cause}." for cause, some in labels.items())


def _lack_of_rows(store: MonitorStore, series: Series, newest: int) -> str:
    if not sample_in(store, series, newest):
        return "no row of the newest window was scored"
    in_logs = sum(one.sample.rows for one in newest_samples(store, series, 0, newest, _FEWEST_ROWS))
    for side, rows in (("logs", in_logs), ("baseline", baseline_of(store, series).rows)):
        if rows < _FEWEST_ROWS:
            return f"it takes {_FEWEST_ROWS} scored rows of the {side} to show a change, not {rows}"
    return ""
