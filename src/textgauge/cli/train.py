"""`textgauge train`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.options import SummaryFormat, Texts, option
from textgauge.cli.output import print_result


@options.takes(*options.READING, "device", "threads", "config", "quiet")
def train(
    data: Annotated[Path, Argument(metavar="DATA", help="Rows as `score` reads them, with labels or ratings.")],
    task: Annotated[
        Literal["judge", "rating", "facts"],
        Option(
            help="judge: right and wrong answers. rating: quality on any scale. facts: faithfulness to a source.",
            show_default=False,
        ),
    ],
    out: Annotated[Path, option(metavar="MODEL", help="The folder for the model. The same command resumes.")],
    human: Annotated[
        Texts,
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
    format: Annotated[SummaryFormat, Option(help="How to print the result.")] = "table",
    **shared: Any,
) -> None:
    """Train a metric on your own labels or ratings."""

    from textgauge.jobs.train.job import train

    call = partial(
        train,
        data,
        task=task,
        out=out,
        human=human,
        cluster=cluster,
        validation=validation,
        base=base,
        rubric=rubric,
        synthetic=synthetic,
        epochs=epochs,
        seed=seed,
        **shared,
    )
    print_result(call, format, "Run the same command to resume.")
