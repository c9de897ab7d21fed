"""`textgauge score`."""

import sys
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from textgauge.cli import gates, options, outputs
from textgauge.cli.exit_status import stoppable
from textgauge.cli.options import Format, option, pairs
from textgauge.core.errors import SettingsError
from textgauge.core.extras import require

if TYPE_CHECKING:
    from textgauge.rows import Dataset
    from textgauge.scoring.engine import Engine


class EngineName(StrEnum):
    LOCAL = "local"
    RAY = "ray"


def score(
    context: typer.Context,
    data: Annotated[
        list[Path] | None,
        Argument(
            metavar="DATA",
            help="A .jsonl, .json, .csv, .tsv, .xlsx or .parquet file, gzipped or not; or -. "
            "Several files, a folder or a pattern are read as one input.",
        ),
    ] = None,
    candidates: Annotated[
        list[Path] | None,
        option(
            "-c", "--candidates", metavar="FILE", help="Generated texts, one a line. Repeat it for several systems."
        ),
    ] = None,
    references: options.References = None,
    source: options.Source = None,
    metrics: options.Metrics = None,
    by: options.By = None,
    cluster: gates.Cluster = None,
    minimum: Annotated[
        list[str] | None, option("--min", metavar="SCORE=X", help="Pass only if the score is shown to be at least X.")
    ] = None,
    maximum: Annotated[
        list[str] | None, option("--max", metavar="SCORE=X", help="Pass only if the score is shown to be at most X.")
    ] = None,
    junit: gates.JUnit = None,
    markdown: gates.Markdown = None,
    format: Annotated[Format, Option(help="table and json summarise; jsonl and csv give each row.")] = Format.TABLE,
    out: Annotated[Path | None, option(metavar="RUN", help="Store the run in this folder, or resume it.")] = None,
    tags: Annotated[
        list[str] | None, option("--tag", metavar="KEY=VALUE", help="A label to store with the run.")
    ] = None,
    join: Annotated[
        list[Path] | None,
        option(metavar="FILE", help="Add its columns, such as references, to the rows of the same id."),
    ] = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    keep_reasoning: options.KeepReasoning = False,
    lang: options.Lang = None,
    device: options.Device = "auto",
    precision: options.Arithmetic = "fp32",
    threads: options.Threads = None,
    engine: Annotated[EngineName, Option(help="ray shares the rows among Ray's workers.")] = EngineName.LOCAL,
    address: Annotated[
        str | None, option(metavar="HOST:PORT|auto", help="The Ray cluster to join. Default: start one here.")
    ] = None,
    workers: Annotated[
        int | None, option(metavar="N", min=1, help="Ray workers, each with --threads cores. Default: all that fit.")
    ] = None,
    cache: options.Cache = None,
    cache_limit: options.CacheLimit = None,
    overwrite: options.Overwrite = False,
    config: options.Config = None,
    quiet: options.Quiet = False,
) -> None:
    """Score generated text against its references."""
    runtime = options.start_runtime(device, precision, threads, lang, quiet)

    from textgauge.analysis.gates import gated_metrics, gates_for
    from textgauge.jobs.score.evaluation import evaluate
    from textgauge.metrics.registry import DEFAULT_METRIC, as_metrics
    from textgauge.render.blocks import write_blocks
    from textgauge.render.formats import WRITERS, result_blocks
    from textgauge.render.gates import gate_blocks
    from textgauge.render.progress import ProgressDisplay

    least, most = pairs("--min", minimum), pairs("--max", maximum)
    chosen, labels = as_metrics(metrics or gated_metrics(least, most) or DEFAULT_METRIC), pairs("--tag", tags)
    limits = [*gates_for("min", least, chosen), *gates_for("max", most, chosen)]
    reports = gates.Reports(junit, markdown, gated=bool(limits), flags="--min or --max", overwrite=overwrite)
    outputs.check(context, "junit", "markdown")
    where = _engine(engine, address, workers)
    typed = options.typed(context)
    if "tags" in typed and not out:
        raise SettingsError("--tag labels a stored run. Add --out RUN, or leave it out.")
    named = columns if data or "columns" in typed else None
    rows = _read(
        data or [],
        join or [],
        candidates or [],
        references or [],
        source,
        pairs("--column", named),
        encoding,
        sheet,
        keep_reasoning,
    )
    kept = options.open_cache(cache, cache_limit)
    with stoppable("Run the same command to resume." if out else "With --out RUN, a stopped run can resume."):
        with nullcontext() if quiet else ProgressDisplay(len(rows), rows.characters) as observer:
            result = evaluate(
                rows,
                chosen,
                runtime,
                by=by or (),
                cluster=cluster,
                gates=limits,
                out=out,
                tags=labels,
                cache=kept,
                observer=observer,
                engine=where,
            )
        try:
            reports.write("score", result.summary, result_blocks(result.summary))
        finally:
            # A full disk must not lose the figures, nor a closed pipe the reports.
            WRITERS[format](result, sys.stdout)
        if format in (Format.JSONL, Format.CSV):
            write_blocks(gate_blocks(result.summary), sys.stderr)
    gates.exit_by(result.summary)


def _engine(name: EngineName, address: str | None, workers: int | None) -> "Engine | None":
    if name is EngineName.LOCAL:
        if address is not None or workers:
            raise SettingsError("--address and --workers are for Ray. Add --engine ray, or leave them out.")
        return None
    require("ray.data", extra="ray")
    from textgauge.scoring.ray.engine import RayEngine

    return RayEngine(address, workers)


def _read(
    data: list[Path],
    join: list[Path],
    candidates: list[Path],
    references: list[Path],
    source: Path | None,
    columns: dict[str, str],
    encoding: str | None,
    sheet: str | None,
    keep_reasoning: bool,
) -> "Dataset":
    from textgauge.rows import read_aligned
    from textgauge.rows.multiple_files import read_files

    if data and (candidates or references or source):
        raise SettingsError(
            f"Both the data file {data[0]} and -c, -r or -s were given. Use one or the other; for several text files, "
            "repeat the flag, as in -r a.txt -r b.txt. To rank systems, use `textgauge compare FILES -r FILE --rank`."
        )
    if data:
        return read_files(
            data, columns=columns, encoding=encoding, sheet=sheet, join=join, keep_reasoning=keep_reasoning
        )
    if not candidates:
        raise SettingsError("There is nothing to score. Give a data file, or -c candidates.txt -r references.txt.")
    if sheet or columns or join:
        raise SettingsError(
            "--sheet, --column and --join are for a data file, and -c takes text files. Give the data file without -c."
        )
    return read_aligned(candidates, references, source, encoding=encoding, keep_reasoning=keep_reasoning)
