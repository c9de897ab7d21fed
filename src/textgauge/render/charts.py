"""Charts as data: axes and layers of marks, which a page draws as SVG and `plots` draws with matplotlib."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from textgauge.core.metric import Floats
from textgauge.render.document import Entry, Section

# SVG paths are drawn on a square of this side, which a page stretches to any width.
_SIDE = 1000
_CELLS = 70
_MOST_NAMED_RUNS = 3
_DAY = 86_400
_CLOCK_STEPS = (1, 10, 60, 300, 900, *(n * 3600 for n in (1, 3, 6, 12)), *(n * _DAY for n in (1, 3, 7, 28, 91, 365)))
# How to label times, for steps below each number of seconds.
_CLOCK_FORMATS = {60: "%H:%M:%S", 43_200: "%H:%M", _DAY: "%a %H:%M", 91 * _DAY: "%b %d", math.inf: "%b %Y"}
_PRECISION_AND_RECALL = (("precision", "recall"), ("supported", "covered"))


@dataclass(frozen=True)
class Axis:
    """One side of a chart."""

    title: str
    low: float
    high: float
    ticks: Mapping[float, str]
    """The label at each value that has one."""

    @classmethod
    def over(cls, title: str, values: ArrayLike, unit: str = "") -> "Axis":
        """An axis from one round number to another, which holds the values. They must be finite."""
        low, high = float(np.min(values)), float(np.max(values))
        if high - low <= 1e-9 * max(abs(high), 1):
            low, high = min(low, 0), max(high, 1)
        power = 10.0 ** math.floor(math.log10((high - low) / 5))
        step = next(size * power for size in (1, 2, 5, 10) if size * power * 5.001 >= high - low)
        first, last = math.floor(low / step + 1e-4), math.ceil(high / step - 1e-4)
        ticks = {i * step: f"{i * step:,.7g}{unit}".replace("-", "−") for i in range(first, last + 1)}
        return cls(title, first * step, last * step, ticks)

    @classmethod
    def between(cls, first: float, last: float) -> "Axis":
        """An axis of times, in seconds since 1970."""
        step = next((step for step in _CLOCK_STEPS if 5 * step >= last - first), 3650 * _DAY)
        form = next(form for below, form in _CLOCK_FORMATS.items() if step < below)
        low = first - first % min(step, _DAY)
        times = [low + i * step for i in range(math.ceil((last - low) / step) + 1)]
        ticks = {time: f"{datetime.fromtimestamp(time, UTC):{form}}" for time in times}
        return cls(f"UTC, from {datetime.fromtimestamp(low, UTC):%Y-%m-%d}", low, times[-1], ticks)

    def place(self, values: ArrayLike, length: float = _SIDE) -> Floats:
        """Where the values lie on a line of that length. What lies beyond an end is put at that end."""
        return np.asarray(np.interp(np.asarray(values, dtype=float), (self.low, self.high), (0, length)))


class Layer(NamedTuple):
    """Marks of one kind, in the units of the chart's axes."""

    shape: Literal["bars", "dots", "lines", "area"]
    style: str
    """Its classes in report.css, from which `plots` takes the colour too."""
    xs: ArrayLike
    """For bars, their edges. For lines, [point] or [line, point]."""
    ys: ArrayLike
    name: str = ""
    """What the legend calls it. A layer with no name is not in the legend."""


@dataclass(frozen=True)
class Chart:
    """Layers of marks on two axes, drawn in their order."""

    title: str
    x: Axis
    y: Axis
    layers: Sequence[Layer]
    caption: str
    """What it shows, which is also all that a screen reader is told."""

    def svg_path(self, layer: Layer) -> str:
        xs, ys = self.x.place(layer.xs), _SIDE - self.y.place(layer.ys)
        if layer.shape == "bars":
            # One row in 100,000 must still show.
            bars = [(left, right, y) for left, right, y in zip(xs, xs[1:], ys, strict=False) if y < _SIDE]
            return "".join(f"M{a + 3:.0f} {_SIDE}V{min(y, _SIDE - 6):.0f}H{b - 3:.0f}V{_SIDE}z" for a, b, y in bars)
        if layer.shape == "dots":
            # A line of no length keeps its round cap round, however the chart is stretched.
            return "".join(f"M{x:.0f} {y:.0f}h.01" for x, y in zip(xs, ys, strict=True))
        lines = np.stack([np.atleast_2d(xs), np.atleast_2d(ys)], axis=-1)
        return "".join("M" + "L".join(f"{x:.0f} {y:.0f}" for x, y in line) for line in lines)


class ValueGroup(NamedTuple):
    """One score's values for some rows, with the name and the style of their layer."""

    values: Floats
    name: str = ""
    style: str = "new"


def histogram(
    title: str, about: str, groups: Sequence[ValueGroup], guides: Mapping[str, float] = {}, whole: int | None = None
) -> list[Chart]:
    """The share of each group's rows, or of `whole` rows, in each bin. There is no chart if no row has a value.

    `about` is the title of the horizontal axis, and `guides` are named lines across it.
    """
    groups = [group._replace(values=group.values[np.isfinite(group.values)]) for group in groups]
    every = np.concatenate([group.values for group in groups])
    if not len(every):
        return []
    x = Axis.over(about, [*_without_outliers(every), *guides.values()])
    steps = len(x.ticks) - 1
    edges = np.linspace(x.low, x.high, steps * (2 if len(every) < 150 else 5) + 1)
    layers = []
    for values, name, style in groups:
        counts, _ = np.histogram(values.clip(x.low, x.high), edges)
        layers.append(Layer("bars", f"bars {style}", edges, 100 * counts / (whole or len(values) or 1), name))
    y = Axis.over("share of rows", [0, max(np.max(layer.ys) for layer in layers)], "%")
    caption = [_median_sentence(group) for group in groups if len(group.values)]
    slack = (x.high - x.low) / steps / 100
    if beyond := int(((every < x.low - slack) | (every > x.high + slack)).sum()):
        caption.append(f"The bars at the ends include the rows that lie beyond the axis: {beyond:,}.")
    return [Chart(title, x, y, [*layers, *_guides(guides, y)], " ".join(caption))]


def precision_section(scores: Collection[str], *sources: Callable[[str], Sequence[ValueGroup]]) -> Section:
    """A scatter of the rows for each metric that has a precision and a recall among `scores`, and for each source.

    A source gives a score's groups of values, of which the first is the one that the caption describes.
    """
    charts = []
    for groups_of in sources:
        for label in dict.fromkeys(score.partition(".")[0] for score in scores):
            for up, across in _PRECISION_AND_RECALL:
                if f"{label}.{up}" in scores and f"{label}.{across}" in scores:
                    charts += _scatter(label, across, up, groups_of)
    return Section(
        "Precision against recall",
        "Each dot is a row. Precision falls where a text adds what has no support, and recall where it leaves things "
        "out.",
        charts,
    )


def curve(
    title: str, across: str, up: str, figures: Sequence[tuple[float, Entry]], guides: Mapping[str, float]
) -> list[Chart]:
    """A line through figures with their intervals, each at its score. `across` and `up` are the axes' titles."""
    if not figures:
        return []
    scores, values = [score for score, _ in figures], _with_ends([figure for _, figure in figures])
    x, y = Axis.over(across, [*scores, *guides.values()]), Axis.over(up, values)
    caption = f"From the lowest scores to the highest, the {up} goes from {values[0, 0]:.3g} to {values[-1, 0]:.3g}."
    return [Chart(title, x, y, [*_line_with_whiskers(np.array(scores), values), *_guides(guides, y)], caption)]


def run_trend(title: str, about: str, names: Sequence[str], points: Mapping[int, Entry], caption: str) -> Chart:
    """A score from run to run. `points` has a figure for some places in `names`, with the `change` that it shows."""
    across, values = np.array(list(points), float), _with_ends(list(points.values()))
    # There is room for only a few names, and the newest run's is always one of them.
    named = range(len(names) - 1, -1, -math.ceil(len(names) / _MOST_NAMED_RUNS))
    x = Axis("run, oldest first", -0.5, len(names) - 0.5, {place: names[place] for place in reversed(named)})
    layers = _line_with_whiskers(across, values)
    for change, tone in ("worse", "bad"), ("better", "good"):
        moved = np.array([point["change"] == change for point in points.values()])
        if moved.any():
            layers.append(Layer("dots", f"dots {tone} large", across[moved], values[moved, 0], f"clearly {change}"))
    return Chart(title, x, Axis.over(about, values), layers, caption)


def _with_ends(figures: Sequence[Entry]) -> Floats:
    """A row of value, low and high for each figure. One with no interval has its value for both ends."""
    values = np.array([[figure[key] for key in ("value", "low", "high")] for figure in figures], dtype=float)
    return np.where(np.isnan(values), values[:, :1], values)


def _line_with_whiskers(across: Floats, values: Floats) -> list[Layer]:
    """`values` come from `_with_ends`."""
    return [
        Layer("lines", "whiskers", np.column_stack([across, across]), values[:, 1:]),
        Layer("lines", "line", across, values[:, 0]),
        Layer("dots", "dots new many", across, values[:, 0]),
    ]


def _guides(guides: Mapping[str, float], y: Axis) -> list[Layer]:
    return [Layer("lines", "guide", [at, at], [y.low, y.high], name) for name, at in guides.items()]


def _median_sentence(group: ValueGroup) -> str:
    low, median, high = (f"{value:,.4g}".replace("-", "−") for value in np.quantile(group.values, (0.05, 0.5, 0.95)))
    if group.name:
        return f"Median of {group.name}: {median}."
    if low == high:
        return f"Nearly all rows score {median}."
    return f"The median is {median}. The middle 90% of rows lie between {low} and {high}."


def _without_outliers(values: Floats) -> tuple[float, float]:
    """The range of the values but for far outliers, one of which would squeeze all else into one bar."""
    low, high = np.quantile(values, (0.05, 0.95))
    reach = 3 * (high - low) or np.inf
    return max(values.min(), low - reach), min(values.max(), high + reach)


def _scatter(label: str, across: str, up: str, groups_of: Callable[[str], Sequence[ValueGroup]]) -> list[Chart]:
    """Two scores of one metric against each other. There is no chart if no row has both."""
    groups = []
    for recall, precision in zip(groups_of(f"{label}.{across}"), groups_of(f"{label}.{up}"), strict=True):
        points = np.array([recall.values, precision.values])
        groups.append(recall._replace(values=points[:, np.isfinite(points).all(axis=0)]))
    every = np.concatenate([group.values for group in groups], axis=1)
    if not every.size:
        return []
    x, y = Axis.over(f"{across}: less is left out →", every), Axis.over(f"{up}: less is added ↑", every)
    layers = [Layer("lines", "guide", [x.low, x.high], [y.low, y.high])]
    for group in reversed(groups):
        layers += _dots(group, x, y)
    recalls, precisions = groups[0].values
    whose = f" of {groups[0].name}" if len(groups) > 1 else ""
    caption = (
        f"Rows{whose} that leave out more than they add (above the line): {(recalls < precisions).sum():,}. "
        f"Rows that add more: {(precisions < recalls).sum():,}."
    )
    return [Chart(label, x, y, layers, caption)]


def _dots(group: ValueGroup, x: Axis, y: Axis) -> Iterator[Layer]:
    """One row stands for all in its cell of a fine grid, and is drawn stronger where they are many."""
    xs, ys = group.values
    cells = (x.place(xs) * _CELLS // _SIDE) * (_CELLS + 1) + y.place(ys) * _CELLS // _SIDE
    _, first, counts = np.unique(cells, return_index=True, return_counts=True)
    crowded = counts > max(1, counts.max(initial=0) / 8)
    size = "small" if len(first) > 400 else ""
    for style, rows, name in (("few", first[~crowded], group.name), ("many", first[crowded], "")):
        yield Layer("dots", f"dots {group.style} {style} {size}", xs[rows], ys[rows], name)
