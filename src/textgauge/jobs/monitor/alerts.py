"""Look at windows, raise an alert when a score gets worse, and end it when the score recovers."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from textgauge.analysis.monitoring import FAULTS, Alert, Series, iso_time
from textgauge.jobs.monitor import windows
from textgauge.jobs.monitor.windows import OF_SERIES, WindowSample, baseline_of, newest_samples
from textgauge.stats.interval import ALPHA
from textgauge.stats.sequential import SPANS, Change, Sample, find_change, joined, share_of_look
from textgauge.storage.monitor import MonitorStore

_EARLY_SHARE = _FAULTS_SHARE = 0.1
_ROWS_TO_RECOVER = 200
_ALERTS_SAMPLES = "SELECT 1 FROM samples WHERE " + " AND ".join(f"{name} = alerts.{name}" for name in Series._fields)


def false_alarm_levels(every: Sequence[Series], look: int, early: bool = False) -> dict[Series, float]:
    """Share out one look's chance of a false alarm, so that many slices do not blunt the test of all rows."""
    level = ALPHA * share_of_look(look) * (_EARLY_SHARE if early else 1 - _EARLY_SHARE)
    if any(series.sliced_by for series in every):
        level /= 2
    groups = {series: (series.score in FAULTS, bool(series.sliced_by)) for series in every}
    sizes = Counter(groups.values())
    return {s: level * (_FAULTS_SHARE if s.score in FAULTS else 1 - _FAULTS_SHARE) / sizes[groups[s]] for s in every}


class AlertChecker:
    """Tests windows against the baseline. A look is one test of every series, in a transaction of its own."""

    def __init__(self, store: MonitorStore, to_send: bool) -> None:
        self._store, self._to_send = store, to_send
        self._window, self._limits = windows.size_of(store), store.get("max_drop")

    def close_windows(self, caught_up: bool) -> bool:
        """Look at the complete windows, and return whether there was one.

        A window of time is complete once a later one has a row, but only when every log has been read: `caught_up`.
        """
        store, window = self._store, self._window
        if window.timed and not caught_up:
            return False
        complete = "key < (SELECT max(key) FROM windows)" if window.timed else f"rows >= {window.size}"
        query = f"SELECT key FROM windows WHERE key > ? AND {complete} ORDER BY key"
        keys = store.sql(query, [store.get("closed", -1)]).fetchall()
        for (key,) in keys:
            with store.transaction():
                self._look(key, early=False)
                self._end_alerts_of_absent_series(key)
                store.put("closed", key)
        return bool(keys)

    def look_early(self) -> bool:
        """Look at the open window, if it has new rows, so that a grave fault need not wait for its end."""
        query = "SELECT key FROM windows WHERE key > ? AND looked_at < rows"
        found = self._store.sql(query, [self._store.get("closed", -1)]).fetchone()
        if found:
            with self._store.transaction():
                self._look(found[0], early=True)
        return bool(found)

    def _look(self, key: int, early: bool) -> None:
        store = self._store
        query = "SELECT score, sliced_by, slice FROM samples WHERE key = ? ORDER BY sliced_by, slice, score"
        every = [Series(*found) for found in store.sql(query, [key])]
        look = store.add("early_looks" if early else "looks", 1)
        for series, level in false_alarm_levels(every, look, early).items():
            self._test(series, key, level, early)
        store.sql("UPDATE windows SET looked_at = rows WHERE key = ?", [key])

    def _end_alerts_of_absent_series(self, key: int) -> None:
        """End the alert of a slice that has gone, such as a model that was rolled back, or it would last for ever."""
        query = f"SELECT min(key) FROM (SELECT key FROM windows WHERE key <= ? ORDER BY key DESC LIMIT {max(SPANS)})"
        (oldest,) = self._store.sql(query, [key]).fetchone()
        seen = f"{_ALERTS_SAMPLES} AND key >= ?"
        self._store.sql(f"UPDATE alerts SET ended = ? WHERE ended IS NULL AND NOT EXISTS ({seen})", [key, oldest])

    def _test(self, series: Series, key: int, level: float, early: bool) -> None:
        """Raise an alert on the series if it has changed for the worse, or end its open one if it has recovered."""
        store, limit = self._store, self._limits[series.score]
        query = f"SELECT key, alert, ended FROM alerts WHERE {OF_SERIES} ORDER BY id DESC LIMIT 1"
        raised, text, ended = store.sql(query, series).fetchone() or (-1, "", -1)
        # What was seen before an alert ended must not raise it again.
        seen = newest_samples(store, series, 0 if ended is None else ended + 1, key, max(SPANS))
        baseline, about = baseline_of(store, series), store.manifest["scores"][series.score]
        signs = _worse_signs(about)
        if ended is None:
            if not early and _recovered(baseline, [s.sample for s in seen if s.key > raised], signs, limit):
                store.sql(f"UPDATE alerts SET ended = ? WHERE ended IS NULL AND {OF_SERIES}", [key, *series])
                return
            # A fault that lasts is told once more only when it has doubled.
            limit = max(limit, 2 * abs(json.loads(text)["delta"]))
        for sign in signs:
            if change := find_change(baseline, [one.sample for one in seen], sign, limit, level / len(signs)):
                self._raise(series, baseline, change, seen[: change.windows])
                return

    def _raise(self, series: Series, baseline: Sample, change: Change, seen: Sequence[WindowSample]) -> None:
        store, first, last = self._store, seen[-1].key, seen[0].key
        query = "SELECT min(first), max(last) FROM windows WHERE key BETWEEN ? AND ?"
        start, end = store.sql(query, [first, last]).fetchone()
        (number,) = store.sql("SELECT coalesce(max(id), 0) + 1 FROM alerts").fetchone()
        named = (row for one in seen for row in json.loads(one.worst))
        worst = windows.worst_of(named, store.manifest["scores"][series.score]["higher_is_better"])
        alert = {
            "id": number,
            "score": series.score,
            "sliced_by": series.sliced_by or None,
            "slice": series.slice if series.sliced_by else None,
            "first_window": self._window.name(first),
            "window": self._window.name(last),
            "start": iso_time(start) if start else None,
            "end": iso_time(end) if end else None,
            "rows": change.rows,
            "baseline": baseline.mean,
            "value": baseline.mean + change.delta,
            "delta": change.delta,
            "low": change.delta - change.margin,
            "high": change.delta + change.margin,
            "p": change.p,
            "max_drop": self._limits[series.score],
            "worst": [row for row in worst if row["value"] or series.score not in FAULTS],
        }
        text = json.dumps({"message": _message(alert)} | alert)
        query = "INSERT INTO alerts VALUES (?, ?, ?, ?, ?, ?, NULL, 1, ?)"
        store.sql(query, [number, *series, last, text, self._to_send])


def alerts_where(store: MonitorStore, condition: str, most: int = -1) -> list[Alert]:
    """Read the alerts that meet a condition in SQL, oldest first."""
    query = f"SELECT alert FROM alerts WHERE {condition} ORDER BY id LIMIT ?"
    return [json.loads(text) for (text,) in store.sql(query, [most])]


def lapsed_alerts(store: MonitorStore) -> list[Alert]:
    """Find the alerts that ended for lack of scored rows, unless their series has come back and recovered since."""
    seen = f"{_ALERTS_SAMPLES} AND key = alerts.ended"
    query = f"SELECT alert, ended, score, sliced_by, slice FROM alerts WHERE ended IS NOT NULL AND NOT EXISTS ({seen})"
    lapsed = []
    for text, ended, *names in store.sql(f"{query} ORDER BY id").fetchall():
        series = Series(*names)
        since = [one.sample for one in newest_samples(store, series, ended, windows.newest_key(store) or 0, max(SPANS))]
        signs, limit = _worse_signs(store.manifest["scores"][series.score]), store.get("max_drop")[series.score]
        if not _recovered(baseline_of(store, series), since, signs, limit):
            lapsed.append(json.loads(text))
    return lapsed


def _worse_signs(about: Mapping[str, Any]) -> tuple[int, ...]:
    """Return the directions in which a score's change is for the worse, from its entry in the manifest."""
    if about["either_way"]:
        return 1, -1
    return (-1,) if about["higher_is_better"] else (1,)


def _recovered(baseline: Sample, since: Sequence[Sample], signs: Sequence[int], limit: float) -> bool:
    """Whether the newest windows since the alert, two at least, are back within the limit."""
    for count in range(2, len(since) + 1):
        if (newest := joined(since[:count])).rows >= _ROWS_TO_RECOVER or count == max(SPANS):
            return all(sign * (newest.mean - baseline.mean) <= limit for sign in signs)
    return False


def _message(alert: Mapping[str, Any]) -> str:
    first, last = alert["first_window"], alert["window"]
    where = f"window {last}" if first == last else f"windows {first} to {last}"
    value = round(alert["value"], 12)
    when = f" from {alert['start']} to {alert['end']}" if alert["start"] and last.isdigit() else ""
    return (
        f"{Series.of_alert(alert)} {'rose' if alert['delta'] > 0 else 'fell'} by {abs(alert['delta']):.4g} in {where} "
        f"({alert['rows']:,} rows{when}): {value:.4g}, against {alert['baseline']:.4g} in the baseline."
    )
