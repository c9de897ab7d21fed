"""What each metric is, read from its own class."""

import inspect
from collections.abc import Mapping
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from textgauge.core.metric import Metric
from textgauge.core.settings import settings_of
from textgauge.core.spec import format_value


def describe(metric: type[Metric]) -> dict[str, Any]:
    """Its scores and settings. A range's end is None where there is no bound."""
    default = metric()
    return {
        "about": "\n\n".join(" ".join(part.split()) for part in (inspect.getdoc(metric) or "").split("\n\n")),
        "needs": list(default.needs),
        "scores": {
            name: {"low": score.low, "high": score.high, "higher_is_better": score.higher_is_better}
            for name, score in zip(default.score_names, default.scores, strict=True)
        },
        "settings": {
            key: {"accepts": setting.accepts, "default": setting.default, "about": setting.about}
            for key, setting in settings_of(metric).items()
        },
    }


def write_list(metrics: Mapping[str, Mapping[str, Any]], file: TextIO) -> None:
    """Each metric in a few lines."""
    table = _table("metric", "range", "direction", "measures (settings)")
    table.columns[1].no_wrap = table.columns[2].no_wrap = True
    for kind, metric in metrics.items():
        main = next(iter(metric["scores"].values()))
        purpose = metric["about"].partition("\n")[0]
        keys = ", ".join(key for key in metric["settings"] if key != "name")
        table.add_row(
            kind, _range(main), _direction(main), Text.assemble(purpose, (f" ({keys})" if keys else "", "dim"))
        )
    console = _console(file)
    console.print(table)
    console.print("\nFor one metric in full: textgauge metrics NAME")


def write_details(metrics: Mapping[str, Mapping[str, Any]], file: TextIO) -> None:
    console = _console(file)
    for kind, metric in metrics.items():
        console.print(kind, style="bold")
        console.print(metric["about"], end="\n\n")
        scores, settings = _table("score", "range", "direction"), _table("setting", "default", "meaning")
        for name, score in metric["scores"].items():
            scores.add_row(name, _range(score), _direction(score))
        for key, setting in metric["settings"].items():
            default = "" if setting["default"] is None else format_value(setting["default"])
            settings.add_row(f"{key}=<{setting['accepts']}>", default, setting["about"])
        for table in (scores, settings):
            console.print(table)
            console.line()


def _range(score: Mapping[str, Any]) -> str:
    low, high = score["low"], score["high"]
    if low is None:
        return "any" if high is None else f"up to {high:g}"
    return f"from {low:g}" if high is None else f"{low:g} to {high:g}"


def _direction(score: Mapping[str, Any]) -> str:
    return f"{'higher' if score['higher_is_better'] else 'lower'} is better"


def _console(file: TextIO) -> Console:
    return Console(file=file, highlight=False, markup=False, emoji=False, width=None if file.isatty() else 120)


def _table(*headings: str) -> Table:
    table = Table(*headings, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.columns[0].no_wrap = True
    return table
