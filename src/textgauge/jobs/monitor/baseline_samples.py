"""Score the baseline into a store: when the store begins, and again when textgauge has changed one of its metrics."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from textgauge.analysis.monitoring import OWN_COLUMN, UNREADABLE, WHOLE, WindowSize, slice_of
from textgauge.analysis.row_labels import NO_VALUE
from textgauge.core.result import definitions
from textgauge.core.rows import Row
from textgauge.core.spelling import option
from textgauge.jobs.monitor import windows
from textgauge.jobs.monitor.baseline import Baseline
from textgauge.jobs.monitor.drift import Drift
from textgauge.jobs.monitor.ingestion import alert_row
from textgauge.jobs.monitor.scoring import WatchedMetrics
from textgauge.rows.stream_records import Entry
from textgauge.stats.interval import FAIR_CLUSTERS
from textgauge.stats.sequential import Bins
from textgauge.storage.monitor import MonitorStore

_FAIR_BASELINE_ROWS = 200
_ROWS_AT_ONCE = 128


def begin(
    store: MonitorStore,
    baseline: Baseline,
    scoring: WatchedMetrics,
    settings: Mapping[str, Any],
    warn: Callable[[str], None],
) -> None:
    """Start a store. `settings` go into the manifest, and have the columns to slice `by`."""
    if baseline.size < _FAIR_BASELINE_ROWS:
        warn(f"The baseline has only {baseline.size:,} rows, so only a large change can raise an alert.")
    if outdated := [label for label in baseline.outdated if label in scoring.described()]:
        warn(
            f"The baseline's stored scores of {', '.join(outdated)} were not made as the logs' are, since textgauge or "
            f"{option('keep_reasoning')} has changed. Its texts are scored again, and the stored run is left as it is."
        )
    slices = _slices(baseline, settings["by"])
    for column in settings["by"]:
        if len(slices.get((column, NO_VALUE), ())) == baseline.size:
            warn(f"The baseline has no column {column!r}, so each of its slices is held against all rows.")
    with store.transaction():
        scores = _store_baseline(store, baseline, scoring, scoring.described(), slices)
    store.write_manifest(
        {**settings, "baseline": baseline.described(), "metrics": scoring.described(), "scores": scores}
    )


def revise(store: MonitorStore, baseline: Baseline, scoring: WatchedMetrics, labels: Collection[str]) -> str:
    """Hold the store's next rows against today's scores of these metrics, and say so.

    The baseline and the open windows are scored again. Closed windows keep their values, and are in no later test.
    The manifest changes last, so after a kill the next call does all of this again.
    """
    then, first_key = store.manifest, store.get("closed", -1) + 1
    with store.transaction():
        scores = _store_baseline(store, baseline, scoring, labels, _slices(baseline, then["by"]))
        store.sql("UPDATE windows SET looked_at = 0 WHERE key >= ?", [first_key])
        for name in scores:
            store.sql("DELETE FROM samples WHERE score = ? AND key >= ?", [name, first_key])
        waiting = _rows_from(store, first_key, baseline)
        while some := list(islice(waiting, _ROWS_AT_ONCE)):
            placed, rows, alert_rows = zip(*some, strict=True)
            values = scoring.score([Entry(0, {}, row) for row in rows], rows)[1]
            windows.add_samples(store, scores, placed, {name: values[name] for name in scores}, rows, alert_rows)
        # A chunk's rows must all have the same scores.
        store.put("chunk", store.get("rows", 0))
    note = (
        f"textgauge has changed how it scores {', '.join(labels)} since this store began, so the baseline and the open "
        f"window were scored again from their texts. The first {store.get('rows', 0):,} rows and the windows that had "
        "closed keep their earlier scores, and are left out of later tests."
    )
    earlier = {"rows": store.get("rows", 0), "metrics": {label: then["metrics"][label] for label in labels}}
    store.write_manifest(
        then
        | {
            "baseline": baseline.described(),
            "keep_reasoning": baseline.keep_reasoning,
            "metrics": scoring.described(),
            "scores": then["scores"] | {name: about | {"first_key": first_key} for name, about in scores.items()},
            "revisions": [*then.get("revisions", ()), earlier | {"note": note}],
        }
    )
    return note


def _store_baseline(
    store: MonitorStore,
    baseline: Baseline,
    scoring: WatchedMetrics,
    labels: Collection[str],
    slices: Mapping[tuple[str, str], Sequence[int]],
) -> dict[str, dict[str, Any]]:
    """Within a transaction. It gives the manifest's entry for each score of those metrics."""
    if scoring.drift and scoring.drift.metric.label in labels:
        store.put("anchors", anchors := scoring.drift.anchors(list(baseline.sample.values())))
        scoring.drift.use(anchors)
    values = scoring.of_baseline(labels)
    rulers = {name: Bins.of(column[~np.isnan(column)]) for name, column in values.items()}
    clusters = windows.request_clusters(baseline)
    # A baseline of a few items, asked over and over, is a probe: all that varies is the answers, which are independent.
    store.put("clustered", clustered := len(np.unique(clusters)) >= FAIR_CLUSTERS)
    windows.store_baseline(
        store, values, clusters if clustered else None, rulers, {WHOLE: range(baseline.size), **slices}
    )
    return {
        name: {
            "higher_is_better": score.higher_is_better,
            "either_way": isinstance(metric, Drift),
            "ruler": rulers[name],
        }
        for name, (metric, _, score) in definitions(scoring.signatures).items()
        if name in values
    }


def _slices(baseline: Baseline, by: Sequence[str]) -> dict[tuple[str, str], list[int]]:
    if not by:
        return {}
    slices = defaultdict(list)
    for place, row in enumerate(baseline):
        for column in by:
            slices[column, slice_of(row, column)].append(place)
    return slices


def _rows_from(
    store: MonitorStore, first_key: int, baseline: Baseline
) -> Iterator[tuple[windows.Placement, Row, dict[str, Any]]]:
    """The rows with texts in the windows from that one on, each with its place and what an alert would say of it."""
    window, stored = WindowSize.of(store.manifest["window"]), store.rows()
    keys = {window.name(key): key for (key,) in store.sql("SELECT key FROM windows WHERE key >= ?", [first_key])}
    known = {column: set(names) for column, names in store.get("slices", {}).items()}
    rows = zip(stored, stored.fields([UNREADABLE]), strict=True) if keys else ()
    for number, (row, (unreadable,)) in islice(enumerate(rows, 1), store.get("rows_without_texts", 0), None):
        if not unreadable and (where := row.columns[OWN_COLUMN])["window"] in keys:
            placed = windows.Placement(keys[where["window"]], None, windows.slices_of(row, known))
            yield placed, baseline.read_alike(row), alert_row(row, where["log"], number)
