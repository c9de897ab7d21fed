"""A monitor: the news of one pass, and the page of its store, with each score's trend and its alerts."""

from collections.abc import Iterator, Sequence

import numpy as np

from textgauge.analysis.monitoring import (
    ACCEPTED,
    FAULTS,
    OWN_COLUMN,
    OWN_SCORES,
    MonitorHistory,
    MonitorResult,
    Series,
    slice_of,
)
from textgauge.analysis.primary_score import featured_scores
from textgauge.analysis.worst_rows import SelectedRows, worst_first
from textgauge.render.charts import Axis, Chart, Layer
from textgauge.render.document import (
    Badge,
    Block,
    Cell,
    Conclusion,
    Document,
    Entry,
    Note,
    Page,
    RowsLink,
    Section,
    Table,
    Term,
)
from textgauge.render.row_listing import MOST_ROWS, ListedRow, RowListing, ValueColumn, column_names, listed_row
from textgauge.render.wording import Scale, count, counted, direction, name_list

_MOST_ALERTS_AS_TEXT, _MOST_ROWS_OF_AN_ALERT = 20, 3
_MOST_REASONS, _MOST_SLICE_CHARTS, _MOST_DOTS = 3, 12, 100
_LOGGED = {"window": "window", "time": "time", "log": "log line"}
_NEWEST_HEADINGS = ("score", "newest window", "rows", "value", "baseline", "max drop")


def document(monitoring: MonitorResult) -> Document:
    summary: Entry = monitoring.summary
    counts = f"New rows: {summary['rows']:,}. Windows closed: {summary['windows']:,}."
    newest = Table("", _NEWEST_HEADINGS, [[score, *_newest(entry)] for score, entry in summary["scores"].items()])
    return Document(blocks=[Note([f"{counts} Rows in the store: {summary['total_rows']:,}."]), newest, *_news(summary)])


def page(history: MonitorHistory, name: str) -> Page:
    run, window = history.rows, history.window
    alerted = list(dict.fromkeys(Series.of_alert(alert) for alert in reversed(history.alerts)))
    leads = featured_scores(score for score in run.names if score in history.newest and score not in FAULTS)
    faults = [score for score in FAULTS if np.nansum(run[score])]
    shown = list(dict.fromkeys([*leads, *(series.score for series in alerted), *faults]))
    sliced = [series for series in alerted if series.sliced_by]
    sliced += [s for s in sorted(history.points) if s.sliced_by and s.score == leads[0] and s not in sliced]
    more = f" These are {_MOST_SLICE_CHARTS} of {len(sliced):,}." if len(sliced) > _MOST_SLICE_CHARTS else ""
    return Page(
        kind="Monitor",
        subject=name,
        facts=[
            f"{counted(len(run))} in windows of {window}{'' if window.timed else ' rows'}",
            f"against {history.manifest['baseline']['name']}",
        ],
        verdict=_conclusion(name, history, leads),
        cards=[Table("", [*_NEWEST_HEADINGS, ""], [_card(history, score) for score in shown], main="value")],
        warnings=run.summary["warnings"],
        sections=[
            Section(
                "Trend",
                "The mean of each window's rows, with its 95% interval. It is red while an alert is open.",
                [_trend(history, series) for series in map(Series, shown) if series in history.points],
            ),
            Section("Alerts", "The newest come first.", blocks=[_alerts(history)]),
            Section(
                "Slices",
                f"Those with an alert come first.{more}",
                [_trend(history, series) for series in sliced[:_MOST_SLICE_CHARTS]],
            ),
        ],
        listing=_listing(history, shown, leads),
        signatures={label: about["signature"] for label, about in history.manifest["metrics"].items()},
        terms={score: meaning for score, meaning in OWN_SCORES.items() if score in shown},
    )


def _newest(entry: Entry) -> list[Cell]:
    scale = Scale.of([entry["baseline"], entry["value"]])
    return [
        entry["window"] or "-",
        count(entry["rows"]),
        *(scale.number(entry[key]) for key in ("value", "baseline", "max_drop")),
    ]


def _news(summary: Entry) -> Iterator[Block]:
    alerts = []
    for alert in summary["alerts"]:
        worst = alert["worst"][:_MOST_ROWS_OF_AN_ALERT]
        rows = [f"  {Scale().number(row['value']).text}  id {row['id']}  {row['log']}" for row in worst]
        alerts.append(Note([f"Alert {alert['id']}: {alert['message']}", *rows]))
    alerts += [Note([f"Still open, alert {alert['id']}: {alert['message']}"]) for alert in summary["open_alerts"]]
    yield from alerts[:_MOST_ALERTS_AS_TEXT]
    if len(alerts) > _MOST_ALERTS_AS_TEXT:
        yield Note([f"And {len(alerts) - _MOST_ALERTS_AS_TEXT:,} more, which the JSON summary and the report list."])
    if reasons := summary["inconclusive"]:
        yield Note(["Also inconclusive:" if alerts else "No alert, but inconclusive:", *(f"  {r}" for r in reasons)])
    elif not alerts:
        yield Note(["No alert."])


def _tag(alert: Entry) -> str:
    return f"alert {alert['id']}"


def _conclusion(name: str, history: MonitorHistory, leads: Sequence[str]) -> Conclusion:
    if standing := [alert for alert in history.alerts if alert["ended"] is None]:
        reasons = [alert["message"] for alert in standing[:_MOST_REASONS]]
        if len(standing) > _MOST_REASONS:
            reasons.append(f"And {len(standing) - _MOST_REASONS:,} more, below.")
        scores = name_list(alert["score"] for alert in standing)
        return Conclusion("bad", "Alert", f"“{name}” has moved from its baseline on {scores}.", reasons)
    if history.inconclusive:
        headline = f"“{name}” has no open alert, but its rows do not show that all is well."
        return Conclusion("unsure", "Inconclusive", headline, history.inconclusive)
    if history.alerts:
        headline = f"Every alert of “{name}” has ended, on {name_list(alert['score'] for alert in history.alerts)}."
        return Conclusion("good", "Recovered", headline, [f"The last alert was: {history.alerts[-1]['message']}"])
    reasons = ["No change for the worse has been both real and larger than its limit."]
    return Conclusion("good", "No alert", f"“{name}” has raised no alert on {name_list(leads)}.", reasons)


def _card(history: MonitorHistory, score: str) -> list[Cell]:
    newest, about = history.newest[score], history.manifest["scores"][score]
    if max(history.times) > history.closed:
        newest = newest | {"window": f"{newest['window']} (still open)"}
    remark = "a change either way counts" if about["either_way"] else direction(about["higher_is_better"])
    badge: Cell = ""
    if not newest["rows"]:
        remark, badge = "no row scored in this window", Badge("Unscored", "unsure")
    if any(alert["score"] == score and alert["ended"] is None for alert in history.alerts):
        badge = Badge("Alert", "bad")
    return [Term(score, remark), *_newest(newest), badge]


def _trend(history: MonitorHistory, series: Series) -> Chart:
    """Draw a series from window to window, with a band for its intervals, its baseline and its alerts."""
    points, window, baseline = history.points[series], history.window, history.baselines[series]
    keys, _, values, margins = np.array(points, float).T
    first, newest = min(history.times), max(history.times)
    if window.timed:
        x, xs = Axis.between(first * window.size, max(newest, first + 1) * window.size), keys * window.size
    else:
        x, xs = Axis.over("window", [0, max(newest + 1, 5)]), keys + 1
    _, _, score = history.rows.definitions()[series.score]
    low, high = (0, 1) if series.score in (ACCEPTED, *FAULTS) else (score.low, score.high)
    margins = np.nan_to_num(margins)
    band = np.append(values - margins, (values + margins)[::-1]).clip(-np.inf if low is None else low, high)
    y = Axis.over("mean of rows", [*values, *np.quantile(band, (0.02, 0.98)), baseline])
    few = len(points) <= _MOST_DOTS
    layers = [
        Layer("area", "band", np.append(xs, xs[::-1]), band),
        Layer("lines", "guide level", [x.low, x.high], [baseline, baseline], "baseline"),
        Layer("lines", "line" if few else "line thin", xs, values),
    ]
    if few:
        layers.append(Layer("dots", "dots new small", xs, values))
    alerts = [alert for alert in history.alerts if Series.of_alert(alert) == series]
    raised, lasting = np.isin(keys, [alert["key"] for alert in alerts]), np.zeros(len(points), bool)
    for alert in alerts:
        lasting |= (keys >= alert["key"]) & (keys < (np.inf if alert["ended"] is None else alert["ended"]))
    if raised.any():
        layers += [
            Layer("dots", "dots bad small", xs[lasting], values[lasting]),
            Layer("lines", "alarm", [[at, at] for at in xs[raised]], [[y.low, y.high] for _ in xs[raised]], "alert"),
            Layer("dots", "dots bad", xs[raised], values[raised]),
        ]
    scale = Scale.of(values)
    last = "the newest" if points[-1].key == newest else f"window {window.name(points[-1].key)}, and no score since"
    caption = f"From {scale(values[0])} in the first window to {scale(values[-1])} in {last}. Alerts: {len(alerts)}."
    return Chart(str(series), x, y, layers, caption)


def _alerts(history: MonitorHistory) -> Table:
    rows: list[list[Cell]] = []
    for alert in reversed(history.alerts):
        ended = Badge("Rows stopped", "unsure") if alert["lapsed"] else Badge("Ended")
        rows.append(
            [
                str(alert["id"]),
                str(Series.of_alert(alert)),
                RowsLink(f"{counted(len(alert['worst']), 'worst row')}", _tag(alert)) if alert["worst"] else "",
                Badge("Open", "bad") if alert["ended"] is None else ended,
                Scale.of([alert["baseline"], alert["value"]]).estimate(alert, "delta", "+"),
                " to ".join(dict.fromkeys([alert["first_window"], alert["window"]])),
                count(alert["rows"]),
            ]
        )
    return Table("Every alert", ["alert", "score", "see", "", "change", "window", "rows"], rows)


def _listing(history: MonitorHistory, scores: Sequence[str], leads: Sequence[str]) -> RowListing:
    """List the rows that alerts name, the newest alert's first, and then those that scored worst."""
    run, about = history.rows, history.manifest["scores"]
    columns = {
        s: ValueColumn(s, run[s], higher_is_better=about[s]["higher_is_better"]) for s in column_names(scores, leads)
    }
    alerts: dict[int, list[Entry]] = {}
    for alert in reversed(history.alerts):
        for named in alert["worst"]:
            alerts.setdefault(named["row"] - 1, []).append(alert)
    worst = worst_first([columns[score].merit for score in leads])[:MOST_ROWS].tolist()
    places = list(dict.fromkeys([*alerts, *worst]))[:MOST_ROWS]
    excerpt = SelectedRows(run, places, leads[0])

    def row_at(place: int) -> ListedRow:
        row = excerpt.rows[place]
        logged = row.columns[OWN_COLUMN]
        slices = [slice_of(row, column) for column in history.manifest["by"]]
        tags = [*map(_tag, alerts.get(place, ())), *slices]
        facts = {label: logged[key] for key, label in _LOGGED.items() if logged.get(key)}
        return listed_row(place, {"candidate": (excerpt, place)}, tags, facts)

    if not alerts:
        return RowListing(list(columns.values()), [columns[leads[0]]], map(row_at, places), "that scored worst")
    numbers = np.full(len(run), np.nan)
    numbers[list(alerts)] = [newest["id"] for newest, *_ in alerts.values()]
    newest = ValueColumn("alert", numbers, higher_is_better=False)
    which = "that an alert names, and then those that scored worst"
    return RowListing([newest, *columns.values()], [newest, columns[leads[0]]], map(row_at, places), which)
