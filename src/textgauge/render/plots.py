"""Draw with matplotlib: charts, the interval bars of tables, and the matrix of two texts' token similarities."""

import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from textgauge.core.errors import InputError, StorageError, TextgaugeWarning, require
from textgauge.core.explanation import Similarities
from textgauge.core.metric import Floats
from textgauge.core.outputs import write_output
from textgauge.core.printable import printable
from textgauge.render.charts import Chart, Layer
from textgauge.render.document import IntervalBar, Table, Term, clipped

_BLUE, _INK = "#0969da", "#59636e"
_COLOURS = {"good": "#1a7f37", "bad": "#c0262d", "alarm": "#c0262d", "caution": "#8a5a00", "base": _INK, "guide": _INK}
_PANEL_INCHES = (5.5, 3.2)
_MOST_BARS = 15
_LONGEST_LABEL, _LONGEST_TOKEN = 40, 24
_MOST_TOKENS_WITH_NUMBERS, _MOST_TOKENS_NAMED = 30, 200
_INCHES_A_NUMBER, _INCHES_A_SHADE, _MOST_INCHES = 0.65, 0.22, 30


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
    _choose_fonts(figure)
    if "inline" in pyplot.get_backend():
        # A notebook would show it twice: as an open figure, and as the cell's value.
        pyplot.close(figure)
    return figure


def similarity_figure(similarities: Similarities, title: str, across: str, new_figure: Any = None) -> Any:
    """The candidate's tokens down the side, and those of the text called `across` along the foot.

    Unless `new_figure` is pyplot's, pyplot does not know of the figure.
    """
    new_figure = new_figure or require("matplotlib.figure", extra="plot").Figure
    matrix, rows, columns = similarities
    if not matrix.size:
        raise InputError("There is nothing to plot, since a text is empty. Give a candidate and a reference.")
    longest = max(matrix.shape)
    numbered, step = longest <= _MOST_TOKENS_WITH_NUMBERS, math.ceil(longest / _MOST_TOKENS_NAMED)
    cell = _INCHES_A_NUMBER if numbered else min(_INCHES_A_SHADE, _MOST_INCHES / longest)
    figure = new_figure(figsize=(3 + cell * len(columns), 2.2 + cell * len(rows)), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1), shrink=0.8)
    style = {"fontsize": min(10, cell * step * 60), "parse_math": False, "usetex": False}
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if numbered else {"rotation": 90}
    down, along = ([printable(token)[:_LONGEST_TOKEN] for token in tokens[::step]] for tokens in (rows, columns))
    axes.set_xticks(range(0, len(columns), step), along, **slant, **style)
    axes.set_yticks(range(0, len(rows), step), down, **style)
    axes.set(xlabel=across, ylabel="Candidate", title=f"{title}; one token in {step} is named" if step > 1 else title)
    axes.grid(False)
    if numbered:
        for (row, column), value in np.ndenumerate(matrix):
            axes.text(column, row, f"{value:.3f}", ha="center", va="center", color="white" if value > 0.5 else "black")
    _choose_fonts(figure)
    return figure


def plot_similarities(
    matrix: Floats, rows: Sequence[str], columns: Sequence[str], *, rescaled: bool, path: str, overwrite: bool = False
) -> None:
    """Show the similarities as pyplot's current figure, as `bert_score.plot_example` does, and save it to a `path`."""
    pyplot = require("matplotlib.pyplot", extra="plot")
    title = "Token similarity, rescaled" if rescaled else "Token similarity"
    figure = similarity_figure(Similarities(matrix, rows, columns), title, "Reference", pyplot.figure)
    if path:
        # As matplotlib names a file that has no suffix.
        save_figure(figure, Path(path if Path(path).suffix else f"{path}.png"), overwrite)
    if pyplot.get_backend().lower() != "agg":
        pyplot.show()


def save_figure(figure: Any, path: Path, overwrite: bool) -> None:
    """Write a picture in the format that the path's suffix names."""
    try:
        with warnings.catch_warnings():
            # `_choose_fonts` has warned of these, once.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            write_output(path, partial(figure.savefig, dpi=100, format=path.suffix[1:].lower()), overwrite)
    except (OSError, ValueError) as error:
        raise StorageError(
            f"Cannot save the plot as {path}: {error}. Give a .png file in a folder that exists."
        ) from error


def _chart(chart: Chart, axes: Any) -> None:
    for layer in chart.layers:
        _layer(layer, axes)
    for axis, drawn in (chart.x, axes.xaxis), (chart.y, axes.yaxis):
        drawn.set_ticks(list(axis.ticks), list(map(_label, axis.ticks.values())))
        drawn.set_label_text(_label(axis.title))
    axes.set(title=_label(chart.title), xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high))
    if any(layer.name for layer in chart.layers):
        axes.legend(frameon=False)


def _layer(layer: Layer, axes: Any) -> None:
    classes = layer.style.split()
    colour = next((_COLOURS[name] for name in classes if name in _COLOURS), _BLUE)
    xs, ys = np.asarray(layer.xs), np.asarray(layer.ys)
    style = {"color": colour, "label": _label(layer.name) or None}
    if layer.shape == "bars":
        axes.stairs(ys, xs, fill="base" not in classes, alpha=0.7, **style)
    elif layer.shape == "dots":
        axes.scatter(xs, ys, s=60 if "large" in classes else 18, zorder=3, clip_on=False, **style)
    elif layer.shape == "area":
        axes.fill(xs, ys, alpha=0.15, **style)
    else:
        axes.plot(xs.T, ys.T, "--" if "guide" in classes else "-", alpha=0.4 if "whiskers" in classes else 1, **style)


def _bars(table: Table) -> dict[str, list[tuple[str, IntervalBar]]]:
    """The table's bars by their axis, each with the last of the labels that begin its row."""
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
    axes.axvline(bar.guide, color=_INK, linestyle="--", linewidth=1)
    axes.set_yticks(range(len(shown)), [_label(label) for label, _ in shown])
    more = f" (the first {len(shown)} of {len(bars):,})" if len(bars) > len(shown) else ""
    axes.set(title=_label(title), xlabel=f"{_label(measure or '')}, with its interval{more}")
    axes.set_ylim(len(shown) - 0.5, -0.5)


def _label(text: str) -> str:
    return printable(clipped(text, _LONGEST_LABEL))


def _choose_fonts(figure: Any) -> None:
    """Give the figure's texts the default font, and then installed ones for the characters that it lacks."""
    from matplotlib import font_manager, rcParams
    from matplotlib.text import Text

    def lacking(path: str, characters: set[str]) -> set[str]:
        font = font_manager.get_font(path)
        return {character for character in characters if not font.get_char_index(ord(character))}

    texts, families = figure.findobj(Text), list(rcParams["font.family"])
    characters = {character for text in texts for character in text.get_text() if not character.isspace()}
    left = lacking(font_manager.findfont(font_manager.FontProperties()), characters)
    plain = [f for f in font_manager.fontManager.ttflist if f.style == "normal" and f.weight == 400]
    # The last resort has a box for every character.
    for font in sorted(plain, key=lambda font: ("Sans" not in font.name, font.name)):
        if left and "Last Resort" not in font.name and Path(font.fname).is_file():
            still = lacking(font.fname, left)
            if still != left:
                families.append(font.name)
            left = still
    for text in texts:
        text.set_fontfamily(families)
    if left:
        warnings.warn(
            f"No installed font has {' '.join(sorted(left)[:5])}, so the picture shows boxes. Install the Noto "
            "fonts, or write an HTML page instead.",
            TextgaugeWarning,
            stacklevel=2,
        )
