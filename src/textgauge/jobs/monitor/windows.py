"""Put each row in a window and its slices, and keep a small sample of each score there."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from textgauge.analysis.clusters import item_clusters, merged, row_keys
from textgauge.analysis.monitoring import UNREADABLE, WHOLE, Series, WindowSize, slice_of
from textgauge.core.metric import Floats
from textgauge.core.rows import Row
from textgauge.stats.interval import Integers
from textgauge.stats.sequential import Bins, Sample, joined
from textgauge.storage.monitor import MonitorStore

WORST_ROWS = 5
OF_SERIES = "score = ? AND sliced_by = ? AND slice = ?"
_MOST_SLICES, _OTHER_SLICES = 100, "(other)"
_CLOCK_SLACK_SECONDS = 300


class Placement(NamedTuple):
    """The window and the slices that a row counts in."""

    key: int
    """Of its window."""
    time: float | None
    slices: Sequence[tuple[str, str]]


class WindowSample(NamedTuple):
    """A series in one window."""

    key: int
    sample: Sample
    worst: str
    """What an alert would say of its worst rows, as JSON."""


def newest_key(store: MonitorStore) -> int | None:
    key: int | None = store.sql("SELECT max(key) FROM windows").fetchone()[0]
    return key


def newest_samples(store: MonitorStore, series: Series, first: int, last: int, most: int) -> list[WindowSample]:
    """Between two keys, the newest first. Windows that an earlier revision of the metric scored are left out."""
    first = max(first, store.manifest["scores"][series.score].get("first_key", 0))
    query = (
        f"SELECT key, sample, worst FROM samples WHERE {OF_SERIES} AND key BETWEEN ? AND ? ORDER BY key DESC LIMIT ?"
    )
    return [
        WindowSample(key, read_sample(text), worst)
        for key, text, worst in store.sql(query, [*series, first, last, most])
    ]


def read_sample(text: str) -> Sample:
    rows, mean, variance, cells = json.loads(text)
    return Sample(rows, mean, variance, {int(cell): count for cell, count in cells.items()})


def slices_of(row: Row, known: Mapping[str, set[str]]) -> list[tuple[str, str]]:
    """`known` has each column's labels so far, and takes the row's while it has room."""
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


def store_baseline(
    store: MonitorStore,
    values: Mapping[str, Floats],
    clusters: Integers | None,
    rulers: Mapping[str, Bins],
    slices: Mapping[tuple[str, str], Sequence[int]],
) -> None:
    """`slices` has the places of the rows in each slice. What the store had for these scores is replaced."""
    for score in values:
        store.sql("DELETE FROM baseline WHERE score = ?", [score])
    for series, places in _series(values, slices):
        sample = rulers[series.score].sample(
            values[series.score][places], None if clusters is None else clusters[places]
        )
        store.sql("INSERT INTO baseline VALUES (?, ?, ?, ?)", [*series, json.dumps(sample)])


def baseline_of(store: MonitorStore, series: Series) -> Sample:
    """The baseline's rows of that slice, or all of them if it has none."""
    query = f"SELECT sample FROM baseline WHERE {OF_SERIES}"
    (text,) = store.sql(query, series).fetchone() or store.sql(query, [series.score, *WHOLE]).fetchone()
    return read_sample(text)


def place(store: MonitorStore, rows: Sequence[Row | None], times: Sequence[float | None]) -> list[Placement]:
    """Where the next rows belong. Call it within a transaction. None stands for a row that cannot be read."""
    window, now = WindowSize.of(store.manifest["window"]), time.time()
    times = [at if at is not None and at <= now + _CLOCK_SLACK_SECONDS else None for at in times]
    if window.timed:
        keys = _keys_by_time(store, window.size, times, now)
        store.add("untimed", sum(at is None and row is not None for row, at in zip(rows, times, strict=True)))
    else:
        keys = ((store.get("rows", 0) + np.arange(len(rows))) // window.size).tolist()
    known = {column: set(store.get("slices", {}).get(column, ())) for column in store.manifest["by"]}
    placed = [
        Placement(key, at, slices_of(row, known) if row else []) for key, at, row in zip(keys, times, rows, strict=True)
    ]
    store.put("slices", {column: sorted(names) for column, names in known.items()})
    return placed


def add_rows(
    store: MonitorStore,
    placed: Sequence[Placement],
    values: Mapping[str, Floats],
    rows: Sequence[Row],
    alert_rows: Sequence[Any],
) -> None:
    """Add rows to their windows. `alert_rows` has what an alert would say of each."""
    for key, parts in _members(placed).items():
        count, *times = store.sql("SELECT rows, first, last FROM windows WHERE key = ?", [key]).fetchone() or [0]
        times = [at for at in (*times, *(placed[index].time for index in parts[WHOLE])) if at is not None]
        ends = min(times, default=None), max(times, default=None)
        store.sql("REPLACE INTO windows VALUES (?, ?, ?, ?, 0)", [key, count + len(parts[WHOLE]), *ends])
    add_samples(store, store.manifest["scores"], placed, values, rows, alert_rows)


def add_samples(
    store: MonitorStore,
    described: Mapping[str, Mapping[str, Any]],
    placed: Sequence[Placement],
    values: Mapping[str, Floats],
    rows: Sequence[Row],
    alert_rows: Sequence[Any],
) -> None:
    """Add the rows' values to their windows' samples. `described` has the manifest's entry for each score."""
    clusters = request_clusters(rows) if store.get("clustered") else None
    watched = {name: column for name, column in values.items() if name in described}
    for key, parts in _members(placed).items():
        for series, places in _series(watched, parts):
            about, scores = described[series.score], values[series.score][places]
            sample = Bins(*about["ruler"]).sample(scores, None if clusters is None else clusters[places])
            order = np.argsort(scores if about["higher_is_better"] else -scores, kind="stable")[:WORST_ROWS]
            worst = [alert_rows[places[i]] | {"value": float(scores[i])} for i in order]
            query = f"SELECT sample, worst FROM samples WHERE {OF_SERIES} AND key = ?"
            if earlier := store.sql(query, [*series, key]).fetchone():
                sample, worst = joined([read_sample(earlier[0]), sample]), [*json.loads(earlier[1]), *worst]
            worst = worst_of(worst, about["higher_is_better"])
            store.sql(
                "REPLACE INTO samples VALUES (?, ?, ?, ?, ?, ?)", [*series, key, *map(json.dumps, (sample, worst))]
            )


def worst_of(rows: Sequence[Mapping[str, Any]], higher_is_better: bool) -> list[Any]:
    return sorted(rows, key=lambda row: (row["value"] if higher_is_better else -row["value"], row["row"]))[:WORST_ROWS]


def _members(placed: Sequence[Placement]) -> dict[int, dict[tuple[str, str], list[int]]]:
    """For each window and each of its slices, the places of its rows."""
    groups: dict[int, dict[tuple[str, str], list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, one in enumerate(placed):
        for part in (WHOLE, *one.slices):
            groups[one.key][part].append(index)
    return groups


def _keys_by_time(store: MonitorStore, size: int, times: Sequence[float | None], now: float) -> list[int]:
    # A row without a time follows the one before it. The clock runs on, or such rows would never end their window.
    lag = store.get("lag", now - next((at for at in times if at is not None), now))
    keys = []
    for at in times:
        lag = lag if at is None else now - at
        keys.append(int((round(now - lag, 3) if at is None else at) // size))
    store.put("lag", lag)
    first_open = store.get("closed", -1) + 1
    store.add("late", sum(key < first_open for key in keys))
    return [max(key, first_open) for key in keys]


def _series(values: Mapping[str, Floats], parts: Mapping[tuple[str, str], Any]) -> Iterator[tuple[Series, Any]]:
    """Each series that has a value in these parts, and the places of its values."""
    for score, column in values.items():
        for part, places in parts.items():
            scored = np.asarray(places)[~np.isnan(column[places])]
            # A line that cannot be read belongs to no slice.
            if len(scored) and (part == WHOLE or score != UNREADABLE):
                yield Series(score, *part), scored
