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
from textgauge.analysis.monitoring import (
    ACCEPTED,
    FAULTS,
    WHOLE,
    MonitorHistory,
    MonitorSummary,
    NewestScore,
    Point,
    Series,
    WindowSize,
)
from textgauge.core.metric import Metric
from textgauge.core.spec import parse_spec
from textgauge.core.spelling import option
from textgauge.core.version import __version__
from textgauge.jobs.monitor.alerts import alerts_where, lapsed_alerts, subject_of
from textgauge.jobs.monitor.drift import Drift
from textgauge.jobs.monitor.windows import OF_SERIES, baseline_of, newest_key, newest_samples, read_sample
from textgauge.metrics.column import Column
from textgauge.metrics.registry import parse_metric
from textgauge.metrics.stored import StoredMetric, is_outdated, successor
from textgauge.stats.sequential import SPANS
from textgauge.storage.monitor import CommittedRows, MonitorStore, no_rows, open_store

COUNTS = ("rows", "looks", "unreadable", "unscored", "late", "untimed")
# With fewer on either side, a fall of a whole standard deviation would usually raise no alert.
_FEWEST_ROWS = 30
_TROUBLES = {
    "unreadable": "could not be read",
    "unscored": "could not be scored",
    "late": "came after their window had closed, and are counted in the next",
    "untimed": "had no usable time, and are counted with the row before. To name the key, add {name_the_key}",
}


def summarise(store: MonitorStore, before: Mapping[str, int], looked: bool) -> MonitorSummary:
    """What has happened since the counts were as `before`."""
    counts = {key: store.get(key, 0) - before[key] for key in COUNTS}
    new, standing = alerts_where(store, "unshown"), alerts_where(store, "ended IS NULL AND NOT unshown")
    scores: dict[str, NewestScore] = {}
    newest = newest_key(store)
    for score in store.manifest.get("scores", ()):
        series = Series(score, *WHOLE)
        query = f"SELECT sample FROM samples WHERE {OF_SERIES} AND key = ?"
        (text,) = store.sql(query, [*series, newest]).fetchone() or (None,)
        scores[score] = {
            "baseline": baseline_of(store, series).mean,
            "window": None if newest is None else WindowSize.of(store.manifest["window"]).name(newest),
            "value": read_sample(text).mean if text else None,
            "rows": read_sample(text).rows if text else 0,
            "max_drop": store.get("max_drop")[score],
        }
    return {
        "alerting": bool(new or (standing and looked)),
        "rows": counts["rows"],
        "total_rows": store.get("rows", 0),
        "windows": counts["looks"],
        "unreadable": counts["unreadable"],
        "unscored": counts["unscored"],
        "late": counts["late"],
        "untimed": counts["untimed"],
        "scores": scores,
        "alerts": new,
        "open_alerts": standing,
        "inconclusive": list(inconclusive_reasons(store)),
        "warnings": list(_troubles(store, counts)),
        "version": __version__,
    }


def load_history(path: Path) -> MonitorHistory:
    """As of one moment, even while a monitor writes."""
    # The transaction is over before the rows are read, so as not to hold that monitor up.
    with open_store(path) as store, store.transaction():
        counts = {key: store.get(key, 0) for key in COUNTS}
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
        every = [*(Series(score, *WHOLE) for score in store.manifest["scores"]), *points]
        found: dict[str, Any] = {
            "closed": store.get("closed", -1),
            "times": {key: ends for key, *ends in store.sql("SELECT key, first, last FROM windows ORDER BY key")},
            "baselines": {series: baseline_of(store, series).mean for series in every},
            "limits": store.get("max_drop"),
            "alerts": [
                json.loads(text) | {"key": key, "ended": ended, "lapsed": number in lapsed}
                for number, text, key, ended in alerts
            ],
            "doubts": list(inconclusive_reasons(store)),
        }
        manifest = store.manifest
        warnings = [*_troubles(store, counts), *(revision["note"] for revision in manifest.get("revisions", ()))]
        if removed := store.get("rows_without_texts"):
            warnings.append(
                f"{option('keep')} has removed the texts of the first {removed:,} rows. Their scores are as they were."
            )
        as_run = {"input": {"name": path.name, "rows": counts["rows"], "systems": []}, "finished": store.get("updated")}
    rows = CommittedRows(path, manifest | as_run | {"tags": {}, "summary": {}})
    accumulator = _accumulate(rows)
    window = WindowSize.of(manifest["window"])
    return MonitorHistory(
        rows=accumulator.result(rows, warnings), manifest=manifest, window=window, points=points, **found
    )


def _accumulate(rows: CommittedRows) -> Accumulator:
    """Of a metric that has changed since the store began, only the scores are read: its statistics may have changed."""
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
            cause = store.get(f"{key}_cause")
            trouble = trouble.format(name_the_key=option("fields", {"timestamp": "NAME"}))
            yield f"{counts[key]:,} of {counts['rows']:,} rows {trouble}.{f' The last: {cause}' if cause else ''}"


def inconclusive_reasons(store: MonitorStore) -> Iterator[str]:
    """Reasons not to read the lack of an alert as good news."""
    for subject in dict.fromkeys(map(subject_of, lapsed_alerts(store))):
        yield f"{subject} has not recovered. Its alert ended because it had no scored row for {max(SPANS)} windows."
    if (newest := newest_key(store)) is None:
        yield "The store has no rows yet."
        return
    labels = defaultdict(list)
    for label, metric in store.manifest["metrics"].items():
        # The scores of one metric have the same rows, so the first speaks for all.
        if label not in FAULTS and (cause := _lack_of_rows(store, Series(metric["scores"][0], *WHOLE), newest)):
            labels[cause].append(label)
    yield from (f"{', '.join(some)}: {cause}." for cause, some in labels.items())


def _lack_of_rows(store: MonitorStore, series: Series, newest: int) -> str:
    if not store.sql(f"SELECT 1 FROM samples WHERE {OF_SERIES} AND key = ?", [*series, newest]).fetchone():
        return "no row of the newest window was scored"
    in_logs = sum(one.sample.rows for one in newest_samples(store, series, 0, newest, _FEWEST_ROWS))
    for side, rows in (("logs", in_logs), ("baseline", baseline_of(store, series).rows)):
        if rows < _FEWEST_ROWS:
            return f"it takes {_FEWEST_ROWS} scored rows of the {side} to show a change, not {rows}"
    return ""
