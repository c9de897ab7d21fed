"""`textgauge score`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.exit_status import exit_by, printed_if_report_fails, stoppable
from textgauge.cli.options import Format, option, pairs
from textgauge.core.errors import SettingsError


class EngineName(StrEnum):
    LOCAL = "local"
    RAY = "ray"


@options.takes(*options.READING, *options.RUNTIME, *options.CACHE, "overwrite", "config", "quiet")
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
    sources: options.Source = None,
    metrics: Annotated[
        list[str] | None,
        option(
            "-m",
            "--metric",
            metavar="SPEC",
            help="name[:key=value,...], see `textgauge metrics`; or auto, to choose by the data. Default: bertscore.",
        ),
    ] = None,
    by: options.By = None,
    cluster: options.Cluster = None,
    minimum: Annotated[
        list[str] | None, option("--min", metavar="SCORE=X", help="Pass only if the score is shown to be at least X.")
    ] = None,
    maximum: Annotated[
        list[str] | None, option("--max", metavar="SCORE=X", help="Pass only if the score is shown to be at most X.")
    ] = None,
    pass_at: Annotated[
        list[int] | None,
        option("--pass-at", metavar="K", min=1, help="With several samples a question: pass@K and majority accuracy."),
    ] = None,
    junit: options.JUnit = None,
    markdown: options.Markdown = None,
    format: Annotated[Format, Option(help="table and json summarise; jsonl and csv give each row.")] = Format.TABLE,
    out: Annotated[Path | None, option(metavar="RUN", help="Store the run in this folder, or resume it.")] = None,
    tags: Annotated[
        list[str] | None, option("--tag", metavar="KEY=VALUE", help="A label to store with the run.")
    ] = None,
    join: Annotated[
        list[Path] | None,
        option(metavar="FILE", help="Add its columns, such as references, to the rows of the same id."),
    ] = None,
    engine: Annotated[EngineName, Option(help="ray shares the rows among Ray's workers.")] = EngineName.LOCAL,
    address: Annotated[
        str | None, option(metavar="HOST:PORT|auto", help="The Ray cluster to join. Default: start one here.")
    ] = None,
    workers: Annotated[
        int | None, option(metavar="N", min=1, help="Ray workers, each with --threads cores. Default: all that fit.")
    ] = None,
    **_: object,
) -> None:
    """Score generated text against its references."""
    shared, typed = options.shared(context), options.typed(context)
    if data and (candidates or references or sources):
        raise SettingsError(
            f"Both the data file {data[0]} and -c, -r or -s were given. Use one or the other; for several text files, "
            "repeat the flag, as in -r a.txt -r b.txt. To rank systems, use `textgauge compare FILES -r FILE --rank`."
        )
    if not (data or candidates):
        raise SettingsError("There is nothing to score. Give a data file, or -c candidates.txt -r references.txt.")
    if "tags" in typed and not out:
        raise SettingsError("--tag labels a stored run. Add --out RUN, or leave it out.")
    if candidates and "columns" not in typed:
        shared["fields"] = None  # textgauge.toml's columns are for data files.

    from textgauge.jobs.score.job import score as job
    from textgauge.render import results

    with stoppable("Run the same command to resume." if out else "With --out RUN, a stopped run can resume."):
        with printed_if_report_fails(format):
            result = job(
                data or candidates,
                references or None,
                metrics or None,
                sources=sources,
                join=join or None,
                lines=not data,
                by=by or (),
                cluster=cluster,
                min=pairs("--min", minimum),
                max=pairs("--max", maximum),
                pass_at=pass_at or (),
                out=out,
                tags=pairs("--tag", tags),
                junit=junit,
                markdown=markdown,
                step_summary=options.step_summary(),
                engine=engine.value,
                address=address,
                workers=workers,
                **shared,
            )
        results.write(result, sys.stdout, format)
        if format in (Format.JSONL, Format.CSV):
            results.write_gates(result, sys.stderr)
    exit_by(result.summary)
