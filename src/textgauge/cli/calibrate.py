"""`textgauge calibrate`."""

import sys
import tomllib
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from textgauge.cli import gates, options, outputs
from textgauge.cli.exit_status import GATE_INCONCLUSIVE, stoppable
from textgauge.cli.options import SummaryFormat, option, pairs
from textgauge.core.errors import SettingsError, choices
from textgauge.render.text import printable

if TYPE_CHECKING:
    from textgauge.core.scored import Rows, Scored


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
    cluster: gates.Cluster = None,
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
    format: Annotated[SummaryFormat, Option(help="json also has every slice and curve.")] = SummaryFormat.TABLE,
    out: Annotated[Path | None, option(metavar="RUN", help="Store the scores in this folder, or resume it.")] = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    keep_reasoning: options.KeepReasoning = False,
    lang: options.Lang = None,
    device: options.Device = "auto",
    precision: options.Arithmetic = "fp32",
    threads: options.Threads = None,
    cache: options.Cache = None,
    cache_limit: options.CacheLimit = None,
    overwrite: options.Overwrite = False,
    config: options.Config = None,
    quiet: options.Quiet = False,
) -> None:
    """Tell which metrics agree with people, and how well.

    The exit status is 3 if no thresholds can be shown to keep to --max-error.
    """
    if policy_out and max_error is None:
        raise SettingsError("--policy-out needs a limit on the error. Add one, as in --max-error 0.05.")
    runtime = options.start_runtime(device, precision, threads, lang, quiet)

    from textgauge.jobs.calibrate import calibration
    from textgauge.jobs.calibrate.ratings import Column, Ratings, read_ratings
    from textgauge.jobs.calibrate.thresholds import require_settleable
    from textgauge.jobs.filter.policy_file import kept_part
    from textgauge.jobs.score.evaluation import evaluate
    from textgauge.jobs.score.loading import load_run
    from textgauge.jobs.score.rescoring import rescored
    from textgauge.metrics.registry import DEFAULT_METRIC, as_metrics
    from textgauge.render.calibration import WRITERS
    from textgauge.render.progress import ProgressDisplay
    from textgauge.rows import read_file

    def ratings_of(rows: "Rows") -> Ratings:
        ratings = read_ratings(
            rows,
            list(map(Column, human)),
            higher_is_better=not human_lower_is_better,
            cluster=Column(cluster) if cluster else None,
            system=Column(system) if system else None,
            by=list(map(Column, by or ())),
        )
        if max_error is not None:
            require_settleable(ratings, max_error)
        return ratings

    outputs.require_apart(context, "policy_out")
    has_llm = policy_out and "llm" in tomllib.loads(kept_part(policy_out, overwrite))
    with stoppable("Run the same command to resume." if out else ""):
        if data.is_dir():
            typed = options.typed(context)
            if refused := typed & {"out", "columns", "encoding", "sheet", "lang", "keep_reasoning"}:
                flag = min(refused).removesuffix("s").replace("_", "-")
                raise SettingsError(f"{data} is a run, which is scored already. Leave out --{flag}.")
            scored = load_run(data)
            wanted = metrics if metrics and "metrics" in typed else []
            labels = {name.partition(".")[0] for name in _stored_scores(scored, wanted)}
            ratings, said = ratings_of(scored.rows), []
            score = partial(evaluate, runtime=runtime, cache=options.open_cache(cache, cache_limit))
            scored = rescored(scored, score, only=labels or None)
            names = _stored_scores(scored, wanted)
        else:
            chosen = as_metrics(metrics or DEFAULT_METRIC)
            rows = read_file(
                data, columns=pairs("--column", columns), encoding=encoding, sheet=sheet, keep_reasoning=keep_reasoning
            )
            ratings, kept = ratings_of(rows), options.open_cache(cache, cache_limit)
            with nullcontext() if quiet else ProgressDisplay(len(rows), rows.characters) as observer:
                scored = evaluate(rows, chosen, runtime, out=out, cache=kept, observer=observer)
            names, said = [], scored.summary["warnings"]
        found = calibration.calibrate(scored, ratings, names, max_error)
        gates.warn(() if quiet else found.summary["warnings"][len(said) :])
        try:
            if policy_out and found.policy:
                found.save_policy(policy_out, overwrite=overwrite)
        finally:
            # A full disk must not lose the figures, nor a closed pipe the policy.
            WRITERS[format](found.summary, sys.stdout)
    if policy_out and not quiet:
        written = "was written, and keeps its [llm] table" if has_llm else "was written"
        print(printable(f"{policy_out} {written if found.policy else 'was not written'}."), file=sys.stderr)
    if max_error is not None and not found.policy:
        raise typer.Exit(GATE_INCONCLUSIVE)


def _stored_scores(scored: "Scored", wanted: list[str]) -> list[str]:
    """With a run, -m picks from its metrics and their scores."""
    known = {name: (name,) for name in scored.names} | {
        metric.label: metric.score_names for metric in scored.signatures
    }
    for name in wanted:
        if name not in known:
            raise SettingsError(
                f"The run {scored.rows.name} has no score {name!r}. {choices(name, known)} "
                "For another metric, give the data file."
            )
    return list(dict.fromkeys(score for name in wanted for score in known[name]))
