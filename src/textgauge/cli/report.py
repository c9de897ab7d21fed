"""`textgauge report`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.exit_status import stoppable
from textgauge.cli.options import option, pairs


def report(
    context: typer.Context,
    runs: Annotated[
        list[Path],
        Argument(
            metavar="RUN...", help="A run, runs to compare, a monitor's store, or the JSON of compare or calibrate."
        ),
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The page to write.")] = Path("report.html"),
    by: options.By = None,
    cluster: options.Cluster = None,
    minimum: Annotated[
        list[str] | None, option("--min", metavar="SCORE=X", help="One run: it passes if shown to score at least X.")
    ] = None,
    maximum: Annotated[
        list[str] | None, option("--max", metavar="SCORE=X", help="One run: it passes if shown to score at most X.")
    ] = None,
    max_drop: Annotated[
        list[str] | None,
        option("--max-drop", metavar="SCORE=X", help="Comparison: it passes if shown to worsen by at most X."),
    ] = None,
    max_flips: Annotated[
        list[str] | None,
        option(
            "--max-flips", metavar="SCORE=N", help="Comparison: it fails if more than N rows went from pass to fail."
        ),
    ] = None,
    unpaired: Annotated[bool, Option("--unpaired", help="Comparison: the runs have different rows.")] = False,
    baseline: Annotated[
        str | None, option("--baseline", metavar="NAME", help="Comparison: the base. Default: the first.")
    ] = None,
    rank: Annotated[bool, Option("--rank", help="Comparison: put all the systems in order.")] = False,
    human: Annotated[
        list[str] | None, option("--human", metavar="COLUMN", help="Calibrate against these ratings or yes/no labels.")
    ] = None,
    human_lower_is_better: Annotated[
        bool, Option("--human-lower-is-better", help="Calibration: the ratings count faults.")
    ] = False,
    system: Annotated[
        str | None, option("--system", metavar="COLUMN", help="Calibration: who wrote each row. Default: system.")
    ] = None,
    overwrite: options.Overwrite = False,
    config: options.Config = None,
    quiet: options.Quiet = False,
) -> None:
    """Write stored runs as one HTML page.

    It shows a run, a comparison, a calibration or a monitor's trend, and needs no model.
    The exit status is 0 whatever the verdict. To gate as well, use compare --report.
    """
    options.shared(context)

    from textgauge.jobs import report as job

    given: dict[str, Any] = {
        "by": by,
        "cluster": cluster,
        "min": pairs("--min", minimum),
        "max": pairs("--max", maximum),
        "max_drop": pairs("--max-drop", max_drop),
        "max_flips": pairs("--max-flips", max_flips),
        "unpaired": unpaired,
        "baseline": baseline,
        "rank": rank,
        "human": human,
        "human_lower_is_better": human_lower_is_better,
        "system": system,
    }
    # textgauge.toml has defaults for every kind of page. Only those that suit this one are passed on.
    typed = {name.removesuffix("imum") for name in options.typed(context)}
    wanted = typed.union(job.PAGE_OPTIONS[job.page_kind(runs, typed)])
    with stoppable():
        print(job.report(runs, out=out, overwrite=overwrite, **{key: given[key] for key in given if key in wanted}))
