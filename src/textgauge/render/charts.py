"""Charts as data, and their SVG paths on a square that a page stretches to any width. Each counts every row."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from textgauge.core.metric import Floats

_SIDE = 1000
_CELLS = 70
_MOST_DOTS = 100
_MOST_NAMED_RUNS = 3
_DAY = 86_400
_CLOCK_STEPS = (1, 10, 60, 300, 900, *(n * 3600 for n in (1, 3, 6, 12)), *(n * _DAY for n in (1, 3, 7, 28, 91, 365)))
_PRECISION_AND_RECALL = (("precision", "recall"), ("supported", "covered"))


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    step: float
    steps: int
    unit: str = ""

    @classmethod
    def over(cls, title: str, values: ArrayLike, unit: str = "") -> "Axis":
        """From one round number to another. The values must be finite."""
        low, high = float(np.min(values)), float(np.max(values))
        if high - low <= 1e-9 * max(abs(high), 1):
            low, high = min(low, 0), max(high, 1)
        power = 10.0 ** math.floor(math.log10((high - low) / 5))
        step = next(size * power for size in (1, 2, 5, 10) if size * power * 5.001 >= high - low)
        first, last = math.floor(low / step + 1e-4), math.ceil(high / step - 1e-4)
        return cls(title, first * step, step, last - first, unit)

    @property
    def high(self) -> float:
        return self.low + self.step * self.steps

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Each one's place in percent, and its label."""
        values = (round(self.low / self.step + i) * self.step for i in range(self.steps + 1))
        labels = (f"{value:,.7g}{self.unit}".replace("-", "−") for value in values)
        return [(round(100 * i / self.steps, 2), label) for i, label in enumerate(labels)]

    def place(self, values: ArrayLike) -> Floats:
        """On the SVG square. What lies beyond an end is put at that end."""
        return np.asarray(np.interp(np.asarray(values, dtype=float), (self.low, self.high), (0, _SIDE)))


class TimeAxis(Axis):
    """An axis of seconds since 1970."""

    @classmethod
    def between(cls, first: float, last: float) -> "TimeAxis":
        step = next((step for step in _CLOCK_STEPS if 5 * step >= last - first), 3650 * _DAY)
        low = first - first % min(step, _DAY)
        return cls(f"UTC, from {datetime.fromtimestamp(low, UTC):%Y-%m-%d}", low, step, math.ceil((last - low) / step))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        forms = {60: "%H:%M:%S", 43_200: "%H:%M", _DAY: "%a %H:%M", 91 * _DAY: "%b %d", math.inf: "%b %Y"}
        form = next(form for below, form in forms.items() if self.step < below)
        moments = (datetime.fromtimestamp(self.low + i * self.step, UTC) for i in range(self.steps + 1))
        return [(round(100 * i / self.steps, 2), f"{moment:{form}}") for i, moment in enumerate(moments)]


@dataclass(frozen=True)
class RunAxis(Axis):
    """An axis with a place for each run, at 0, 1, 2 and so on. Only a few are labelled."""

    names: Sequence[str] = ()

    @property
    def ticks(self) -> list[tuple[float, str]]:
        places = range(len(self.names) - 1, -1, -math.ceil(len(self.names) / _MOST_NAMED_RUNS))
        return [(round(100 * (i - self.low) / self.steps, 2), self.names[i]) for i in reversed(places)]


class Layer(NamedTuple):
    """Marks of one kind, in the units of the chart's axes."""

    shape: Literal["bars", "dots", "lines", "area"]
    style: str
    """Classes of report.css."""
    xs: ArrayLike
    """For bars, their edges. For lines, [point] or [line, point]."""
    ys: ArrayLike
    name: str = ""
    """For the legend."""


@dataclass(frozen=True)
class Chart:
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
    """The values of some rows, with a name for the legend."""

    name: str
    style: str
    values: Floats
    """[row] for a histogram, and [axis, row] for a scatter."""


def histogram(
    title: str, about: str, samples: Sequence[ValueGroup], guides: Mapping[str, float] = {}, whole: int | None = None
) -> list[Chart]:
    """The share of each sample's rows, or of `whole` rows, in each bin. No chart where no row has a value."""
    samples = [one._replace(values=one.values[np.isfinite(one.values)]) for one in samples]
    every = np.concatenate([one.values for one in samples])
    if not len(every):
        return []
    x = Axis.over(about, [*_bulk(every), *guides.values()])
    edges = np.linspace(x.low, x.high, x.steps * (2 if len(every) < 150 else 5) + 1)
    shares = [
        100 * np.histogram(one.values.clip(x.low, x.high), edges)[0] / (whole or len(one.values) or 1)
        for one in samples
    ]
    y = Axis.over("share of rows", [0, np.max(shares)], "%")
    layers = [Layer("bars", f"bars {one.style}", edges, ys, one.name) for one, ys in zip(samples, shares, strict=True)]
    layers += _guides(guides, y)
    said = [_middle(one) for one in samples if len(one.values)]
    if beyond := int(((every < x.low - x.step / 100) | (every > x.high + x.step / 100)).sum()):
        said.append(f"The end bars also hold {beyond:,} that lie further out.")
    return [Chart(title, x, y, layers, " ".join(said))]


def precision_and_recall(sides: Sequence[tuple[str, str, Mapping[str, Floats]]]) -> Iterator[Chart]:
    """For each metric that has both. A side is a name, a style and each score's values."""
    scores = sides[0][2]
    for label in dict.fromkeys(name.partition(".")[0] for name in scores):
        for up, across in _PRECISION_AND_RECALL:
            names = f"{label}.{across}", f"{label}.{up}"
            if not all(name in scores for name in names):
                continue
            samples = [ValueGroup(name, style, np.array([own[key] for key in names])) for name, style, own in sides]
            samples = [one._replace(values=one.values[:, np.isfinite(one.values).all(axis=0)]) for one in samples]
            if not (every := np.concatenate([one.values for one in samples], axis=1)).size:
                continue
            x, y = Axis.over(f"{across}: less is left out →", every), Axis.over(f"{up}: less is added ↑", every)
            layers = [Layer("lines", "guide", [x.low, x.high], [y.low, y.high])]
            layers += [layer for one in samples for layer in _dots(one, x, y)]
            omits, adds = (int((a < b).sum()) for a, b in (samples[-1].values, samples[-1].values[::-1]))
            whose = f" of {samples[-1].name}" if len(samples) > 1 else ""
            caption = f"Rows{whose} that mostly leave out (above the line): {omits:,}. That mostly add: {adds:,}."
            yield Chart(label, x, y, layers, caption)


def curve(
    title: str, axes: tuple[str, str], points: Sequence[tuple[float, Mapping[str, Any]]], guides: Mapping[str, float]
) -> list[Chart]:
    """A line through figures that each have a value and an interval."""
    if not points:
        return []
    across, values = [at for at, _ in points], _with_ends([figure for _, figure in points])
    x, y = Axis.over(axes[0], [*across, *guides.values()]), Axis.over(axes[1], values)
    layers = [*_estimates(np.array(across), values), *_guides(guides, y)]
    caption = f"From the lowest scores to the highest, it goes from {values[0, 0]:.3g} to {values[-1, 0]:.3g}."
    return [Chart(title, x, y, layers, caption)]


def run_trend(
    title: str, about: str, names: Sequence[str], points: Mapping[int, Mapping[str, Any]], caption: str
) -> Chart:
    """A score from run to run. `points` has a figure for some places in `names`, with the `change` that it shows."""
    across, values = np.array(list(points), float), _with_ends(list(points.values()))
    x, y = RunAxis("run, oldest first", -0.5, 1, len(names), names=names), Axis.over(about, values)
    layers = _estimates(across, values)
    for change, tone in ("worse", "bad"), ("better", "good"):
        moved = np.array([point["change"] == change for point in points.values()])
        if moved.any():
            layers.append(Layer("dots", f"dots {tone} large", across[moved], values[moved, 0], f"clearly {change}"))
    return Chart(title, x, y, layers, caption)


def window_trend(
    title: str,
    x: Axis,
    across: Floats,
    values: Floats,
    ends: Floats,
    baseline: float,
    alerts: tuple[NDArray[np.bool_], NDArray[np.bool_]],
    caption: str,
) -> Chart:
    """`ends` are the intervals [low or high, point]. `alerts` mark where one was raised, and where one stood."""
    y = Axis.over("mean of rows", [*values, *np.quantile(ends, (0.02, 0.98)), baseline])
    (lows, highs), (raised, standing), few = ends, alerts, len(across) <= _MOST_DOTS
    layers = [
        Layer("area", "band", np.append(across, across[::-1]), np.append(lows, highs[::-1])),
        Layer("lines", "guide level", [x.low, x.high], [baseline, baseline], "baseline"),
        Layer("lines", "line" if few else "line thin", across, values),
    ]
    if few:
        layers.append(Layer("dots", "dots new small", across, values))
    if raised.any():
        layers += [
            Layer("dots", "dots bad small", across[standing], values[standing]),
            Layer("lines", "alarm", [[at, at] for at in across[raised]], [[y.low, y.high]] * raised.sum(), "alert"),
            Layer("dots", "dots bad", across[raised], values[raised]),
        ]
    return Chart(title, x, y, layers, caption)


def _with_ends(figures: Sequence[Mapping[str, Any]]) -> Floats:
    """[figure, value or low or high]. A figure with no interval has its value for both ends."""
    values = np.array([[figure[key] for key in ("value", "low", "high")] for figure in figures], dtype=float)
    return np.where(np.isnan(values), values[:, :1], values)


def _estimates(across: Floats, values: Floats) -> list[Layer]:
    """A line through the values of `_with_ends`, with a whisker for each interval."""
    return [
        Layer("lines", "whiskers", np.column_stack([across, across]), values[:, 1:]),
        Layer("lines", "line", across, values[:, 0]),
        Layer("dots", "dots new many", across, values[:, 0]),
    ]


def _guides(guides: Mapping[str, float], y: Axis) -> list[Layer]:
    return [Layer("lines", "guide", [at, at], [y.low, y.high], name) for name, at in guides.items()]


def _middle(sample: ValueGroup) -> str:
    low, median, high = (f"{value:,.4g}".replace("-", "−") for value in np.quantile(sample.values, (0.05, 0.5, 0.95)))
    if sample.name:
        return f"Median of {sample.name}: {median}."
    return f"The median is {median}. The middle 90% of rows lie between {low} and {high}."


def _bulk(values: Floats) -> tuple[float, float]:
    """The range without far outliers, one of which would squeeze all else into one bar."""
    low, high = np.quantile(values, (0.05, 0.95))
    reach = 3 * (high - low) or np.inf
    return max(values.min(), low - reach), min(values.max(), high + reach)


def _dots(sample: ValueGroup, x: Axis, y: Axis) -> Iterator[Layer]:
    """One row stands for all in its cell of a fine grid, and is drawn stronger the more they are."""
    across, up = x.place(sample.values[0]), y.place(sample.values[1])
    cells = (across * _CELLS // _SIDE) * (_CELLS + 1) + up * _CELLS // _SIDE
    _, first, counts = np.unique(cells, return_index=True, return_counts=True)
    crowded = counts > max(1, counts.max(initial=0) / 8)
    size = "small" if len(first) > 400 else ""
    for style, some, name in (("few", first[~crowded], sample.name), ("many", first[crowded], "")):
        yield Layer("dots", f"dots {sample.style} {style} {size}", sample.values[0, some], sample.values[1, some], name)
