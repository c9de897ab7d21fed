"""`textgauge calibrate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.exit_status import GATE_INCONCLUSIVE, printed_if_report_fails, stoppable
from textgauge.cli.options import SummaryFormat, option


@options.takes(*options.READING, *options.RUNTIME, *options.CACHE, "overwrite", "config", "quiet")
def calibrate(
    context: typer.Context,
    data: Annotated[Path, Argument(metavar="DATA", help="A data file with ratings, or a stored run of one.")],
    human: Annotated[
        list[str], option("--human", metavar="COLUMN", help="Ratings or yes/no labels. Repeat it for several people.")
    ],
    metrics: options.Metrics = None,
    human_lower_is_better: Annotated[
        bool, Option("--human-lower-is-better", help="The ratings count faults, or yes marks a bad row.")
    ] = False,
    cluster: options.Cluster = None,
    system: Annotated[
        str | None, option("--system", metavar="COLUMN", help="Which system wrote each row. Default: system.")
    ] = None,
    by: options.By = None,
    max_error: Annotated[
        float | None,
        option(
            metavar="SHARE", help="Choose accept and reject thresholds that err on at most this share, such as 0.05."
        ),
    ] = None,
    policy_out: Annotated[
        Path | None, option(metavar="FILE", help="Write those thresholds as a policy. Its llm table is kept.")
    ] = None,
    report: Annotated[
        Path | None, option("--report", metavar="FILE", help="Write an HTML page, as `textgauge report` does.")
    ] = None,
    format: Annotated[SummaryFormat, Option(help="json also has every slice and curve.")] = SummaryFormat.TABLE,
    out: Annotated[Path | None, option(metavar="RUN", help="Store the scores in this folder, or resume it.")] = None,
    **_: object,
) -> None:
    """Tell which metrics agree with people, and how well.

    The exit status is 3 if no thresholds can be shown to keep to --max-error.
    """
    shared, typed = options.shared(context), options.typed(context)

    from textgauge.jobs.calibrate import job
    from textgauge.jobs.calibrate.ratings import RowValues
    from textgauge.render import results

    if data.is_dir():
        # textgauge.toml says how to read and score a data file, and must not stand in the way of a run.
        metrics = metrics if "metrics" in typed else None
        for name in job.FOR_UNSCORED_ROWS:
            if ("columns" if name == "fields" else name) not in typed:
                del shared[name]

    with stoppable("Run the same command to resume." if out else ""):
        with printed_if_report_fails(format):
            calibration = job.calibrate(
                data,
                list(map(RowValues, human)),
                metrics=metrics or None,
                cluster=cluster,
                system=system,
                by=by or (),
                human_lower_is_better=human_lower_is_better,
                max_error=max_error,
                policy_out=policy_out,
                report=report,
                out=out,
                **shared,
            )
        results.write(calibration, sys.stdout, format)
    if max_error is not None and not calibration.policy:
        raise typer.Exit(GATE_INCONCLUSIVE)
