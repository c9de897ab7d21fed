"""Charts as SVG paths on a square of 1,000 units, which the page stretches to any width. Each counts every row."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from textgauge.core.metric import Floats

_SIDE = 1000
_CELLS = 70
_MOST_DOTS = 100
_DAY = 86_400
_CLOCK_STEPS = (1, 10, 60, 300, 900, *(n * 3600 for n in (1, 3, 6, 12)), *(n * _DAY for n in (1, 3, 7, 28, 91, 365)))
_SAME_QUESTIONS = (("precision", "recall"), ("supported", "covered"))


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
        return np.asarray(np.interp(np.asarray(values, dtype=float), (self.low, self.high), (0, _SIDE)))


class Clock(Axis):
    """Of seconds since 1970."""

    @classmethod
    def between(cls, first: float, last: float) -> "Clock":
        step = next((step for step in _CLOCK_STEPS if 5 * step >= last - first), 3650 * _DAY)
        low = first - first % min(step, _DAY)
        return cls(f"UTC, from {datetime.fromtimestamp(low, UTC):%Y-%m-%d}", low, step, math.ceil((last - low) / step))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        forms = {60: "%H:%M:%S", 43_200: "%H:%M", _DAY: "%a %H:%M", 91 * _DAY: "%b %d", math.inf: "%b %Y"}
        form = next(form for below, form in forms.items() if self.step < below)
        moments = (datetime.fromtimestamp(self.low + i * self.step, UTC) for i in range(self.steps + 1))
        return [(round(100 * i / self.steps, 2), f"{moment:{form}}") for i, moment in enumerate(moments)]


class Layer(NamedTuple):
    style: str
    """Classes of report.css."""
    path: str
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


class Series(NamedTuple):
    name: str
    style: str
    values: Floats
    """[row] for a histogram, and [axis, row] for a scatter."""


def histogram(
    title: str, about: str, series: Sequence[Series], guides: Mapping[str, float] = {}, whole: int | None = None
) -> list[Chart]:
    """The share of each series' rows, or of `whole` rows, in each bin. No chart where no row has a value."""
    series = [one._replace(values=one.values[np.isfinite(one.values)]) for one in series]
    every = np.concatenate([one.values for one in series])
    if not len(every):
        return []
    x = Axis.over(about, [*_bulk(every), *guides.values()])
    edges = np.linspace(0, _SIDE, x.steps * (2 if len(every) < 150 else 5) + 1)
    shares = [100 * np.histogram(x.place(one.values), edges)[0] / (whole or len(one.values) or 1) for one in series]
    y = Axis.over("share of rows", [0, np.max(shares)], "%")
    layers = [
        Layer(f"bars {one.style}", _bars(edges, y.place(share)), one.name)
        for one, share in zip(series, shares, strict=True)
    ]
    layers += [Layer("guide", _line(x.place([at, at]), [0, _SIDE]), name) for name, at in guides.items()]
    said = [_middle(one) for one in series if len(one.values)]
    if beyond := int(((every < x.low - x.step / 100) | (every > x.high + x.step / 100)).sum()):
        said.append(f"The end bars also hold {beyond:,} that lie further out.")
    return [Chart(title, x, y, layers, " ".join(said))]


def precision_and_recall(sides: Sequence[tuple[str, str, Mapping[str, Floats]]]) -> Iterator[Chart]:
    """For each metric that has both. A side is a name, a style and each score's values."""
    scores = sides[0][2]
    for label in dict.fromkeys(name.partition(".")[0] for name in scores):
        for up, across in _SAME_QUESTIONS:
            names = f"{label}.{across}", f"{label}.{up}"
            if not all(name in scores for name in names):
                continue
            series = [Series(name, style, np.array([own[key] for key in names])) for name, style, own in sides]
            series = [one._replace(values=one.values[:, np.isfinite(one.values).all(axis=0)]) for one in series]
            if not (every := np.concatenate([one.values for one in series], axis=1)).size:
                continue
            x, y = Axis.over(f"{across}: less is left out →", every), Axis.over(f"{up}: less is added ↑", every)
            layers = [Layer("guide", _line([0, _SIDE], [0, _SIDE]))]
            layers += [layer for one in series for layer in _dots(one, x, y)]
            omits, adds = (int((a < b).sum()) for a, b in (series[-1].values, series[-1].values[::-1]))
            whose = f" of {series[-1].name}" if len(series) > 1 else ""
            caption = f"Rows{whose} that mostly leave out (above the line): {omits:,}. That mostly add: {adds:,}."
            yield Chart(label, x, y, layers, caption)


def curve(
    title: str, axes: tuple[str, str], points: Sequence[tuple[float, Mapping[str, Any]]], guides: Mapping[str, float]
) -> list[Chart]:
    """A line through figures that each have a value and an interval."""
    if not points:
        return []
    across = [at for at, _ in points]
    values = np.array([[figure[key] for key in ("value", "low", "high")] for _, figure in points], dtype=float)
    values = np.where(np.isnan(values), values[:, :1], values)
    x, y = Axis.over(axes[0], [*across, *guides.values()]), Axis.over(axes[1], values)
    xs, ys = x.place(across), y.place(values)
    layers = [
        Layer("whiskers", "".join(_line([at, at], ends[1:]) for at, ends in zip(xs, ys, strict=True))),
        Layer("line", _line(xs, ys[:, 0])),
        Layer("dots new many", _points(xs, ys[:, 0])),
        *(Layer("guide", _line(x.place([at, at]), [0, _SIDE]), name) for name, at in guides.items()),
    ]
    caption = f"From the lowest scores to the highest, it goes from {values[0, 0]:.3g} to {values[-1, 0]:.3g}."
    return [Chart(title, x, y, layers, caption)]


def trend(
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
    xs, ys, (lows, highs), (raised, standing) = x.place(across), y.place(values), y.place(ends), alerts
    few = len(xs) <= _MOST_DOTS
    layers = [
        Layer("band", _line(np.append(xs, xs[::-1]), np.append(lows, highs[::-1]))),
        Layer("guide level", _line([0, _SIDE], y.place([baseline, baseline])), "baseline"),
        Layer("line" if few else "line thin", _line(xs, ys)),
        Layer("dots new small", _points(xs, ys) if few else ""),
    ]
    if raised.any():
        layers += [
            Layer("dots bad small", _points(xs[standing], ys[standing])),
            Layer("alarm", "".join(_line([at, at], [0, _SIDE]) for at in xs[raised]), "alert"),
            Layer("dots bad", _points(xs[raised], ys[raised])),
        ]
    return Chart(title, x, y, layers, caption)


def _middle(series: Series) -> str:
    low, median, high = (f"{value:,.4g}".replace("-", "−") for value in np.quantile(series.values, (0.05, 0.5, 0.95)))
    if series.name:
        return f"Median of {series.name}: {median}."
    return f"The median is {median}. The middle 90% of rows lie between {low} and {high}."


def _bulk(values: Floats) -> tuple[float, float]:
    """The range without far outliers, one of which would squeeze all else into one bar."""
    low, high = np.quantile(values, (0.05, 0.95))
    reach = 3 * (high - low) or np.inf
    return max(values.min(), low - reach), min(values.max(), high + reach)


def _dots(series: Series, x: Axis, y: Axis) -> Iterator[Layer]:
    """One row stands for all in its cell of a fine grid, and is drawn stronger the more they are."""
    across, up = x.place(series.values[0]), y.place(series.values[1])
    cells = (across * _CELLS // _SIDE) * (_CELLS + 1) + up * _CELLS // _SIDE
    _, first, counts = np.unique(cells, return_index=True, return_counts=True)
    crowded = counts > max(1, counts.max(initial=0) / 8)
    size = "small" if len(first) > 400 else ""
    for style, some, name in (("few", first[~crowded], series.name), ("many", first[crowded], "")):
        yield Layer(f"dots {series.style} {style} {size}", _points(across[some], up[some]), name)


def _points(xs: Floats, ys: Floats) -> str:
    # A line of no length keeps its round cap round, however the chart is stretched.
    return "".join(f"M{x:.0f} {_SIDE - y:.0f}h.01" for x, y in zip(xs, ys, strict=True))


def _line(xs: Floats | Sequence[float], ys: Floats | Sequence[float]) -> str:
    return "M" + "L".join(f"{x:.0f} {_SIDE - y:.0f}" for x, y in zip(xs, ys, strict=True))


def _bars(edges: Floats, heights: Floats) -> str:
    # One row in 100,000 must still show.
    return "".join(
        f"M{left + 3:.0f} {_SIDE}v{-max(height, 6):.0f}H{right - 3:.0f}V{_SIDE}z"
        for left, right, height in zip(edges, edges[1:], heights, strict=False)
        if height
    )
