"""`textgauge score`."""

import sys
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.ending import stoppable
from textgauge.cli.options import option, pairs
from textgauge.core.errors import SettingsError

if TYPE_CHECKING:
    from textgauge.inputs import Dataset


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    JSONL = "jsonl"
    CSV = "csv"


def score(
    context: typer.Context,
    data: Annotated[
        Path | None,
        Argument(metavar="[DATA]", help="A .jsonl, .json, .csv, .tsv, .xlsx or .parquet file, gzipped or not; or -."),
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
    format: Annotated[Format, Option(help="table and json summarise; jsonl and csv give each row.")] = Format.TABLE,
    out: Annotated[Path | None, option(metavar="RUN", help="Store the run in this folder, or resume it.")] = None,
    tags: Annotated[
        list[str] | None, option("--tag", metavar="KEY=VALUE", help="A label to store with the run.")
    ] = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    lang: options.Lang = None,
    device: options.Device = "auto",
    precision: options.Arithmetic = "fp32",
    threads: options.Threads = None,
    cache: options.Cache = None,
    cache_limit: options.CacheLimit = None,
    config: options.Config = None,
    quiet: options.Quiet = False,
) -> None:
    """Score generated text against its references."""
    runtime = options.start_runtime(device, precision, threads, lang, quiet)

    from textgauge.metrics.registry import DEFAULT_METRIC, as_metrics
    from textgauge.report.formats import WRITERS
    from textgauge.report.progress import ProgressDisplay
    from textgauge.store.cache import ResultCache
    from textgauge.workflows.evaluate import evaluate

    chosen, labels = as_metrics(metrics or DEFAULT_METRIC), pairs("--tag", tags)
    # A team's column names are for its data files, and must not stand in the way of text files.
    named = columns if data or columns != (context.default_map or {}).get("columns") else None
    rows = _read(data, candidates or [], references or [], source, pairs("--column", named), encoding, sheet)
    kept = ResultCache(cache, cache_limit) if cache else None
    with stoppable("Run the same command to resume." if out else "With --out RUN, a stopped run can resume."):
        with nullcontext() if quiet else ProgressDisplay(len(rows), rows.characters) as observer:
            result = evaluate(rows, chosen, runtime, by=by or (), out=out, tags=labels, cache=kept, observer=observer)
        WRITERS[format](result, sys.stdout)


def _read(
    data: Path | None,
    candidates: list[Path],
    references: list[Path],
    source: Path | None,
    columns: dict[str, str],
    encoding: str | None,
    sheet: str | None,
) -> "Dataset":
    from textgauge.inputs import read_aligned, read_file

    if data and (candidates or references or source):
        raise SettingsError(
            f"Both the data file {data} and -c, -r or -s were given. Use one or the other; for several text files, "
            "repeat the flag, as in -r a.txt -r b.txt."
        )
    if data:
        return read_file(data, columns=columns, encoding=encoding, sheet=sheet)
    if not candidates:
        raise SettingsError("There is nothing to score. Give a data file, or -c candidates.txt -r references.txt.")
    if sheet or columns:
        raise SettingsError(
            "--sheet and --column are for a data file, and -c takes text files. Give the data file without -c."
        )
    return read_aligned(candidates, references, source, encoding=encoding)
