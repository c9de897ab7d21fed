"""The page of a monitor's store: each score's trend, with its alerts."""

import inspect
from collections.abc import Iterator, Sequence

import numpy as np

from textgauge.analysis.worst_rows import Excerpt, worst_first
from textgauge.jobs.monitor.drift import Drift
from textgauge.jobs.monitor.history import History
from textgauge.jobs.monitor.ingestion import OWN_COLUMN
from textgauge.jobs.monitor.scoring import ACCEPTED, FAULTS, UNREADABLE, UNSCORED
from textgauge.jobs.monitor.windows import WHOLE, Series, slice_of
from textgauge.render.pages.charts import Axis, Chart, Clock, trend
from textgauge.render.pages.page import Page
from textgauge.render.pages.parts import (
    Card,
    Cell,
    Entry,
    Scale,
    Section,
    Table,
    Verdict,
    count,
    direction,
    leading,
    rows_in_words,
)
from textgauge.render.pages.rows import MOST_ROWS, Column, Listing, column_names, line

_MOST_REASONS, _MOST_SLICE_CHARTS = 3, 12
_ABOUT = {
    ACCEPTED: "The share of rows that the policy accepts.",
    UNSCORED: "The share of rows that a metric could not score.",
    UNREADABLE: "The share of the logs' records that are no row.",
    Drift.kind: inspect.getdoc(Drift) or "",
}


def monitor_page(name: str, history: History) -> Page:
    run, window = history.rows, history.window
    higher = {score: about["higher_is_better"] for score, about in history.manifest["scores"].items()}
    alerted = list(dict.fromkeys(_series(alert) for alert in reversed(history.alerts)))
    leads = leading(score for score in run.names if score not in FAULTS)
    faults = [score for score in FAULTS if np.nansum(run[score])]
    shown = list(dict.fromkeys([*leads, *(series.score for series in alerted), *faults]))
    whole = [Series(score, *WHOLE) for score in shown]
    sliced = [series for series in alerted if series.sliced_by]
    sliced += [s for s in sorted(history.points) if s.sliced_by and s.score == leads[0] and s not in sliced]
    columns = {s: Column(s, run[s], higher_is_better=higher[s]) for s in column_names(shown, leads)}
    named = [row["row"] - 1 for alert in reversed(history.alerts) for row in alert["worst"]]
    worst = worst_first([columns[score].merit for score in leads])[:MOST_ROWS].tolist()
    places = list(dict.fromkeys([*named, *worst]))[:MOST_ROWS]
    excerpt = Excerpt(run, places, leads[0])
    tags = {
        place: [f"window {row.columns[OWN_COLUMN]['window']}", *(slice_of(row, c) for c in history.manifest["by"])]
        for place, row in excerpt.rows.items()
    }
    return Page(
        kind="Monitor",
        subject=name,
        facts=[
            f"{rows_in_words(len(run))} in windows of {window}{' rows' * (not window.timed)}",
            f"against {history.manifest['baseline']['name']}",
        ],
        verdict=_verdict(name, history),
        cards=[_card(history, series) for series in whole],
        warnings=run.summary["warnings"],
        sections=[
            Section(
                "Trend",
                "The mean of each window's rows, with its 95% interval. It is red while an alert is open.",
                [_trend(history, series) for series in whole if series in history.points],
            ),
            Section("Alerts", "The newest come first.", tables=list(_alerts(history))),
            Section(
                "Slices",
                "Those with an alert come first."
                + f" These are {_MOST_SLICE_CHARTS} of {len(sliced):,}." * (len(sliced) > _MOST_SLICE_CHARTS),
                [_trend(history, series) for series in sliced[:_MOST_SLICE_CHARTS]],
            ),
        ],
        listing=Listing(
            list(columns.values()),
            columns[leads[0]],
            (line(place, {"candidate": (excerpt, place)}, tags[place]) for place in places),
            "that an alert names or that scored worst",
        ),
        signatures=[(label, about["signature"]) for label, about in history.manifest["metrics"].items()],
        about=_ABOUT,
    )


def _series(alert: Entry) -> Series:
    return Series(alert["score"], alert["sliced_by"] or "", alert["slice"] or "")


def _title(series: Series) -> str:
    return f"{series.score} for {series.sliced_by}={series.slice}" if series.sliced_by else series.score


def _verdict(name: str, history: History) -> Verdict:
    standing = [alert["message"] for alert in history.alerts if alert["ended"] is None]
    if standing:
        more = [f"And {len(standing) - _MOST_REASONS:,} more, below."] * (len(standing) > _MOST_REASONS)
        return Verdict("bad", "Alert", f"“{name}” has moved from its baseline.", [*standing[:_MOST_REASONS], *more])
    if history.doubts:
        headline = f"“{name}” has no open alert, but its rows do not show that all is well."
        return Verdict("unsure", "Inconclusive", headline, list(history.doubts))
    if history.alerts:
        reasons = [f"The last alert was: {history.alerts[-1]['message']}"]
        return Verdict("good", "Recovered", f"Every alert of “{name}” has ended.", reasons)
    reasons = ["No change for the worse has been both real and larger than its limit."]
    return Verdict("good", "No alert", f"“{name}” has raised no alert.", reasons)


def _card(history: History, series: Series) -> Card:
    key, baseline, about = max(history.times), history.baselines[series], history.manifest["scores"][series.score]
    newest = next((point for point in history.points.get(series, ())[-1:] if point.key == key), None)
    scale = Scale.of([baseline, newest.value] if newest else [baseline])
    scored = rows_in_words(newest.rows) if newest else "no row scored"
    lines = [
        f"newest window, {scored}{' so far' * (key > history.closed)}",
        f"baseline: {scale(baseline)}",
        "a change either way counts" if about["either_way"] else direction(about["higher_is_better"]),
    ]
    standing = any(alert["score"] == series.score and alert["ended"] is None for alert in history.alerts)
    badge = Cell("badge", "Alert", "bad") if standing else None if newest else Cell("badge", "Unscored", "unsure")
    return Card(series.score, scale(newest.value if newest else None), lines, badge)


def _trend(history: History, series: Series) -> Chart:
    points, window, keys = history.points[series], history.window, list(history.times)
    ends = [keys[0], max(keys[-1], keys[0] + 1)]
    across = np.array([point.key for point in points], float)
    alerts = [alert for alert in history.alerts if _series(alert) == series]
    raised = np.isin(across, [alert["key"] for alert in alerts])
    lasting = np.zeros(len(points), bool)
    for alert in alerts:
        lasting |= (across >= alert["key"]) & (across < (np.inf if alert["ended"] is None else alert["ended"]))
    if window.timed:
        x: Axis = Clock.between(*(key * window.size for key in ends))
        across *= window.size
    else:
        x, across = Axis.over("window", [0, max(ends[1] + 1, 5)]), across + 1
    values, margins = np.array([(point.value, point.margin) for point in points]).T
    bounds = history.rows.definitions()[series.score][2]
    low = 0 if series.score in _ABOUT else -np.inf if bounds.low is None else bounds.low
    high = 1 if series.score in (ACCEPTED, *FAULTS) else np.inf if bounds.high is None else bounds.high
    spans = (values + np.nan_to_num(margins) * [[-1], [1]]).clip(low, high)
    scale = Scale.of(values)
    last = "the newest" if points[-1].key == keys[-1] else f"window {window.name(points[-1].key)}, and no score since"
    caption = f"From {scale(values[0])} in the first window to {scale(values[-1])} in {last}. Alerts: {len(alerts)}."
    return trend(_title(series), x, across, values, spans, history.baselines[series], (raised, lasting), caption)


def _alerts(history: History) -> Iterator[Table]:
    rows: list[Sequence[str | Cell]] = []
    for alert in reversed(history.alerts):
        scale, is_open = Scale.of([alert["baseline"], alert["value"]]), alert["ended"] is None
        ended = Cell("badge", "Rows stopped", "unsure") if alert["lapsed"] else Cell("badge", "Ended", "plain")
        rows.append(
            [
                count(alert["id"]),
                Cell("badge", "Open", "bad") if is_open else ended,
                _title(_series(alert)),
                " to ".join(dict.fromkeys([alert["first_window"], alert["window"]])),
                scale.cell(alert, "delta", "+"),
                count(alert["rows"]),
                ", ".join(row["id"] for row in alert["worst"]),
            ]
        )
    if rows:
        yield Table("Every alert", ["alert", "", "score", "window", "change", "rows", "worst rows"], rows)
