"""`textgauge metrics`."""

import json
import sys
from enum import StrEnum
from typing import Annotated

import typer


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


def metrics(format: Annotated[Format, typer.Option(help="How to print the list.")] = Format.TABLE) -> None:
    """List each metric with its settings, range and direction."""
    from textgauge.metrics.registry import all_metrics
    from textgauge.report.catalogue import describe, write_catalogue

    described = {kind: describe(metric) for kind, metric in all_metrics().items()}
    if format is Format.JSON:
        print(json.dumps(described, indent=2))
    else:
        write_catalogue(described, sys.stdout)
