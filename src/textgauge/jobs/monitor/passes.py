"""A monitor's passes over the logs: read what is new, score it, store it, and look at the windows that it completes."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat
from pathlib import Path

from textgauge.analysis.gates import gates_for
from textgauge.analysis.monitoring import ACCEPTED, FAULTS, MonitorResult, WindowSize, iso_time, slice_of
from textgauge.analysis.policy import Policy
from textgauge.analysis.row_labels import NO_VALUE
from textgauge.core.errors import InputError, SettingsError, choices
from textgauge.core.metric import Metric
from textgauge.core.result import definitions
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.core.spelling import option
from textgauge.jobs.monitor import baseline_samples
from textgauge.jobs.monitor.alerts import AlertChecker
from textgauge.jobs.monitor.baseline import (
    ROWS_TO_PLAN_BY,
    Baseline,
    metric_named,
    plan_for,
    planned_metrics,
    settled_for_logs,
)
from textgauge.jobs.monitor.history import COUNTS, summarise
from textgauge.jobs.monitor.ingestion import read_entries, store_batch
from textgauge.jobs.monitor.log_files import LogFile, find_logs
from textgauge.jobs.monitor.log_reader import LineBatch, new_lines
from textgauge.jobs.monitor.retention import remove_old_texts
from textgauge.jobs.monitor.scoring import WatchedMetrics, policy_signatures
from textgauge.jobs.monitor.webhook import Webhook
from textgauge.jobs.options import warn
from textgauge.metrics.stored import is_outdated
from textgauge.render.progress import ProgressDisplay
from textgauge.rows import limits
from textgauge.rows.origin import Origin
from textgauge.rows.stream_records import Entry, EntryReader
from textgauge.stats.sequential import Bins
from textgauge.storage.cache import ResultCache
from textgauge.storage.monitor import open_store

_DEFAULT_WINDOW = "200"
_DEFAULT_DROP_IN_DEVIATIONS = 0.1
_POLL_SECONDS, _SECONDS_BETWEEN_EARLY_LOOKS = 1, 60
_MOST_WARNINGS_REMEMBERED = 1000


@dataclass(frozen=True, kw_only=True)
class MonitorSettings:
    """The arguments of `tg.monitor`, checked."""

    logs: Sequence[Path]
    store: Path
    metrics: Sequence[str | Metric]
    policy: Policy | None
    window: WindowSize | None
    by: Sequence[str]
    max_drop: Mapping[str, float | str]
    default_max_drop: Mapping[str, float | str]
    fields: Mapping[str, str]
    time_column: str | None
    encoding: str | None
    keep_reasoning: bool
    webhook: Webhook | None
    keep_days: float | None
    cache: ResultCache | None


class Monitor:
    """It holds the store and the metrics until `stack` closes."""

    def __init__(
        self,
        settings: MonitorSettings,
        baseline: Baseline,
        runtime: Runtime,
        stack: ExitStack,
        display: ProgressDisplay | None,
    ) -> None:
        self._settings, self._baseline, self._runtime = settings, baseline, runtime
        self._stack, self._display = stack, display
        self._warned: dict[str, None] = {}
        self._warnings: list[str] = []
        self._scoring: WatchedMetrics | None = None
        self._store = stack.enter_context(open_store(settings.store, to_write=True))

    def passes(self, follow: bool) -> Iterator[MonitorResult]:
        """One pass, or with `follow` each that has news. Its alerts are marked as shown when the next is asked for."""
        store, early_due = self._store, 0.0
        before = {key: store.get(key, 0) for key in COUNTS}
        while True:
            files, absent = find_logs(self._settings.logs, [self._settings.store, self._baseline.path])
            for path in absent:
                if not follow and not path.is_dir() and (not store.manifest or path.exists()):
                    raise InputError(f"There is no log file at {path}. Give a file, a folder or a pattern in quotes.")
                self._warn(f"There is no log file at {path} just now.")
            looked = False
            self._remove_old_texts()
            if scoring := self._scoring or self._prepare(files, follow):
                checker = AlertChecker(store, to_send=bool(self._settings.webhook))
                for batch in new_lines(store, files, scoring.chunk_characters, self._warn):
                    store_batch(store, batch, self._read(batch), scoring, self._settings.time_column)
                    if cache := self._settings.cache:
                        for message in cache.warnings:
                            self._warn(message)
                    if self._display:
                        self._display.status(f"New rows so far: {store.get('rows', 0) - before['rows']:,}.")
                    looked |= bool(checker.close_windows(caught_up=False))
                    self._send()
                looked |= bool(checker.close_windows(caught_up=True))
                if time.monotonic() >= early_due and checker.look_early():
                    looked, early_due = True, time.monotonic() + _SECONDS_BETWEEN_EARLY_LOOKS
                self._send()
                self._remove_old_texts()
            if looked or not follow or store.sql("SELECT 1 FROM alerts WHERE unshown").fetchone():
                summary = summarise(store, before, looked)
                warn(summary["warnings"])
                summary["warnings"][:0] = self._warnings
                yield MonitorResult(summary)
                store.sql("UPDATE alerts SET unshown = 0 WHERE unshown")
                before, self._warnings = {key: store.get(key, 0) for key in COUNTS}, []
            if not follow:
                return
            time.sleep(_POLL_SECONDS)

    def _remove_old_texts(self) -> None:
        if self._settings.keep_days is not None:
            remove_old_texts(self._store, self._settings.keep_days)

    def _send(self) -> None:
        if self._settings.webhook:
            self._settings.webhook.send(self._store, self._warn)

    def _warn(self, message: str, cause: str = "") -> None:
        """Once for each cause, which by default is the message."""
        if (cause or message) not in self._warned:
            self._warned = dict.fromkeys([*self._warned, cause or message][-_MOST_WARNINGS_REMEMBERED:])
            self._warnings = [*self._warnings, message][-_MOST_WARNINGS_REMEMBERED:]
            warn([message])

    def _read(self, batch: LineBatch) -> list[tuple[str, Entry]]:
        origin = Origin(
            str(batch.path).encode(errors="backslashreplace").decode(), keep_reasoning=self._settings.keep_reasoning
        )
        origin.traces = batch.traces
        reader = EntryReader(origin, self._settings.fields, self._store.get("rows", 0) + 1)
        # Once records have had an output, the `answer` of one that has none is not its candidate.
        reader.candidate_column = known = self._store.get("candidate_column")
        found = read_entries(batch, reader, self._settings.encoding)
        if reader.candidate_column != known:
            self._store.put("candidate_column", reader.candidate_column)
        for cause, message in origin.warnings.items():
            self._warn(message, cause)
        return found

    def _prepare(self, files: Sequence[LogFile], follow: bool) -> WatchedMetrics | None:
        """Load the metrics, and begin the store if it is new. None while there is no row to begin with."""
        settings, store, baseline = self._settings, self._store, self._baseline
        rows: Iterable[Row]
        if store.manifest:
            read_differently = self._is_read_differently()
            self._require_same_settings(read_differently)
            plan, rows = store.manifest["plan"], islice(store.rows(), store.get("rows_without_texts", 0), None)
            if plan is None and not settings.metrics:
                raise SettingsError(
                    f"The store {store.path} began with {option('metrics')}. Give the same, "
                    f"or start a new {option('store')}."
                )
        elif first := self._first_rows(files, follow):
            plan, rows = None if settings.metrics else plan_for(baseline, first, self._warn), first
        else:
            return None
        metrics, policy = self._settled(
            [metric_named(baseline, s) for s in settings.metrics] or planned_metrics(baseline, plan), rows
        )
        scoring = WatchedMetrics(metrics, policy, baseline, self._runtime, settings.cache, self._stack)
        for warning in scoring.warnings:
            self._warn(warning)
        known = {*definitions(scoring.signatures), *(metric.label for metric in scoring.signatures)}
        wanted = {name: x for name, x in settings.default_max_drop.items() if name in known} | dict(settings.max_drop)
        given = {gate.score: gate.limit for gate in gates_for("max_drop", wanted, scoring.signatures)}
        if store.manifest:
            revised = scoring.revised_since(store.manifest["metrics"])
            if scoring.drift:
                scoring.drift.use(store.get("anchors"))
            if read_differently:
                revised = [label for label in store.manifest["metrics"] if label not in FAULTS]
            if revised:
                self._warn(baseline_samples.revise(store, baseline, scoring, revised))
            elif "keep_reasoning" not in store.manifest:
                store.write_manifest(store.manifest | {"keep_reasoning": settings.keep_reasoning})
        else:
            manifest = {
                "started": iso_time(time.time()),
                "window": str(settings.window or _DEFAULT_WINDOW),
                "by": list(dict.fromkeys(settings.by)),
                "plan": plan,
                "keep_reasoning": settings.keep_reasoning,
            }
            baseline_samples.begin(store, baseline, scoring, manifest, self._warn)
        rulers = {name: Bins(*about["ruler"]) for name, about in store.manifest["scores"].items()}
        store.put("max_drop", {name: default_drop(ruler) for name, ruler in rulers.items()} | given)
        self._scoring = scoring
        return scoring

    def _first_rows(self, files: Sequence[LogFile], follow: bool) -> list[Row]:
        """The rows by which a new store chooses its metrics. Their lines are not marked as read."""
        rows: list[Row] = []
        problem, count = "", 0
        for batch in new_lines(self._store, files, limits.MAX_ROW_CHARACTERS, self._warn):
            entries = [entry for _, entry in self._read(batch)]
            count += len(entries)
            problem = problem or next((entry.problem for entry in entries if entry.problem), "")
            if len(rows := rows + [e.row for e in entries if e.row and not e.problem]) >= ROWS_TO_PLAN_BY:
                break
        if problem and not rows:
            # A service that has just started may have logged only that.
            if not follow or count >= ROWS_TO_PLAN_BY:
                raise InputError(f"The logs have no row that can be scored. {problem}")
            self._warn(f"The logs have no row that can be scored yet. {problem}")
        for column in self._settings.by:
            if rows and all(slice_of(row, column) == NO_VALUE for row in rows):
                names = {name: None for row in rows for name in row.columns}
                remedy = choices(column, names) if names else "They have no columns beside their texts."
                raise InputError(f"The first rows of the logs have no column {column!r} to slice by. {remedy}")
        return rows

    def _settled(self, metrics: Sequence[Metric], rows: Iterable[Row]) -> tuple[list[Metric], Policy | None]:
        """The metrics and the policy, with what each compares with settled as the store has it, or by `rows`."""
        baseline, policy = self._baseline, self._settings.policy
        stored = {label: about["signature"] for label, about in self._store.manifest.get("metrics", {}).items()}
        metrics = [settled_for_logs(metric, baseline, rows, stored.get(metric.label, "")) for metric in metrics]
        if policy is None:
            return metrics, None
        # An earlier revision of a policy's metric may have chosen to compare with nothing.
        earlier = ["" if is_outdated(text) else text for text in policy_signatures(stored.get(ACCEPTED, ""))]
        judges = [
            settled_for_logs(metric, baseline, rows, signature, in_policy=True)
            for metric, signature in zip(policy.every_metric, chain(earlier, repeat("")), strict=False)
        ]
        return metrics, replace(policy, metrics=tuple(judges[: len(policy.metrics)]), llm=policy.llm and judges[-1])

    def _is_read_differently(self) -> bool:
        """Whether other texts were scored when the store began: a model's reasoning, or other columns of a file."""
        then, baseline = self._store.manifest, self._baseline
        if "keep_reasoning" in then or then["baseline"]["rows"] != baseline.size:
            return False
        if then["baseline"]["fingerprint"] != baseline.fingerprint:
            return baseline.path.is_file() and then["baseline"]["name"] == str(baseline.path)
        return any(row.original for row in baseline)

    def _require_same_settings(self, read_differently: bool) -> None:
        settings, then = self._settings, self._store.manifest
        kept_reasoning = then.get("keep_reasoning", settings.keep_reasoning)
        if then["baseline"]["fingerprint"] != self._baseline.fingerprint and not read_differently:
            began = f"the baseline {then['baseline']['name']} as it was then"
        elif kept_reasoning != settings.keep_reasoning:
            began = option("keep_reasoning", True) if kept_reasoning else f"no {option('keep_reasoning')}"
        elif settings.window and str(settings.window) != then["window"]:
            began = option("window", then["window"])
        elif settings.by and set(settings.by) != set(then["by"]):
            began = " ".join(option("by", column) for column in then["by"]) or f"no {option('by')}"
        else:
            return
        raise SettingsError(
            f"The store {settings.store} began with {began}. Keep to that, or start a new {option('store')}."
        )


def default_drop(ruler: Bins) -> float:
    """How much a score may worsen with no alert, given its spread in the baseline."""
    return _DEFAULT_DROP_IN_DEVIATIONS * ruler.spread
