"""`textgauge metrics`."""

import json
import re
import sys
from typing import Annotated

import typer

from textgauge.cli.options import SummaryFormat, Texts


def metrics(
    names: Annotated[Texts, typer.Argument(metavar="[NAME]...", help="The metrics to describe in full.")] = None,
    format: Annotated[SummaryFormat, typer.Option(help="json always gives every detail.")] = "table",
) -> None:
    """List the metrics, or give one's scores and settings."""
    from textgauge.metrics.registry import all_metrics, metric_class
    from textgauge.render.catalogue import describe, write_details, write_list

    # A score's name or a whole spec leads to its metric too.
    chosen = [metric_class(re.split("[.:]", name)[0].lower()) for name in names or ()] or all_metrics().values()
    described = {metric.kind: describe(metric) for metric in chosen}
    if format == "json":
        print(json.dumps(described, indent=2))
    elif names:
        write_details(described, sys.stdout)
    else:
        write_list(described, sys.stdout)
