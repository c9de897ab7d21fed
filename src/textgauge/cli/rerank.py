"""`textgauge rerank`."""

import io
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from textgauge.cli import gates, options, outputs
from textgauge.cli.exit_status import stoppable
from textgauge.cli.options import Format, option, pairs
from textgauge.core.errors import SettingsError
from textgauge.core.outputs import write_output

if TYPE_CHECKING:
    from textgauge.rows.candidate_pools import Pools

_SUFFIXES = {".jsonl": Format.JSONL, ".ndjson": Format.JSONL, ".csv": Format.CSV}


def rerank(
    context: typer.Context,
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="A data file whose rows hold `candidates`, a list; or -.")
    ] = None,
    candidates: Annotated[
        list[Path] | None,
        option("-c", "--candidates", metavar="FILE", help="One system's texts, one a line. Repeat it for each system."),
    ] = None,
    references: options.References = None,
    source: options.Source = None,
    metrics: options.Metrics = None,
    score: Annotated[
        str | None, option("--score", metavar="SCORE", help="Which of the metric's scores decides, as in rouge.2.")
    ] = None,
    consensus: Annotated[
        bool, Option("--consensus", help="Compare candidates with each other, even beside a reference.")
    ] = False,
    format: Annotated[
        Format | None,
        Option(help="jsonl and csv give each row; table and json summarise. Default: jsonl, or table with --out."),
    ] = None,
    out: Annotated[Path | None, option(metavar="FILE", help="Write the rows to this .jsonl or .csv file.")] = None,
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
    """Choose the best of each row's candidates.

    They are compared with the row's reference, or else with each other (minimum Bayes risk).
    """
    runtime = options.start_runtime(device, precision, threads, lang, quiet)

    from textgauge.analysis.primary_score import named_score
    from textgauge.jobs.rerank import choice
    from textgauge.jobs.rerank.trials import Trials
    from textgauge.metrics.registry import DEFAULT_METRIC, as_metrics
    from textgauge.render.progress import ProgressDisplay
    from textgauge.render.reranking import WRITERS

    metric, *others = as_metrics(metrics or (score or DEFAULT_METRIC).partition(".")[0])
    if others:
        raise SettingsError(
            f"rerank chooses by one metric, and has {len(others) + 1}. Name one, as in -m {metric.kind}."
        )
    deciding = named_score(score or metric.label, [metric], "--score")
    if out and (out.suffix.lower() not in _SUFFIXES or out.is_dir()):
        raise SettingsError(f"Cannot write the rows to {out}. Give --out a file whose name ends with .jsonl or .csv.")
    outputs.check(context, "out")
    # A team's columns and format are for rows with one candidate, and for their summary.
    named, typed = pairs("--column", columns), options.typed(context)
    if "columns" not in typed:
        named = {field: column for field, column in named.items() if data and field != "candidate"}
    shown = format if format and "format" in typed else Format.TABLE if out else Format.JSONL
    with stoppable("" if cache else "With --cache DIR, a stopped run keeps its work."):
        pools = _read(data, candidates or [], references or [], source, named, encoding, sheet, keep_reasoning)
        trials = Trials(pools, metric, consensus=consensus)
        kept = options.open_cache(cache, cache_limit)
        with nullcontext() if quiet else ProgressDisplay(len(trials), trials.characters, warnings=False) as observer:
            reranking = choice.rerank(trials, deciding, runtime, cache=kept, observer=observer)
        if out:
            kind = _SUFFIXES[out.suffix.lower()]

            def write_rows(file: IO[bytes]) -> None:
                text = io.TextIOWrapper(file, encoding="utf-8-sig" if kind is Format.CSV else "utf-8", newline="")
                WRITERS[kind](reranking, text)
                text.detach()

            write_output(out, write_rows, overwrite)
        gates.warn(() if quiet else reranking.summary["warnings"])
        WRITERS[shown](reranking, sys.stdout)


def _read(
    data: Path | None,
    candidates: list[Path],
    references: list[Path],
    source: Path | None,
    columns: dict[str, str],
    encoding: str | None,
    sheet: str | None,
    keep_reasoning: bool,
) -> "Pools":
    from textgauge.rows.candidate_pools import aligned_pools, read_pools

    if data and not (candidates or references or source):
        return read_pools(data, columns=columns, encoding=encoding, sheet=sheet, keep_reasoning=keep_reasoning)
    if len(candidates) > 1 and not (data or sheet or columns):
        return aligned_pools(candidates, references, source, encoding=encoding, keep_reasoning=keep_reasoning)
    raise SettingsError(
        "Give either a data file, with any --column or --sheet, or a text file for each of two or more systems, "
        "as in -c a.txt -c b.txt, with any -r or -s."
    )
