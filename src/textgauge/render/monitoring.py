"""One pass of a monitor, for a terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

from textgauge.render.blocks import Block, Grid, Lines, number

_MOST_ALERTS, _MOST_ROWS = 20, 3


def monitor_blocks(summary: Mapping[str, Any]) -> Iterator[Block]:
    counts = f"New rows: {summary['rows']:,}. Windows closed: {summary['windows']:,}."
    yield Lines([f"{counts} Rows in the store: {summary['total_rows']:,}."])
    if scores := summary["scores"]:
        rows = [
            [name, s["window"] or "-", f"{s['rows']:,}", *(number(s[key]) for key in ("value", "baseline", "max_drop"))]
            for name, s in scores.items()
        ]
        yield Grid(["score", "newest window", "rows", "value", "baseline", "max drop"], rows, labels=2)
    alerts = [("Alert", alert) for alert in summary["alerts"]]
    alerts += [("Still open, alert", alert) for alert in summary["open_alerts"]]
    for word, alert in alerts[:_MOST_ALERTS]:
        worst = [f"  {number(row['value'])}  id {row['id']}  {row['log']}" for row in alert["worst"][:_MOST_ROWS]]
        yield Lines([f"{word} {alert['id']}: {alert['message']}", *worst * (word == "Alert")])
    if len(alerts) > _MOST_ALERTS:
        yield Lines([f"And {len(alerts) - _MOST_ALERTS:,} more, which --format json and `textgauge report` give."])
    if not alerts:
        doubts = summary["inconclusive"]
        yield Lines(["No alert, but inconclusive:", *(f"  {doubt}" for doubt in doubts)] if doubts else ["No alert."])
