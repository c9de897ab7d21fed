"""The commands that read stored runs, and need no model: `report`, `history`, `export` and `review`."""

import shlex
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.options import SummaryFormat, Texts, option, pairs
from textgauge.cli.output import print_result, stoppable
from textgauge.core.printable import printable


@options.takes(
    *options.CALIBRATING, *options.GROUPING, "min", "max", *options.COMPARING, "overwrite", "config", "quiet"
)
def report(
    context: typer.Context,
    runs: Annotated[
        list[Path],
        Argument(
            metavar="RUN...", help="A run, runs to compare, a monitor's store, or the JSON of compare or calibrate."
        ),
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The page to write.")] = Path("report.html"),
    human: Annotated[Texts, option(metavar="COLUMN", help="Calibrate against these ratings or yes/no labels.")] = None,
    **shared: Any,
) -> None:
    """Write stored runs as one HTML page.

    It shows a run, a comparison, a calibration or a monitor's trend, and needs no model. One run takes the options of
    score, several take those of compare, and --human those of calibrate.
    The exit status is 0 whatever the verdict. To gate as well, use compare --report.
    """
    from textgauge.jobs import report as job

    # textgauge.toml has defaults for every kind of page. Only those that suit this one are passed on.
    typed = options.given_on_command_line(context)
    wanted = {*job.PAGE_OPTIONS[job.page_kind(runs, typed)], *typed, "overwrite"}
    shared["human"] = human
    keywords = {key: value for key, value in shared.items() if key in wanted}
    with stoppable():
        print(job.report(runs, out=out, **keywords))


def history(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Stored runs, or a folder that holds them.")],
    metrics: Annotated[
        Texts, option("-m", "--metric", metavar="NAME", help="A metric or score to follow. Default: all.")
    ] = None,
    format: Annotated[SummaryFormat, Option(help="json also has each change's interval.")] = "table",
    report: Annotated[Path | None, option(metavar="FILE", help="Write an HTML page with trend charts.")] = None,
    overwrite: options.Overwrite = False,
    quiet: options.Quiet = False,
) -> None:
    """Show runs in time order, and where each score really moved."""
    from textgauge.jobs import history as job

    print_result(partial(job.history, runs, metrics=metrics or (), report=report, overwrite=overwrite), format)


def export(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Folders that score --out or monitor --store wrote.")],
    out: Annotated[Path, option(metavar="DIR", help="The folder for the tables. An earlier export there is replaced.")],
    format: Annotated[Literal["parquet", "csv"], Option(help="parquet keeps types and whole texts.")] = "parquet",
    by: options.By = None,
    min: Annotated[Texts, option(metavar="SCORE=X", help="A row has passed if its score is at least X.")] = None,
    max: Annotated[Texts, option(metavar="SCORE=X", help="A row has passed if its score is at most X.")] = None,
    overwrite: options.Overwrite = False,
    quiet: options.Quiet = False,
) -> None:
    """Write stored runs as tables for Power BI, Excel or DuckDB."""
    from textgauge.jobs.export import job

    least, most = pairs("--min", min), pairs("--max", max)
    with stoppable():
        print(job.export(runs, out=out, format=format, by=by or (), min=least, max=most, overwrite=overwrite))


class Pick(StrEnum):
    """The kinds of row that `review` can pick. Typer takes no list of a Literal."""

    LOWEST = "lowest"
    THRESHOLD = "threshold"
    DISAGREE = "disagree"
    UNSCORED = "unscored"


def review(
    run: Annotated[Path, Argument(metavar="RUN", help="A folder that `textgauge score --out` wrote.")],
    out: Annotated[Path, option(metavar="FILE", help="A .csv or .xlsx file.")],
    top: Annotated[int, Option(metavar="N", min=0, help="How many rows to pick.")] = 50,
    picks: Annotated[
        list[Pick] | None,
        Option("--pick", show_default=False, help="Which rows. Repeat it for a mix. Default: each kind that applies."),
    ] = None,
    scores: Annotated[
        Texts, option("--score", metavar="SCORE", help="The scores to go by. Default: one of each metric.")
    ] = None,
    thresholds: Annotated[
        Texts, option("--threshold", metavar="SCORE=X", help="Pick the rows whose score is nearest to X.")
    ] = None,
    sample: Annotated[
        int | None, option("--random", metavar="N", min=0, help="The size of the random sample. Default: as --top.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="Another seed draws another sample.")] = 0,
    overwrite: options.Overwrite = False,
    quiet: options.Quiet = False,
) -> None:
    """Write a sheet of rows worth rating, and a random sample."""
    from textgauge.jobs import review as job

    with stoppable():
        found = job.review(
            run,
            out,
            top=top,
            pick=[pick.value for pick in picks or ()],
            score=scores or (),
            threshold=[given.rpartition("=")[::2] for given in thresholds or ()],
            random=sample,
            seed=seed,
            overwrite=overwrite,
        )
        name = printable(shlex.quote(str(out)))
        both = found.picked + found.sampled - len(found.records)
        metrics = printable(shlex.join(word for spec in found.metrics for word in ("-m", spec)))
        print(
            f"Wrote {len(found.records):,} of {found.total:,} rows to {name}: {found.picked:,} picked, "
            f"{found.sampled:,} drawn at random with seed {seed}, {both:,} of them both.\n"
            f"Fill in its rating column, and then run: textgauge calibrate {name} {metrics} --human rating"
        )
