"""`textgauge metrics`."""

import json
import sys
from typing import Annotated

import typer

from textgauge.cli.options import SummaryFormat


def metrics(
    format: Annotated[SummaryFormat, typer.Option(help="How to print the list.")] = SummaryFormat.TABLE,
) -> None:
    """List each metric with its settings, range and direction."""
    from textgauge.metrics.registry import all_metrics
    from textgauge.report.catalogue import describe, write_catalogue

    described = {kind: describe(metric) for kind, metric in all_metrics().items()}
    if format is SummaryFormat.JSON:
        print(json.dumps(described, indent=2))
    else:
        write_catalogue(described, sys.stdout)
