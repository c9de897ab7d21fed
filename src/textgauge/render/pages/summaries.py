"""The page of what `compare --format json` or `calibrate --format json` printed. It has figures, and no rows."""

import json
from pathlib import Path

from textgauge.core.errors import InputError
from textgauge.jobs.compare.job import Compared
from textgauge.render.pages.calibration import calibration_page
from textgauge.render.pages.comparison import comparison_page
from textgauge.render.pages.page import Page

_MOST_BYTES = 100_000_000


def summary_page(path: Path) -> Page:
    refused = InputError(
        f"{path} is not what compare or calibrate prints with --format json. "
        f"If it holds rows, score them first: textgauge score {path} --out RUN"
    )
    if path.stat().st_size > _MOST_BYTES:
        raise refused
    try:
        # From bytes, so that the UTF-16 of PowerShell's `>` is read too.
        summary = json.loads(path.read_bytes())
        if "recommendation" in summary:
            return calibration_page(path.stem, summary)
        return comparison_page(Compared(summary))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, StopIteration) as error:
        raise refused from error
