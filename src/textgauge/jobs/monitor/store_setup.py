"""Begin a store by scoring the baseline into it, or resume one after checking that it has the same settings."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, islice, repeat
from typing import Any

import numpy as np

from textgauge.analysis.gates import gates_for
from textgauge.analysis.monitoring import (
    ACCEPTED,
    FAULTS,
    OWN_COLUMN,
    UNREADABLE,
    WHOLE,
    WindowSize,
    iso_time,
    slice_of,
)
from textgauge.analysis.policy import Policy
from textgauge.analysis.row_labels import NO_VALUE
from textgauge.core.errors import InputError, SettingsError, choices
from textgauge.core.metric import Metric
from textgauge.core.result import definitions
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.core.spelling import option
from textgauge.jobs.monitor import windows
from textgauge.jobs.monitor.baseline import ROWS_TO_PLAN_BY, Baseline, Plan
from textgauge.jobs.monitor.drift import Drift
from textgauge.jobs.monitor.scoring import ROWS_AT_ONCE, WatchedMetrics, policy_signatures
from textgauge.metrics.stored import is_outdated
from textgauge.rows.stream_records import Entry
from textgauge.stats.interval import FAIR_CLUSTERS
from textgauge.stats.sequential import Bins
from textgauge.storage.cache import ResultCache
from textgauge.storage.monitor import MonitorStore

_DEFAULT_WINDOW = "200"
_DEFAULT_DROP_IN_DEVIATIONS = 0.1
_FAIR_BASELINE_ROWS = 200


@dataclass(frozen=True, kw_only=True)
class WatchSettings:
    """What `tg.monitor` was asked to watch, and how. Where `window` or `by` is not given, the store's holds."""

    baseline: Baseline
    metrics: Sequence[str | Metric]
    policy: Policy | None
    window: WindowSize | None
    by: Sequence[str]
    max_drop: Mapping[str, float | str]
    default_max_drop: Mapping[str, float | str]
    runtime: Runtime
    cache: ResultCache | None

    def load(
        self, plan: Plan, rows: Callable[[], Sequence[Row]], earlier: Mapping[str, str], stack: ExitStack
    ) -> WatchedMetrics:
        """Prepare the metrics and the policy, which close with `stack`.

        What each compares with is as in its `earlier` signature, or else is settled by the logs' first `rows`.
        """
        baseline, policy = self.baseline, self.policy
        named = [baseline.metric_named(spec) for spec in self.metrics] or baseline.planned_metrics(plan)
        metrics = [baseline.settled(metric, rows, earlier.get(metric.label, "")) for metric in named]
        if policy:
            # An earlier revision of a policy's metric may have chosen to compare with nothing.
            signatures = ["" if is_outdated(text) else text for text in policy_signatures(earlier.get(ACCEPTED, ""))]
            settled = [
                baseline.settled(metric, rows, signature, in_policy=True)
                for metric, signature in zip(policy.every_metric, chain(signatures, repeat("")), strict=False)
            ]
            llm = settled.pop() if policy.llm else None
            policy = replace(policy, metrics=tuple(settled), llm=llm)
        return WatchedMetrics(metrics, policy, baseline, self.runtime, self.cache, stack)

    def limits(self, metrics: Collection[Metric]) -> dict[str, float]:
        """Check the limits that the user gave, and return them by score."""
        known = {*definitions(metrics), *(metric.label for metric in metrics)}
        wanted = {name: limit for name, limit in self.default_max_drop.items() if name in known} | dict(self.max_drop)
        return {gate.score: gate.limit for gate in gates_for("max_drop", wanted, metrics)}


def begin(
    store: MonitorStore, settings: WatchSettings, rows: Sequence[Row], stack: ExitStack, warn: Callable[[str], None]
) -> WatchedMetrics:
    """Start a store for logs that begin with these rows, and return its prepared metrics."""
    baseline, by = settings.baseline, list(dict.fromkeys(settings.by))
    _require_columns(rows, by)
    plan = None if settings.metrics else baseline.plan_for(rows, warn)
    scoring = settings.load(plan or [], lambda: rows, {}, stack)
    for warning in scoring.warnings:
        warn(warning)
    limits, metrics = settings.limits(scoring.signatures), scoring.described()
    if baseline.size < _FAIR_BASELINE_ROWS:
        warn(f"The baseline has only {baseline.size:,} rows, so only a large change can raise an alert.")
    if outdated := [label for label in baseline.outdated if label in metrics]:
        warn(
            f"The baseline's stored scores of {', '.join(outdated)} were not made as the logs' are, since textgauge or "
            f"{option('keep_reasoning')} has changed. Its texts are scored again, and the stored run is left as it is."
        )
    slices = _slices(baseline, by)
    for column in by:
        if len(slices.get((column, NO_VALUE), ())) == baseline.size:
            warn(f"The baseline has no column {column!r}, so each of its slices is held against all rows.")
    started, window = iso_time(time.time()), str(settings.window or _DEFAULT_WINDOW)
    with store.transaction():
        scores = _store_baseline(store, baseline, scoring, metrics, slices)
    store.write_manifest(
        {"started": started, "window": window, "by": by, "plan": plan, "keep_reasoning": baseline.keep_reasoning}
        | {"baseline": baseline.described(), "metrics": metrics, "scores": scores}
    )
    _store_limits(store, limits)
    return scoring


def resume(
    store: MonitorStore, settings: WatchSettings, stack: ExitStack, warn: Callable[[str], None]
) -> WatchedMetrics:
    """Return the prepared metrics of a store that has begun. If textgauge has changed one, the store is revised."""
    then, baseline = store.manifest, settings.baseline
    read_differently = _is_read_differently(then, baseline)
    if began := _other_setting(then, settings, read_differently):
        raise SettingsError(
            f"The store {store.path} began with {began}. Keep to that, or start a new {option('store')}."
        )
    first = store.get("rows_without_texts", 0)
    rows = cache(lambda: list(islice(store.rows(), first, first + ROWS_TO_PLAN_BY)))
    signatures = {label: about["signature"] for label, about in then["metrics"].items()}
    scoring = settings.load(then["plan"], rows, signatures, stack)
    for warning in scoring.warnings:
        warn(warning)
    limits, revised = settings.limits(scoring.signatures), scoring.revised_since(then["metrics"])
    if scoring.drift:
        scoring.drift.use(store.get("anchors"))
    if read_differently:
        revised = [label for label in then["metrics"] if label not in FAULTS]
    if revised:
        warn(_revise(store, baseline, scoring, revised))
    elif "keep_reasoning" not in then:
        store.write_manifest(then | {"keep_reasoning": baseline.keep_reasoning})
    _store_limits(store, limits)
    return scoring


def default_drop(ruler: Bins) -> float:
    """How much a score may worsen with no alert, given its spread in the baseline."""
    return _DEFAULT_DROP_IN_DEVIATIONS * ruler.spread


def _store_limits(store: MonitorStore, given: dict[str, float]) -> None:
    defaults = {name: default_drop(Bins(*about["ruler"])) for name, about in store.manifest["scores"].items()}
    store.put("max_drop", defaults | given)


def _require_columns(rows: Sequence[Row], by: Sequence[str]) -> None:
    for column in by:
        if all(slice_of(row, column) == NO_VALUE for row in rows):
            names = {name: None for row in rows for name in row.columns}
            remedy = choices(column, names) if names else "They have no columns beside their texts."
            raise InputError(f"The first rows of the logs have no column {column!r} to slice by. {remedy}")


def _is_read_differently(then: Mapping[str, Any], baseline: Baseline) -> bool:
    """Whether other texts were scored when the store began: a model's reasoning, or other columns of a file."""
    if "keep_reasoning" in then or then["baseline"]["rows"] != baseline.size:
        return False
    if then["baseline"]["fingerprint"] != baseline.fingerprint:
        return baseline.path.is_file() and then["baseline"]["name"] == str(baseline.path)
    return any(row.original for row in baseline)


def _other_setting(then: Mapping[str, Any], settings: WatchSettings, read_differently: bool) -> str | None:
    """Name the first setting in a store's manifest that differs from this call's, if there is one."""
    baseline = settings.baseline
    if then["baseline"]["fingerprint"] != baseline.fingerprint and not read_differently:
        return f"the baseline {then['baseline']['name']} as it was then"
    if then.get("keep_reasoning", baseline.keep_reasoning) != baseline.keep_reasoning:
        return option("keep_reasoning", True) if then["keep_reasoning"] else f"no {option('keep_reasoning')}"
    if settings.window and str(settings.window) != then["window"]:
        return option("window", then["window"])
    if settings.by and set(settings.by) != set(then["by"]):
        return " ".join(option("by", column) for column in then["by"]) or f"no {option('by')}"
    if then["plan"] is None and not settings.metrics:
        return f"the metrics that {option('metrics')} named"
    return None


def _revise(store: MonitorStore, baseline: Baseline, scoring: WatchedMetrics, labels: Collection[str]) -> str:
    """Hold the store's next rows against today's scores of these metrics, and return a note that says so.

    The baseline and the open windows are scored again. Closed windows keep their values, and are in no later test.
    The manifest changes last, so after a kill the next call does all of this again.
    """
    then, first_key, stored_rows = store.manifest, store.get("closed", -1) + 1, store.get("rows", 0)
    with store.transaction():
        scores = _store_baseline(store, baseline, scoring, labels, _slices(baseline, then["by"]))
        store.sql("UPDATE windows SET looked_at = 0 WHERE key >= ?", [first_key])
        for name in scores:
            store.sql("DELETE FROM samples WHERE score = ? AND key >= ?", [name, first_key])
        waiting = _rows_from(store, first_key, baseline)
        while rows := list(islice(waiting, ROWS_AT_ONCE)):
            _, values = scoring.score(rows)
            windows.add_samples(store, scores, rows, values)
        # A chunk's rows must all have the same scores.
        store.put("chunk", stored_rows)
    note = (
        f"textgauge has changed how it scores {', '.join(labels)} since this store began, so the baseline and the open "
        f"window were scored again from their texts. The first {stored_rows:,} rows and the windows that had "
        "closed keep their earlier scores, and are left out of later tests."
    )
    revision = {"rows": stored_rows, "metrics": {label: then["metrics"][label] for label in labels}, "note": note}
    changes = {
        "baseline": baseline.described(),
        "keep_reasoning": baseline.keep_reasoning,
        "metrics": scoring.described(),
        "scores": then["scores"] | {name: about | {"first_key": first_key} for name, about in scores.items()},
        "revisions": [*then.get("revisions", ()), revision],
    }
    store.write_manifest(then | changes)
    return note


def _store_baseline(
    store: MonitorStore, baseline: Baseline, scoring: WatchedMetrics, labels: Collection[str], slices: windows.Members
) -> dict[str, dict[str, Any]]:
    """Replace the baseline's samples of those metrics, in a transaction. Return the manifest's entry for each score."""
    if scoring.drift and scoring.drift.metric.label in labels:
        store.put("anchors", anchors := scoring.drift.anchors(list(baseline.sample.values())))
        scoring.drift.use(anchors)
    values = scoring.of_baseline(labels)
    rulers = {name: Bins.of(column[~np.isnan(column)]) for name, column in values.items()}
    clusters = windows.request_clusters(baseline)
    # A baseline of a few items, asked over and over, is a probe: all that varies is the answers, which are independent.
    store.put("clustered", clustered := len(np.unique(clusters)) >= FAIR_CLUSTERS)
    for name in values:
        store.sql("DELETE FROM baseline WHERE score = ?", [name])
    for series, places in windows.scored_series(values, {WHOLE: range(baseline.size), **slices}):
        sample = rulers[series.score].sample(values[series.score][places], clusters[places] if clustered else None)
        store.sql("INSERT INTO baseline VALUES (?, ?, ?, ?)", [*series, json.dumps(sample)])
    return {
        name: {
            "higher_is_better": score.higher_is_better,
            "either_way": isinstance(metric, Drift),
            "ruler": rulers[name],
        }
        for name, (metric, _, score) in definitions(scoring.signatures).items()
        if name in values
    }


def _slices(baseline: Baseline, by: Sequence[str]) -> windows.Members:
    if not by:
        return {}
    slices = defaultdict(list)
    for place, row in enumerate(baseline):
        for column in by:
            slices[column, slice_of(row, column)].append(place)
    return slices


def _rows_from(store: MonitorStore, first_key: int, baseline: Baseline) -> Iterator[windows.LoggedRow]:
    """Read back the rows of the windows from that one on, except those that have no texts."""
    window, stored, known = windows.size_of(store), store.rows(), windows.known_slices(store)
    keys = {window.name(key): key for (key,) in store.sql("SELECT key FROM windows WHERE key >= ?", [first_key])}
    if not keys:
        return
    numbered = enumerate(zip(stored, stored.fields([UNREADABLE]), strict=True), 1)
    for number, (row, (unreadable,)) in islice(numbered, store.get("rows_without_texts", 0), None):
        if not unreadable and (where := row.columns[OWN_COLUMN])["window"] in keys:
            entry = Entry(number, {}, baseline.read_alike(row))
            yield windows.LoggedRow(entry, where["log"], None, keys[where["window"]], windows.slices_of(row, known))
