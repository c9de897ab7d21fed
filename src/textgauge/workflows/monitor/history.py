"""What a store holds: the news of one pass, and all of it for a report or an export."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from textgauge.core.errors import StorageError
from textgauge.core.metric import Metric
from textgauge.core.scored import Scored
from textgauge.core.spec import parse_spec
from textgauge.core.version import __version__
from textgauge.metrics.column import Column
from textgauge.metrics.registry import parse_metric
from textgauge.store.monitor import CommittedRows, MonitorStore, open_store
from textgauge.workflows.monitor.alerts import alerts_where
from textgauge.workflows.monitor.drift import Drift
from textgauge.workflows.monitor.scoring import ACCEPTED, FAULTS
from textgauge.workflows.monitor.times import Window
from textgauge.workflows.monitor.windows import OF_SERIES, WHOLE, Series, baseline_of, read_sample
from textgauge.workflows.tally import Tally

COUNTS = ("rows", "looks", "unreadable", "unscored", "late", "untimed")
_TROUBLES = {
    "unreadable": "could not be read",
    "unscored": "could not be scored",
    "late": "came after their window had closed, and are counted in the next",
    "untimed": "had no usable time, and are counted with the row before. To name the key, add --column timestamp=NAME",
}


class Point(NamedTuple):
    """A series in one window."""

    key: int
    rows: int
    value: float
    margin: float
    """Half the width of a 95% interval, or NaN for one row."""


@dataclass(frozen=True, kw_only=True)
class History:
    rows: Scored
    manifest: Mapping[str, Any]
    window: Window
    closed: int
    """The key of the last window that is complete."""
    times: Mapping[int, tuple[float | None, float | None]]
    """For each window, of its earliest and latest row."""
    points: Mapping[Series, Sequence[Point]]
    baselines: Mapping[Series, float]
    limits: Mapping[str, float]
    alerts: Sequence[Mapping[str, Any]]
    """Each also has the `key` of its window, and that in which it `ended`, if it has."""


def summarise(store: MonitorStore, before: Mapping[str, int], looked: bool) -> dict[str, Any]:
    """What has happened since the counts were as `before`."""
    counts = {key: store.get(key, 0) - before[key] for key in COUNTS}
    new, standing = alerts_where(store, "unshown"), alerts_where(store, "ended IS NULL AND NOT unshown")
    scores = {}
    for score in store.manifest.get("scores", ()):
        series = Series(score, *WHOLE)
        query = f"SELECT key, sample FROM samples WHERE {OF_SERIES} ORDER BY key DESC LIMIT 1"
        key, text = store.sql(query, series).fetchone() or (0, None)
        scores[score] = {
            "baseline": baseline_of(store, series).mean,
            "window": text and Window.of(store.manifest["window"]).name(key),
            "value": text and read_sample(text).mean,
            "rows": read_sample(text).rows if text else 0,
            "max_drop": store.get("max_drop")[score],
        }
    return {
        "alerting": bool(new or (standing and looked)),
        "rows": counts["rows"],
        "total_rows": store.get("rows", 0),
        "windows": counts["looks"],
        **{key: counts[key] for key in _TROUBLES},
        "scores": scores,
        "alerts": new,
        "open_alerts": standing,
        "warnings": list(_troubles(store, counts)),
        "version": __version__,
    }


def load_history(path: Path) -> History:
    """As of one moment, even while a monitor writes."""
    # The transaction is over before the rows are read, so as not to hold that monitor up.
    with open_store(path) as store, store.transaction():
        counts = {key: store.get(key, 0) for key in COUNTS}
        if not counts["rows"]:
            raise StorageError(f"The store {path} has no rows yet. Run `textgauge monitor` on logs that have some.")
        points: dict[Series, list[Point]] = {}
        for *series, key, text in store.sql("SELECT score, sliced_by, slice, key, sample FROM samples ORDER BY key"):
            rows, mean, variance, _ = json.loads(text)
            margin = 1.96 * math.sqrt(variance / (rows - 1)) if rows > 1 else math.nan
            points.setdefault(Series(*series), []).append(Point(key, rows, mean, margin))
        alerts = store.sql("SELECT alert, key, ended FROM alerts ORDER BY id")
        found: dict[str, Any] = {
            "closed": store.get("closed", -1),
            "times": {key: ends for key, *ends in store.sql("SELECT key, first, last FROM windows ORDER BY key")},
            "baselines": {series: baseline_of(store, series).mean for series in points},
            "limits": store.get("max_drop"),
            "alerts": [json.loads(text) | {"key": key, "ended": ended} for text, key, ended in alerts],
        }
        manifest, warnings = store.manifest, list(_troubles(store, counts))
        as_run = {"input": {"name": path.name, "rows": counts["rows"], "systems": []}, "finished": store.get("updated")}
    rows = CommittedRows(path, manifest | as_run | {"tags": {}, "summary": {}})
    signatures = {
        _metric(label, about["signature"]): about["signature"] for label, about in manifest["metrics"].items()
    }
    tally = Tally(signatures, counts["rows"], ())
    for numbers in rows.numbers({metric.label: metric.width for metric in signatures}):
        tally.add_numbers(numbers)
    window = Window.of(manifest["window"])
    return History(rows=tally.result(rows, warnings), manifest=manifest, window=window, points=points, **found)


def _metric(label: str, signature: str) -> Metric:
    kind = parse_spec(signature)[0]
    if kind in (ACCEPTED, *FAULTS):
        return Column(name=label, lower_is_better=kind in FAULTS)
    return Drift() if kind == Drift.kind else replace(parse_metric(signature), name=label)


def _troubles(store: MonitorStore, counts: Mapping[str, int]) -> Iterator[str]:
    for key, trouble in _TROUBLES.items():
        if counts[key]:
            cause = store.get(f"{key}_cause")
            yield f"{counts[key]:,} of {counts['rows']:,} rows {trouble}.{f' The last: {cause}' if cause else ''}"
