"""`textgauge train`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.exit_status import stoppable
from textgauge.cli.options import SummaryFormat, option, pairs
from textgauge.core.errors import SettingsError


class Task(StrEnum):
    JUDGE = "judge"
    RATING = "rating"
    FACTS = "facts"


def train(
    data: Annotated[Path, Argument(metavar="DATA", help="Rows as `score` reads them, with labels or ratings.")],
    task: Annotated[
        Task,
        Option(
            help="judge: right and wrong answers. rating: quality on any scale. facts: faithfulness to a source.",
            show_default=False,
        ),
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
    validation: Annotated[
        Path | None, option(metavar="FILE", help="For facts: rows to stop and calibrate by, not a part of DATA.")
    ] = None,
    base: Annotated[str | None, option(metavar="MODEL", help="Start from this model, not the built-in one.")] = None,
    rubric: Annotated[
        Path | None, option(metavar="FILE", help="What the raters were told. The model records its hash.")
    ] = None,
    synthetic: Annotated[
        float | None, option(metavar="N", help="Examples to make for each question, rated row or faithful answer.")
    ] = None,
    epochs: Annotated[int | None, option(metavar="N", help="The most passes over the rows.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Decides the split and the order of the rows.")] = 0,
    format: Annotated[SummaryFormat, Option(help="How to print the result.")] = SummaryFormat.TABLE,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    keep_reasoning: options.KeepReasoning = False,
    device: options.Device = "auto",
    threads: options.Threads = None,
    config: options.Config = None,
    quiet: options.Quiet = False,
) -> None:
    """Train a metric on your own labels or ratings."""
    runtime = options.start_runtime(device, "fp32", threads, None, quiet)

    from textgauge.jobs.train.job import Job, TrainingObserver
    from textgauge.render.training import TrainingDisplay, write_training
    from textgauge.rows import Dataset, read_file

    observer = TrainingObserver() if quiet else TrainingDisplay()
    if validation and task is not Task.FACTS:
        raise SettingsError(f"--validation is for --task facts. Leave it out: --task {task} sets rows of DATA aside.")

    def read(path: Path) -> Dataset:
        rows = read_file(
            path,
            columns=pairs("--column", columns),
            encoding=encoding,
            sheet=sheet,
            unanswered=task is Task.JUDGE,
            keep_reasoning=keep_reasoning,
        )
        for message in rows.warnings:
            observer.warn(message)
        return rows

    job = Job(
        out=out,
        runtime=runtime,
        base=base,
        human=tuple(human or ()),
        validation=read(validation) if validation else None,
        rubric=rubric,
        synthetic=synthetic,
        cluster=cluster,
        epochs=epochs,
        seed=seed,
        observer=observer,
    )
    rows = read(data)
    with stoppable("Run the same command to resume."):
        from textgauge.jobs.train.facts.task import train_facts
        from textgauge.jobs.train.judge.task import train_judge
        from textgauge.jobs.train.rating.task import train_rating

        manifest = {Task.JUDGE: train_judge, Task.RATING: train_rating, Task.FACTS: train_facts}[task](rows, job)
        write_training(manifest, out, sys.stdout, as_json=format is SummaryFormat.JSON)
