"""`textgauge train`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.exit_status import stoppable
from textgauge.cli.options import SummaryFormat, option, pairs


class Task(StrEnum):
    JUDGE = "judge"
    RATING = "rating"


def train(
    data: Annotated[Path, Argument(metavar="DATA", help="Rows as `score` reads them, with labels or ratings.")],
    task: Annotated[
        Task, Option(help="judge: right and wrong answers. rating: quality on any scale.", show_default=False)
    ],
    out: Annotated[Path, option(metavar="MODEL", help="The folder for the model. The same command resumes.")],
    human: Annotated[
        list[str] | None,
        option(
            metavar="COLUMN", help="The labels or ratings. Repeat it for each person. Default: rating, human or label."
        ),
    ] = None,
    cluster: Annotated[
        str | None, option(metavar="COLUMN", help="Keep rows that share its value on one side of the split.")
    ] = None,
    base: Annotated[str | None, option(metavar="MODEL", help="Start from this model, not the built-in one.")] = None,
    rubric: Annotated[
        Path | None, option(metavar="FILE", help="What the raters were told. The model records its hash.")
    ] = None,
    synthetic: Annotated[
        float | None, option(metavar="N", help="Examples to make for each question or rated row.")
    ] = None,
    epochs: Annotated[int | None, option(metavar="N", help="The most passes over the rows.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Decides the split and the order of the rows.")] = 0,
    format: Annotated[SummaryFormat, Option(help="How to print the result.")] = SummaryFormat.TABLE,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    config: options.Config = None,
    quiet: options.Quiet = False,
) -> None:
    """Train a metric on your own labels or ratings."""
    runtime = options.start_runtime(device, "fp32", threads, None, quiet)

    from textgauge.jobs.train.job import Job, TrainingObserver
    from textgauge.render.training import TrainingDisplay, write_training
    from textgauge.rows import read_file

    observer = TrainingObserver() if quiet else TrainingDisplay()
    job = Job(
        out=out,
        runtime=runtime,
        base=base,
        human=tuple(human or ()),
        rubric=rubric,
        synthetic=synthetic,
        cluster=cluster,
        epochs=epochs,
        seed=seed,
        observer=observer,
    )
    rows = read_file(
        data, columns=pairs("--column", columns), encoding=encoding, sheet=sheet, unanswered=task is Task.JUDGE
    )
    for message in rows.warnings:
        observer.warn(message)
    with stoppable("Run the same command to resume."):
        from textgauge.jobs.train.judge.task import train_judge
        from textgauge.jobs.train.rating.task import train_rating

        manifest = (train_judge if task is Task.JUDGE else train_rating)(rows, job)
        write_training(manifest, out, sys.stdout, as_json=format is SummaryFormat.JSON)
