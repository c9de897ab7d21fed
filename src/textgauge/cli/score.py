"""`textgauge score`."""

import os
import sys
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer
from typer import Argument, Option

from textgauge.core.errors import SettingsError
from textgauge.core.runtime import Precision, Runtime

if TYPE_CHECKING:
    from textgauge.inputs import Dataset

# What a shell reports after SIGINT and SIGPIPE.
INTERRUPTED, READER_LEFT = 130, 141


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    JSONL = "jsonl"
    CSV = "csv"


def _use_config(context: typer.Context, path: Path | None) -> None:
    from textgauge.cli.config import read_config

    context.default_map = read_config(path)


def _option(*flags: str, metavar: str, help: str, **more: Any) -> Any:
    return Option(*flags, metavar=metavar, help=help, show_default=False, **more)


def score(
    context: typer.Context,
    data: Annotated[
        Path | None,
        Argument(metavar="[DATA]", help="A .jsonl, .json, .csv, .tsv, .xlsx or .parquet file, gzipped or not; or -."),
    ] = None,
    candidates: Annotated[
        list[Path] | None,
        _option(
            "-c", "--candidates", metavar="FILE", help="Generated texts, one a line. Repeat it for several systems."
        ),
    ] = None,
    references: Annotated[
        list[Path] | None,
        _option("-r", "--references", metavar="FILE", help="Their references. Repeat it for several a row."),
    ] = None,
    source: Annotated[Path | None, _option("-s", "--source", metavar="FILE", help="Their source texts.")] = None,
    metrics: Annotated[
        list[str] | None,
        _option(
            "-m", "--metric", metavar="SPEC", help="name[:key=value,...]; see `textgauge metrics`. Default: bertscore."
        ),
    ] = None,
    by: Annotated[
        list[str] | None, _option(metavar="COLUMN", help="Also give the scores for each of its values.")
    ] = None,
    format: Annotated[Format, Option(help="table and json summarise; jsonl and csv give each row.")] = Format.TABLE,
    out: Annotated[Path | None, _option(metavar="RUN", help="Store the run in this folder, or resume it.")] = None,
    tags: Annotated[
        list[str] | None, _option("--tag", metavar="KEY=VALUE", help="A label to store with the run.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        _option("--column", metavar="FIELD=NAME", help="Where a field is, as in candidate=reply.text."),
    ] = None,
    encoding: Annotated[str | None, _option(metavar="NAME", help="The files' encoding, if the guess is wrong.")] = None,
    sheet: Annotated[str | None, _option(metavar="NAME", help="The sheet of a workbook.")] = None,
    lang: Annotated[str | None, _option(metavar="CODE", help="The texts' language. Default: en.")] = None,
    device: Annotated[str, Option(metavar="auto|cpu|cuda|mps", help="Where models run.")] = "auto",
    precision: Annotated[
        str, Option(metavar="fp32|fast|bf16|fp16|int8", help="fp32 is exact; fast is the quickest within a bound.")
    ] = "fp32",
    threads: Annotated[int | None, _option(metavar="N", help="The most cores to use. Default: all.")] = None,
    cache: Annotated[
        Path | None, _option(metavar="DIR", help="Keep results here, and score only what changed.")
    ] = None,
    cache_limit: Annotated[float | None, _option(metavar="MB", help="The cache's size. Default: 256.")] = None,
    config: Annotated[
        Path | None,
        _option(
            metavar="FILE",
            help="Defaults for these options. Default: ./textgauge.toml.",
            callback=_use_config,
            is_eager=True,
        ),
    ] = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no progress and no warnings.")] = False,
) -> None:
    """Score generated text against its references."""
    runtime = Runtime(device=device, precision=cast(Precision, precision), threads=threads, lang=lang)
    _set_up_libraries(runtime, quiet)

    from textgauge.metrics.registry import DEFAULT_METRIC, as_metrics
    from textgauge.report.formats import WRITERS
    from textgauge.report.progress import ProgressDisplay
    from textgauge.store.cache import ResultCache
    from textgauge.workflows.evaluate import evaluate

    chosen, labels = as_metrics(metrics or DEFAULT_METRIC), _pairs("--tag", tags)
    # A team's column names are for its data files, and must not stand in the way of text files.
    named = columns if data or columns != (context.default_map or {}).get("columns") else None
    rows = _read(data, candidates or [], references or [], source, _pairs("--column", named), encoding, sheet)
    kept = ResultCache(cache, cache_limit) if cache else None
    try:
        with nullcontext() if quiet else ProgressDisplay(len(rows), rows.characters) as observer:
            result = evaluate(rows, chosen, runtime, by=by or (), out=out, tags=labels, cache=kept, observer=observer)
    except KeyboardInterrupt:
        remedy = "Run the same command to resume." if out else "With --out RUN, a stopped run can resume."
        print(f"Stopped. {remedy}", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    try:
        WRITERS[format](result, sys.stdout)
        sys.stdout.flush()
    except BrokenPipeError:
        # Typer would exit with 1, which means that a gate failed.
        raise typer.Exit(READER_LEFT) from None


def _set_up_libraries(runtime: Runtime, quiet: bool) -> None:
    """These are read when each library is imported."""
    for name in ("RAYON_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ[name] = str(runtime.cores)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if quiet:
        os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"


def _pairs(flag: str, given: list[str] | None) -> dict[str, str]:
    pairs = {}
    for item in given or ():
        key, equals, value = item.partition("=")
        if not (key and equals):
            raise SettingsError(f"{flag} {item} is not a pair. Write it as KEY=VALUE.")
        pairs[key.strip()] = value
    return pairs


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
