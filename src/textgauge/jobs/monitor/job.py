"""`tg.monitor`: score what is new in production logs, and alert when it is worse than a baseline."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Unpack

from textgauge.analysis.monitoring import MonitorResult, WindowSize
from textgauge.analysis.policy import as_policy
from textgauge.core.errors import InputError, SettingsError
from textgauge.core.files import user_path
from textgauge.core.spelling import option
from textgauge.jobs.monitor.alerts import AlertChecker
from textgauge.jobs.monitor.baseline import Baseline
from textgauge.jobs.monitor.history import counts_so_far, summarise
from textgauge.jobs.monitor.ingestion import LogParser, first_rows, store_batch
from textgauge.jobs.monitor.log_reader import LogFile, find_logs, new_lines
from textgauge.jobs.monitor.retention import remove_old_texts
from textgauge.jobs.monitor.scoring import WatchedMetrics
from textgauge.jobs.monitor.store_setup import WatchSettings, begin, resume
from textgauge.jobs.monitor.webhook import Webhook
from textgauge.jobs.options import AnyPath, Options, cache_of, listed, reading_of, runtime_of, takes_options, warn
from textgauge.metrics.registry import MetricLike, as_metrics, listed_metrics
from textgauge.render.progress import ProgressDisplay
from textgauge.storage.monitor import MonitorStore, open_store

_POLL_SECONDS, _SECONDS_BETWEEN_EARLY_LOOKS = 1, 60
_MOST_WARNINGS_REMEMBERED = 1000


@takes_options
def monitor(
    logs: AnyPath | Sequence[AnyPath],
    *,
    baseline: AnyPath,
    store: AnyPath,
    metrics: MetricLike | Sequence[MetricLike] | None = None,
    policy: AnyPath | Mapping[str, Any] | None = None,
    window: int | str | None = None,
    by: str | Sequence[str] = (),
    max_drop: Mapping[str, float | str] | None = None,
    default_max_drop: Mapping[str, float | str] | None = None,
    webhook: str | None = None,
    keep: float | None = None,
    follow: bool = False,
    on_result: Callable[[MonitorResult], object] | None = None,
    **options: Unpack[Options],
) -> MonitorResult:
    """Score the lines of the logs that no earlier call has, and alert where they are worse than the baseline.

    Unless `precision` is given, it is the baseline's. `fields` may also name the `timestamp`.

    Args:
        logs: JSON Lines files, folders or patterns, gzipped or not.
        baseline: A run of rows that were good, or a data file of them.
        store: The folder that keeps rows, scores and alerts from call to call.
        metrics: Names of the baseline's metrics, specs, metric objects, or `"drift"`. By default, the baseline's.
        policy: The path of a policy file, or a dict of the same keys. The share of rows that it accepts is watched.
        window: The number of rows in a window, or a time such as `"15m"`, `"1h"` or `"1d"`. By default, 200 rows.
        by: Columns, each of whose values is watched too.
        max_drop: How much a score may worsen with no alert. By default, a tenth of its standard deviation.
        default_max_drop: The same, for limits such as a team's, which may name scores that are not watched.
        webhook: A URL to post alerts to, as JSON.
        keep: Remove stored texts after so many days. Scores stay.
        follow: Keep reading as the logs grow, until interrupted. It needs `on_result` or `webhook`.
        on_result: Called with each pass that has news. If it raises an error, the next call gives those alerts again.

    Raises:
        TextgaugeError: With the cause and its remedy. Warnings are issued as `TextgaugeWarning` when they are known.
    """
    if keep is not None and not keep >= 0:
        raise SettingsError(f"{option('keep')} is {keep:g}. Give a number of days, or 0 to keep no texts.")
    if follow and not (on_result or webhook):
        raise SettingsError("With follow, the call never returns its alerts. Give on_result or webhook.")
    reading = reading_of(options)
    time_column = reading["columns"].pop("timestamp", None)
    parser = LogParser(reading["columns"], time_column, reading["encoding"], reading["keep_reasoning"])
    paths = [user_path(log) for log in ([logs] if isinstance(logs, str | os.PathLike) else logs)]
    hook = Webhook(webhook) if webhook else None
    good_rows = Baseline(user_path(baseline), **reading)
    options["precision"] = options.get("precision") or good_rows.precision
    settings = WatchSettings(
        baseline=good_rows,
        # A name may be one of the baseline's own, so it is not yet read as a spec.
        metrics=[item if isinstance(item, str) else as_metrics(item)[0] for item in listed_metrics(metrics or ())],
        policy=None if policy is None else as_policy(policy),
        window=None if window is None else WindowSize.of(str(window)),
        by=listed(by),
        max_drop=max_drop or {},
        default_max_drop=default_max_drop or {},
        runtime=runtime_of(options),
        cache=cache_of(options),
    )
    display = ProgressDisplay() if options.get("progress") else None
    with open_store(user_path(store), to_write=True) as opened, ExitStack() as stack:
        for result in _Monitor(paths, parser, opened, settings, hook, keep, follow, display).passes(stack):
            if on_result:
                on_result(result)
    return result


@dataclass
class _Monitor:
    """Passes over the logs. Each reads what is new, scores and stores it, and tests the windows that it completes."""

    logs: Sequence[Path]
    parser: LogParser
    store: MonitorStore
    settings: WatchSettings
    webhook: Webhook | None
    keep_days: float | None
    follow: bool
    display: ProgressDisplay | None
    _causes_told: list[str] = field(default_factory=list)
    _new_warnings: list[str] = field(default_factory=list)
    _early_look_due: float = 0.0

    def passes(self, stack: ExitStack) -> Iterator[MonitorResult]:
        """Give the result of one pass, or with `follow` of each that has news. The metrics close with `stack`.

        A result's alerts are marked as shown only when the next result is asked for.
        """
        store, scoring, before = self.store, None, counts_so_far(self.store)
        while True:
            files = self._find_logs()
            self._remove_old_texts()
            scoring = scoring or self._prepare(files, stack)
            looked = scoring is not None and self._watch(files, scoring, before["rows"])
            if looked or not self.follow or store.sql("SELECT 1 FROM alerts WHERE unshown").fetchone():
                summary = summarise(store, before, looked)
                warn(summary["warnings"])
                summary["warnings"][:0] = self._new_warnings
                yield MonitorResult(summary)
                store.sql("UPDATE alerts SET unshown = 0 WHERE unshown")
                before, self._new_warnings = counts_so_far(store), []
            if not self.follow:
                return
            time.sleep(_POLL_SECONDS)

    def _find_logs(self) -> list[LogFile]:
        files, absent = find_logs(self.logs, [self.store.path, self.settings.baseline.path])
        for path in absent:
            if not self.follow and not path.is_dir() and (not self.store.manifest or path.exists()):
                raise InputError(f"There is no log file at {path}. Give a file, a folder or a pattern in quotes.")
            self._warn(f"There is no log file at {path} just now.")
        return files

    def _prepare(self, files: Sequence[LogFile], stack: ExitStack) -> WatchedMetrics | None:
        """Load the metrics, and begin the store if it is new. That waits until the logs have a row."""
        if self.store.manifest:
            return resume(self.store, self.settings, stack, self._warn)
        rows = first_rows(self.store, files, self.parser, self._warn, may_wait=self.follow)
        return begin(self.store, self.settings, rows, stack, self._warn) if rows else None

    def _watch(self, files: Sequence[LogFile], scoring: WatchedMetrics, rows_before: int) -> bool:
        """Store the new lines and test their windows. Return whether any window was tested."""
        store, cache = self.store, self.settings.cache
        checker, looked = AlertChecker(store, to_send=bool(self.webhook)), False
        for batch in new_lines(store, files, scoring.chunk_characters, self._warn):
            store_batch(store, batch, self.parser, scoring, self._warn)
            for message in cache.warnings if cache else ():
                self._warn(message)
            if self.display:
                self.display.status(f"New rows so far: {store.get('rows', 0) - rows_before:,}.")
            looked |= checker.close_windows(caught_up=False)
            self._send_alerts()
        looked |= checker.close_windows(caught_up=True)
        if time.monotonic() >= self._early_look_due and checker.look_early():
            looked, self._early_look_due = True, time.monotonic() + _SECONDS_BETWEEN_EARLY_LOOKS
        self._send_alerts()
        self._remove_old_texts()
        return looked

    def _remove_old_texts(self) -> None:
        if self.keep_days is not None:
            remove_old_texts(self.store, self.keep_days)

    def _send_alerts(self) -> None:
        if self.webhook:
            self.webhook.send(self.store, self._warn)

    def _warn(self, message: str, cause: str = "") -> None:
        """Warn once for each cause, which by default is the message itself."""
        cause = cause or message
        if cause not in self._causes_told:
            self._causes_told = [*self._causes_told, cause][-_MOST_WARNINGS_REMEMBERED:]
            self._new_warnings = [*self._new_warnings, message][-_MOST_WARNINGS_REMEMBERED:]
            warn([message])
