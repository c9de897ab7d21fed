"""Draw charts, and the interval bars of tables, with matplotlib."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np

from textgauge.core.errors import InputError
from textgauge.core.extras import require
from textgauge.core.printable import printable
from textgauge.render.charts import Chart, Layer
from textgauge.render.document import IntervalBar, Table, Term, clipped

_BLUE, _INK = "#0969da", "#59636e"
_COLOURS = {"good": "#1a7f37", "bad": "#c0262d", "alarm": "#c0262d", "caution": "#8a5a00", "base": _INK, "guide": _INK}
_PANEL_INCHES = (5.5, 3.2)
_MOST_BARS = 15
_LONGEST_LABEL = 40


def draw(parts: Sequence[Chart | Table]) -> Any:
    """A figure with a panel for each chart, and for each axis of a table's bars."""
    pyplot = require("matplotlib.pyplot", extra="plot")
    panels = []
    for part in parts:
        if isinstance(part, Chart):
            panels.append(partial(_chart, part))
        else:
            panels += [partial(_intervals, axis or part.title, part.main, bars) for axis, bars in _bars(part).items()]
    if not panels:
        raise InputError("There is nothing to plot, since no row has a score.")
    across = min(2, len(panels))
    down = math.ceil(len(panels) / across)
    # Names are the user's, and must not be read as TeX.
    with pyplot.rc_context({"text.parse_math": False, "text.usetex": False, "font.size": 9}):
        figure = pyplot.figure(figsize=(_PANEL_INCHES[0] * across, _PANEL_INCHES[1] * down), layout="constrained")
        for place, panel in enumerate(panels, 1):
            axes = figure.add_subplot(down, across, place)
            axes.spines[["top", "right"]].set_visible(False)
            panel(axes)
    if "inline" in pyplot.get_backend():
        # A notebook would show it twice: as an open figure, and as the cell's value.
        pyplot.close(figure)
    return figure


def _chart(chart: Chart, axes: Any) -> None:
    for layer in chart.layers:
        _layer(layer, axes)
    for axis, drawn in (chart.x, axes.xaxis), (chart.y, axes.yaxis):
        places = [axis.low + (axis.high - axis.low) * percent / 100 for percent, _ in axis.ticks]
        drawn.set_ticks(places, [_label(label) for _, label in axis.ticks])
        drawn.set_label_text(_label(axis.title))
    axes.set(title=_label(chart.title), xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high))
    if any(layer.name for layer in chart.layers):
        axes.legend(frameon=False)


def _layer(layer: Layer, axes: Any) -> None:
    classes = layer.style.split()
    colour = next((_COLOURS[name] for name in classes if name in _COLOURS), _BLUE)
    xs, ys, style = np.asarray(layer.xs), np.asarray(layer.ys), {"color": colour, "label": _label(layer.name) or None}
    if layer.shape == "bars":
        axes.stairs(ys, xs, fill="base" not in classes, alpha=0.7, **style)
    elif layer.shape == "dots":
        axes.scatter(xs, ys, s=60 if "large" in classes else 18, zorder=3, clip_on=False, **style)
    elif layer.shape == "area":
        axes.fill(xs, ys, alpha=0.15, **style)
    else:
        axes.plot(xs.T, ys.T, "--" if "guide" in classes else "-", alpha=0.4 if "whiskers" in classes else 1, **style)


def _bars(table: Table) -> dict[str, list[tuple[str, IntervalBar]]]:
    """By axis, each after its row's last label."""
    found = defaultdict(list)
    for row in table.rows:
        *_, label = takewhile(lambda cell: isinstance(cell, str | Term), row)
        for bar in row:
            if isinstance(bar, IntervalBar) and bar.value is not None:
                found[bar.axis].append((label.text if isinstance(label, Term) else str(label), bar))
    return found


def _intervals(title: str, measure: str | None, bars: Sequence[tuple[str, IntervalBar]], axes: Any) -> None:
    shown = bars[:_MOST_BARS]
    for place, (_, bar) in enumerate(shown):
        colour = _COLOURS.get(bar.tone, _BLUE)
        if bar.low is not None:
            axes.plot([bar.low, bar.high], [place, place], color=colour, alpha=0.4, linewidth=4)
        axes.plot(bar.value, place, "o", color=colour)
    axes.axvline(shown[0][1].guide, color=_INK, linestyle="--", linewidth=1)
    axes.set_yticks(range(len(shown)), [_label(label) for label, _ in shown])
    more = f" (the first {len(shown)} of {len(bars):,})" if len(bars) > len(shown) else ""
    axes.set(title=_label(title), xlabel=f"{_label(measure or '')}, with its interval{more}")
    axes.set_ylim(len(shown) - 0.5, -0.5)


def _label(text: str) -> str:
    return printable(clipped(text, _LONGEST_LABEL))
