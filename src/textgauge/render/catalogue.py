"""The list of metrics that the command `metrics` prints, read from each metric's own class."""

import inspect
import textwrap
from collections.abc import Mapping
from typing import Any, TextIO

from textgauge.core.metric import Metric
from textgauge.core.settings import settings_of
from textgauge.core.spec import format_value
from textgauge.render.document import Block, Entry, Note, Table
from textgauge.render.terminal import write_blocks
from textgauge.render.wording import direction, score_range

_TABLE_WIDTH, _PROSE_WIDTH = 120, 80


def describe(metric: type[Metric]) -> dict[str, Any]:
    """A metric's purpose, scores and settings, as JSON. A range's end is None where there is no bound."""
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


def write_list(metrics: Mapping[str, Entry], file: TextIO) -> None:
    """Write a table with a few lines on each metric, from what `describe` gave."""
    rows = []
    for kind, metric in metrics.items():
        purpose = metric["about"].partition("\n")[0]
        keys = ", ".join(key for key in metric["settings"] if key != "name")
        main_score = next(iter(metric["scores"].values()))
        rows.append([kind, *_range_and_direction(main_score), f"{purpose} ({keys})" if keys else purpose])
    table = Table("", ["metric", "range", "direction", "measures (settings)"], rows)
    write_blocks([table, Note(["For one metric in full: textgauge metrics NAME"])], file, _TABLE_WIDTH)


def write_details(metrics: Mapping[str, Entry], file: TextIO) -> None:
    """Write all that `describe` gave for each metric."""
    blocks: list[Block] = []
    for kind, metric in metrics.items():
        scores = [[name, *_range_and_direction(score)] for name, score in metric["scores"].items()]
        settings = [
            [f"{key}=<{one['accepts']}>", "" if one["default"] is None else format_value(one["default"]), one["about"]]
            for key, one in metric["settings"].items()
        ]
        blocks += [
            Note([kind], "strong"),
            *(Note(textwrap.wrap(paragraph, _PROSE_WIDTH)) for paragraph in metric["about"].split("\n\n")),
            Table("", ["score", "range", "direction"], scores),
            Table("", ["setting", "default", "meaning"], settings),
        ]
    write_blocks(blocks, file, _TABLE_WIDTH)


def _range_and_direction(score: Entry) -> list[str]:
    return [score_range(score["low"], score["high"]), direction(score["higher_is_better"])]
