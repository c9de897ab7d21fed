"""`textgauge score`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.options import Format, Paths, Texts, option, pairs
from textgauge.cli.output import exit_by, print_result
from textgauge.core.errors import SettingsError


@options.takes(*options.GROUPING, "min", "max", "junit", "markdown", *options.SCORING)
def score(
    context: typer.Context,
    data: Annotated[
        Paths,
        Argument(
            metavar="DATA",
            help="A .jsonl, .json, .csv, .tsv, .xlsx or .parquet file, gzipped or not; or -. "
            "Several files, a folder or a pattern are read as one input.",
        ),
    ] = None,
    candidates: Annotated[
        Paths,
        option(
            "-c", "--candidates", metavar="FILE", help="Generated texts, one a line. Repeat it for several systems."
        ),
    ] = None,
    references: options.References = None,
    sources: options.Source = None,
    metrics: Annotated[
        Texts,
        option(
            "-m",
            "--metric",
            metavar="SPEC",
            help="name[:key=value,...], see `textgauge metrics`; or auto, to choose by the data. Default: bertscore.",
        ),
    ] = None,
    pass_at: Annotated[
        list[int] | None,
        option(metavar="K", min=1, help="With several samples a question: pass@K and majority accuracy."),
    ] = None,
    format: Annotated[Format, Option(help="table and json summarise; jsonl and csv give each row.")] = "table",
    out: Annotated[Path | None, option(metavar="RUN", help="Store the run in this folder, or resume it.")] = None,
    tags: Annotated[Texts, option("--tag", metavar="KEY=VALUE", help="A label to store with the run.")] = None,
    join: Annotated[
        Paths, option(metavar="FILE", help="Add its columns, such as references, to the rows of the same id.")
    ] = None,
    engine: Annotated[Literal["local", "ray"], Option(help="ray shares the rows among Ray's workers.")] = "local",
    address: Annotated[
        str | None, option(metavar="HOST:PORT|auto", help="The Ray cluster to join. Default: start one here.")
    ] = None,
    workers: Annotated[
        int | None, option(metavar="N", min=1, help="Ray workers, each with --threads cores. Default: all that fit.")
    ] = None,
    **shared: Any,
) -> None:
    """Score generated text against its references."""
    typed = options.given_on_command_line(context)
    if data and (candidates or references or sources):
        raise SettingsError(
            f"Both the data file {data[0]} and -c, -r or -s were given. Use one or the other; for several text files, "
            "repeat the flag, as in -r a.txt -r b.txt. To rank systems, use `textgauge compare FILES -r FILE --rank`."
        )
    if not (data or candidates):
        raise SettingsError("There is nothing to score. Give a data file, or -c candidates.txt -r references.txt.")
    if "tags" in typed and not out:
        raise SettingsError("--tag labels a stored run. Add --out RUN, or leave it out.")
    if candidates and "fields" not in typed:
        shared["fields"] = None  # textgauge.toml's columns are for data files.

    from textgauge.jobs.score.job import score as job
    from textgauge.render import results

    call = partial(
        job,
        data or candidates,
        references or None,
        metrics or None,
        sources=sources,
        join=join or None,
        lines=not data,
        pass_at=pass_at or (),
        out=out,
        tags=pairs("--tag", tags),
        step_summary=options.step_summary(),
        engine=engine,
        address=address,
        workers=workers,
        **shared,
    )
    remedy = "Run the same command to resume." if out else "With --out RUN, a stopped run can resume."
    result = print_result(call, format, remedy)
    if format in ("jsonl", "csv"):
        results.write_gates(result, sys.stderr)
    exit_by(result.summary)
