"""`textgauge review`."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.exit_status import stoppable
from textgauge.cli.options import option
from textgauge.core.printable import printable


class Pick(StrEnum):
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
        list[str] | None, option("--score", metavar="SCORE", help="The scores to go by. Default: one of each metric.")
    ] = None,
    thresholds: Annotated[
        list[str] | None, option("--threshold", metavar="SCORE=X", help="Pick the rows whose score is nearest to X.")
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
        name, both = printable(shlex.quote(str(out))), found.picked + found.sampled - len(found.records)
        metrics = printable(shlex.join(word for spec in found.metrics for word in ("-m", spec)))
        print(
            f"Wrote {len(found.records):,} of {found.total:,} rows to {name}: {found.picked:,} picked, "
            f"{found.sampled:,} drawn at random with seed {seed}, {both:,} of them both.\n"
            f"Fill in its rating column, and then run: textgauge calibrate {name} {metrics} --human rating"
        )
