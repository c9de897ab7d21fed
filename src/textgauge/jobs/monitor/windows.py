"""Put each row in a window and its slices, and keep a small sample of each score there."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from textgauge.analysis.clusters import item_clusters, merged, row_keys
from textgauge.analysis.monitoring import UNREADABLE, WHOLE, AlertRow, Series, WindowSize, slice_of
from textgauge.core.metric import Floats
from textgauge.core.rows import Row
from textgauge.rows.stream_records import Entry
from textgauge.stats.interval import Integers
from textgauge.stats.sequential import Bins, Sample, joined
from textgauge.storage.monitor import MonitorStore

OF_SERIES = "score = ? AND sliced_by = ? AND slice = ?"
LONGEST_QUOTE = 500
_WORST_ROWS = 5
_MOST_SLICES, _OTHER_SLICES = 100, "(other)"
_CLOCK_SLACK_SECONDS = 300

Members = Mapping[tuple[str, str], Sequence[int]]
"""The places of the rows in each slice, by the slice's column and label."""


@dataclass(slots=True)
class LoggedRow:
    """A record of the logs, numbered as in the store. `add_rows` gives it the key of its window, and its slices."""

    entry: Entry
    log: str
    """Where it was logged, as FILE:LINE."""
    time: float | None
    key: int = 0
    slices: Sequence[tuple[str, str]] = ()

    @property
    def row(self) -> Row:
        """The row to store. A record that cannot be read has an empty one, with the record as its columns."""
        return self.entry.row or Row(id=str(self.entry.number), candidate="", columns=self.entry.record)

    def in_alert(self, value: float) -> AlertRow:
        return {"id": self.row.id[:LONGEST_QUOTE], "log": self.log, "row": self.entry.number, "value": value}


class WindowSample(NamedTuple):
    """The rows of one series in one window."""

    key: int
    sample: Sample
    worst: str
    """What an alert would say of its worst rows, as JSON."""


def size_of(store: MonitorStore) -> WindowSize:
    return WindowSize.of(store.manifest["window"])


def newest_key(store: MonitorStore) -> int | None:
    key: int | None = store.sql("SELECT max(key) FROM windows").fetchone()[0]
    return key


def newest_samples(store: MonitorStore, series: Series, first: int, last: int, most: int) -> list[WindowSample]:
    """Read the windows between two keys, newest first, except those that an earlier revision of the metric scored."""
    first = max(first, store.manifest["scores"][series.score].get("first_key", 0))
    query = f"SELECT key, sample, worst FROM samples WHERE {OF_SERIES} AND key BETWEEN ? AND ? ORDER BY key DESC"
    found = store.sql(f"{query} LIMIT ?", [*series, first, last, most])
    return [WindowSample(key, read_sample(text), worst) for key, text, worst in found]


def sample_in(store: MonitorStore, series: Series, key: int | None) -> WindowSample | None:
    """Read one window, if it has a scored row of the series."""
    query = f"SELECT key, sample, worst FROM samples WHERE {OF_SERIES} AND key = ?"
    found = store.sql(query, [*series, key])
    return next((WindowSample(key, read_sample(text), worst) for key, text, worst in found.fetchall()), None)


def baseline_of(store: MonitorStore, series: Series) -> Sample:
    """Read the baseline's rows of that slice, or all of them if it has none."""
    query = f"SELECT sample FROM baseline WHERE {OF_SERIES}"
    (text,) = store.sql(query, series).fetchone() or store.sql(query, Series(series.score)).fetchone()
    return read_sample(text)


def read_sample(text: str) -> Sample:
    rows, mean, variance, cells = json.loads(text)
    return Sample(rows, mean, variance, {int(cell): count for cell, count in cells.items()})


def known_slices(store: MonitorStore) -> dict[str, set[str]]:
    """Read the labels that each column to slice by has had so far."""
    return {column: set(store.get("slices", {}).get(column, ())) for column in store.manifest["by"]}


def slices_of(row: Row, known: Mapping[str, set[str]]) -> list[tuple[str, str]]:
    """Return the row's slice by each column. Its labels are added to those `known`, while there is room."""
    found = []
    for column, names in known.items():
        name = slice_of(row, column)
        if len(names) < _MOST_SLICES:
            names.add(name)
        found.append((column, name if name in names else _OTHER_SLICES))
    return found


def request_clusters(rows: Iterable[Row]) -> Integers:
    """Several samples of one request are a cluster: rows with one id, and rows of one item that follow each other.

    An item that comes up again later is another draw from the traffic, and so is independent.
    """
    keys = row_keys(rows)
    return merged(keys[:, 0], np.cumsum(np.diff(item_clusters(keys), prepend=-1) != 0))


def add_rows(store: MonitorStore, rows: Sequence[LoggedRow], values: Mapping[str, Floats]) -> None:
    """Place the store's next rows in their windows and slices, and count them there. Call it in a transaction."""
    window, known, now = size_of(store), known_slices(store), time.time()
    for logged in rows:
        if logged.time is not None and logged.time > now + _CLOCK_SLACK_SECONDS:
            logged.time = None
        if not window.timed:
            logged.key = (logged.entry.number - 1) // window.size
        if logged.entry.row:
            logged.slices = slices_of(logged.entry.row, known)
    if window.timed:
        _place_by_time(store, rows, window.size, now)
    store.put("slices", {column: sorted(names) for column, names in known.items()})
    for key, members in _members_by_window(rows).items():
        count, *ends = store.sql("SELECT rows, first, last FROM windows WHERE key = ?", [key]).fetchone() or [0]
        times = [at for at in (*ends, *(rows[place].time for place in members[WHOLE])) if at is not None]
        first, last = min(times, default=None), max(times, default=None)
        store.sql("REPLACE INTO windows VALUES (?, ?, ?, ?, 0)", [key, count + len(members[WHOLE]), first, last])
    add_samples(store, store.manifest["scores"], rows, values)


def add_samples(
    store: MonitorStore, scores: Mapping[str, Any], rows: Sequence[LoggedRow], values: Mapping[str, Floats]
) -> None:
    """Add the rows' values to their windows' samples. `scores` has the manifest's entry for each score to add."""
    clusters = request_clusters([logged.row for logged in rows]) if store.get("clustered") else None
    watched = {name: column for name, column in values.items() if name in scores}
    for key, members in _members_by_window(rows).items():
        for series, places in scored_series(watched, members):
            about, found = scores[series.score], values[series.score][places]
            sample = Bins(*about["ruler"]).sample(found, None if clusters is None else clusters[places])
            order = np.argsort(found if about["higher_is_better"] else -found, kind="stable")
            worst = [rows[places[i]].in_alert(float(found[i])) for i in order[:_WORST_ROWS]]
            if earlier := sample_in(store, series, key):
                sample = joined([earlier.sample, sample])
                worst = worst_of([*json.loads(earlier.worst), *worst], about["higher_is_better"])
            texts = json.dumps(sample), json.dumps(worst)
            store.sql("REPLACE INTO samples VALUES (?, ?, ?, ?, ?, ?)", [*series, key, *texts])


def worst_of(rows: Iterable[AlertRow], higher_is_better: bool) -> list[AlertRow]:
    sign = 1 if higher_is_better else -1
    return sorted(rows, key=lambda row: (sign * row["value"], row["row"]))[:_WORST_ROWS]


def scored_series(values: Mapping[str, Floats], members: Members) -> Iterator[tuple[Series, Integers]]:
    """Give each series that has a value in these slices, with the places of its values."""
    for score, column in values.items():
        for part, places in members.items():
            scored = np.asarray(places)[~np.isnan(column[places])]
            # A line that cannot be read belongs to no slice.
            if len(scored) and (part == WHOLE or score != UNREADABLE):
                yield Series(score, *part), scored


def _members_by_window(rows: Sequence[LoggedRow]) -> Mapping[int, Members]:
    groups: dict[int, dict[tuple[str, str], list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, logged in enumerate(rows):
        for part in (WHOLE, *logged.slices):
            groups[logged.key][part].append(place)
    return groups


def _place_by_time(store: MonitorStore, rows: Sequence[LoggedRow], seconds: int, now: float) -> None:
    # A row without a time follows the one before it. The clock runs on, or such rows would never end their window.
    lag = store.get("lag", now - next((logged.time for logged in rows if logged.time is not None), now))
    first_open, late = store.get("closed", -1) + 1, 0
    for logged in rows:
        if logged.time is None:
            key = int(round(now - lag, 3) // seconds)
        else:
            key, lag = int(logged.time // seconds), now - logged.time
        late += key < first_open
        logged.key = max(key, first_open)
    store.put("lag", lag)
    store.add("late", late)
    store.add("untimed", sum(logged.time is None and logged.entry.row is not None for logged in rows))
