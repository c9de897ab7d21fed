"""What each metric is, read from its own class."""

import inspect
from collections.abc import Mapping
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Table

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


def write_catalogue(metrics: Mapping[str, Mapping[str, Any]], file: TextIO) -> None:
    console = Console(file=file, highlight=False, markup=False, emoji=False, width=None if file.isatty() else 120)
    for kind, metric in metrics.items():
        console.print(kind, style="bold")
        console.print(metric["about"], end="\n\n")
        scores, settings = _table("score", "range", "direction"), _table("setting", "default", "meaning")
        for name, score in metric["scores"].items():
            ends = ("unbounded" if score[end] is None else f"{score[end]:g}" for end in ("low", "high"))
            scores.add_row(name, " to ".join(ends), f"{'higher' if score['higher_is_better'] else 'lower'} is better")
        for key, setting in metric["settings"].items():
            default = "" if setting["default"] is None else format_value(setting["default"])
            settings.add_row(f"{key}=<{setting['accepts']}>", default, setting["about"])
        for table in (scores, settings):
            console.print(table)
            console.line()


def _table(*headings: str) -> Table:
    table = Table(*headings, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.columns[0].no_wrap = True
    return table
