"""`tg.monitor`: score what is new in production logs, and alert when it is worse than a baseline."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Unpack

from textgauge.analysis.monitoring import MonitorResult, WindowSize
from textgauge.analysis.policy import as_policy
from textgauge.core.errors import SettingsError
from textgauge.core.files import user_path
from textgauge.core.spelling import option
from textgauge.jobs.monitor.baseline import Baseline
from textgauge.jobs.monitor.ingestion import require_line_encoding
from textgauge.jobs.monitor.passes import Monitor, MonitorSettings
from textgauge.jobs.monitor.webhook import Webhook
from textgauge.jobs.options import AnyPath, Options, cache_of, listed, reading_of, runtime_of, takes_options
from textgauge.metrics.registry import MetricLike, as_metrics
from textgauge.render.progress import ProgressDisplay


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
    require_line_encoding(reading["encoding"])
    time_column = reading["columns"].pop("timestamp", None)
    given = metrics if isinstance(metrics, list | tuple) else [] if metrics is None else [metrics]
    settings = MonitorSettings(
        logs=[user_path(log) for log in ([logs] if isinstance(logs, str | os.PathLike) else logs)],
        store=user_path(store),
        # A name may be one of the baseline's own, so it is not yet read as a spec.
        metrics=[item if isinstance(item, str) else as_metrics(item)[0] for item in given],
        policy=None if policy is None else as_policy(policy),
        window=None if window is None else WindowSize.of(str(window)),
        by=listed(by),
        max_drop=max_drop or {},
        default_max_drop=default_max_drop or {},
        fields=reading["columns"],
        time_column=time_column,
        encoding=reading["encoding"],
        keep_reasoning=reading["keep_reasoning"],
        webhook=Webhook(webhook) if webhook else None,
        keep_days=keep,
        cache=cache_of(options),
    )
    good_rows = Baseline(user_path(baseline), **reading)
    options["precision"] = options.get("precision") or good_rows.precision
    runtime = runtime_of(options)
    with ExitStack() as stack:
        job = Monitor(settings, good_rows, runtime, stack, ProgressDisplay() if options.get("progress") else None)
        for result in job.passes(follow):
            if on_result:
                on_result(result)
    return result
