"""`textgauge report`."""

from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from textgauge.cli import gates, options, outputs
from textgauge.cli.exit_status import stoppable
from textgauge.cli.options import option, pairs
from textgauge.core.errors import SettingsError
from textgauge.core.runtime import Runtime
from textgauge.render.text import printable

if TYPE_CHECKING:
    from textgauge.render.pages.page import Page

# The options that each kind of page takes, and when a page is of that kind.
_KINDS = {
    "run": ({"by", "cluster", "minimum", "maximum"}, "the page of one run"),
    "comparison": ({"by", "cluster", "max_drop", "unpaired", "baseline", "rank"}, "a comparison"),
    "calibration": ({"by", "cluster", "human", "human_lower_is_better", "system"}, "a calibration, with --human"),
    "monitor": (set(), "the page of a monitor's store"),
    "summary": (set(), "a JSON summary, whose figures are settled"),
}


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
    cluster: gates.Cluster = None,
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
    from textgauge.render.pages.page import require_place, write_page
    from textgauge.storage.monitor import is_store

    typed = options.typed(context)
    if len(runs) == 1 and runs[0].is_file() and runs[0].suffix.lower() == ".json":
        kind = "summary"
    elif len(runs) == 1 and is_store(runs[0]):
        kind = "monitor"
    elif len(runs) == 1 and human:
        kind = "calibration"
    else:
        kind = "comparison" if len(runs) > 1 or typed & {"max_drop", "unpaired", "baseline", "rank"} else "run"
    _refuse_others(context, kind, typed)
    require_place(out)
    outputs.check(context, "out")
    with stoppable():
        if kind == "summary":
            from textgauge.render.pages.summaries import summary_page

            page = summary_page(runs[0])
        elif kind == "monitor":
            from textgauge.jobs.monitor.history import load_history
            from textgauge.render.pages.monitor import monitor_page

            page = monitor_page(runs[0].resolve().name, load_history(runs[0]))
        elif kind == "calibration":
            page = _calibration(runs[0], by, cluster, human or [], not human_lower_is_better, system)
        elif kind == "comparison":
            page = _comparison(runs, by, cluster, pairs("--max-drop", max_drop), unpaired, baseline, rank)
        else:
            page = _run(runs[0], by, cluster, pairs("--min", minimum), pairs("--max", maximum))
        write_page(page, out, overwrite)
        gates.warn(() if quiet else page.warnings)
        print(printable(f"{page.verdict.word}: {page.verdict.headline}\nWrote {out}"))


def _refuse_others(context: typer.Context, kind: str, typed: Collection[str]) -> None:
    for parameter in context.command.params:
        fits = [words for takes, words in _KINDS.values() if parameter.name in takes]
        if fits and parameter.name in typed and parameter.name not in _KINDS[kind][0]:
            raise SettingsError(
                f"{parameter.opts[0]} is for {' or '.join(fits)}, and this is {_KINDS[kind][1]}. Leave it out, "
                "or give one run for its own page or a calibration, and several for a comparison."
            )


def _run(path: Path, by: list[str] | None, cluster: str | None, least: dict[str, str], most: dict[str, str]) -> "Page":
    from textgauge.analysis.gates import gates_for
    from textgauge.jobs.stored_runs import open_runs, slice_run, stored_slices
    from textgauge.render.pages.run import run_page

    ((name, run),) = open_runs([path]).items()
    limits = [*gates_for("min", least, run.signatures), *gates_for("max", most, run.signatures)]
    slice_run(run, by or stored_slices(run), cluster, limits)
    return run_page(name, run)


def _comparison(
    paths: list[Path],
    by: list[str] | None,
    cluster: str | None,
    limits: dict[str, str],
    unpaired: bool,
    baseline: str | None,
    rank: bool,
) -> "Page":
    from textgauge.jobs.compare.job import compare
    from textgauge.jobs.score.evaluation import evaluate
    from textgauge.jobs.stored_runs import open_runs, stored_slices
    from textgauge.render.pages.comparison import comparison_page

    runs = open_runs(paths)
    by = by or stored_slices(*runs.values())
    score = partial(evaluate, runtime=Runtime())
    return comparison_page(
        compare(
            runs,
            score,
            max_drop=limits,
            by=by,
            cluster=cluster,
            unpaired=unpaired,
            baseline=baseline,
            rank=rank,
            top=0,
            as_stored=True,
        )
    )


def _calibration(
    path: Path, by: list[str] | None, cluster: str | None, human: list[str], higher_is_better: bool, system: str | None
) -> "Page":
    from textgauge.jobs.calibrate.calibration import calibrate
    from textgauge.jobs.calibrate.ratings import Column, read_ratings
    from textgauge.jobs.stored_runs import open_runs, stored_slices
    from textgauge.render.pages.calibration import calibration_page

    ((name, run),) = open_runs([path]).items()
    ratings = read_ratings(
        run.rows,
        list(map(Column, human)),
        higher_is_better=higher_is_better,
        cluster=Column(cluster) if cluster else None,
        system=Column(system) if system else None,
        by=list(map(Column, by or stored_slices(run))),
    )
    return calibration_page(name, calibrate(run, ratings).summary, run, ratings)
