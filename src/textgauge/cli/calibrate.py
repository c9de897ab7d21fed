"""`textgauge calibrate`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.options import SummaryFormat, option
from textgauge.cli.output import GATE_INCONCLUSIVE, print_result


@options.takes(*options.CALIBRATING, *options.GROUPING, "report", *options.SCORING)
def calibrate(
    context: typer.Context,
    data: Annotated[Path, Argument(metavar="DATA", help="A data file with ratings, or a stored run of one.")],
    human: Annotated[
        list[str], option(metavar="COLUMN", help="Ratings or yes/no labels. Repeat it for several people.")
    ],
    metrics: options.Metrics = None,
    max_error: Annotated[
        float | None,
        option(
            metavar="SHARE", help="Choose accept and reject thresholds that err on at most this share, such as 0.05."
        ),
    ] = None,
    policy_out: Annotated[
        Path | None, option(metavar="FILE", help="Write those thresholds as a policy. Its llm table is kept.")
    ] = None,
    format: Annotated[SummaryFormat, Option(help="json also has every slice and curve.")] = "table",
    out: Annotated[Path | None, option(metavar="RUN", help="Store the scores in this folder, or resume it.")] = None,
    **shared: Any,
) -> None:
    """Tell which metrics agree with people, and how well.

    The exit status is 3 if no thresholds can be shown to keep to --max-error.
    """
    typed = options.given_on_command_line(context)

    from textgauge.jobs.calibrate import job
    from textgauge.jobs.calibrate.ratings import RowValues

    if data.is_dir():
        # textgauge.toml says how to read and score a data file, and must not stand in the way of a run.
        metrics = metrics if "metrics" in typed else None
        for name in job.FOR_UNSCORED_ROWS:
            if name not in typed:
                del shared[name]

    call = partial(
        job.calibrate,
        data,
        list(map(RowValues, human)),
        metrics=metrics or None,
        max_error=max_error,
        policy_out=policy_out,
        out=out,
        **shared,
    )
    calibration = print_result(call, format, "Run the same command to resume." if out else "")
    if max_error is not None and not calibration.policy:
        raise typer.Exit(GATE_INCONCLUSIVE)
