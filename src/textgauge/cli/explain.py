"""`textgauge explain`."""

import json
import os
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from textgauge.cli import gates, options, outputs
from textgauge.cli.exit_status import stoppable
from textgauge.cli.options import SummaryFormat, option
from textgauge.core.errors import SettingsError, TextgaugeWarning


def explain(
    context: typer.Context,
    texts: Annotated[
        list[str] | None,
        Argument(metavar="[CANDIDATE REFERENCE...]", help="The texts. Of several references, the closest is shown."),
    ] = None,
    source: Annotated[str | None, option(metavar="TEXT", help="What the candidate must be faithful to.")] = None,
    question: Annotated[str | None, option(metavar="TEXT", help="What was asked.")] = None,
    files: Annotated[bool, Option("--files", help="The texts are given as files, each read whole.")] = False,
    run: Annotated[Path | None, option("--run", metavar="RUN", help="Explain a row of this stored run.")] = None,
    row_id: Annotated[str | None, option("--id", metavar="ID", help="That row's id.")] = None,
    system: Annotated[str | None, option(metavar="NAME", help="That row's system, if the run has several.")] = None,
    metrics: options.Metrics = None,
    format: Annotated[SummaryFormat, Option(help="json gives each span's offsets.")] = SummaryFormat.TABLE,
    out: Annotated[
        Path | None, option(metavar="FILE", help="Also write a page (.html) or the token similarity matrix (.png).")
    ] = None,
    encoding: options.Encoding = None,
    keep_reasoning: options.KeepReasoning = False,
    lang: options.Lang = None,
    device: options.Device = "auto",
    precision: options.Arithmetic = "fp32",
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
    config: options.Config = None,
    quiet: options.Quiet = False,
) -> None:
    """Show what a candidate added, and what it left out."""
    runtime = options.start_runtime(device, precision, threads, lang, quiet)

    from textgauge.jobs.explain.job import explain_pair, explain_stored
    from textgauge.metrics.registry import DEFAULT_METRIC, as_metrics
    from textgauge.render import explanation
    from textgauge.render.explanation_terminal import write_explanation
    from textgauge.rows import from_sequences, read_lines

    def read(text: str | None) -> str | None:
        if text is not None and files:
            return "\n".join(read_lines(text, encoding=encoding))
        # Unlike Path.is_file, it takes a text of any length.
        if text and os.path.isfile(text) and not text.isalpha():  # noqa: PTH113
            raise SettingsError(f"{text} names a file, and its name would be scored. To read the file, add --files.")
        return text

    if out:
        explanation.require_savable(out)
        outputs.check(context, "out", inputs=filter(None, [*(texts or ()), source, question]) if files else ())
    if encoding and not files:
        raise SettingsError("--encoding is for files. Add --files, or leave it out.")
    with stoppable(), warnings.catch_warnings():
        if quiet:
            warnings.simplefilter("ignore", TextgaugeWarning)
        if run and row_id is not None and not (texts or files or source or question):
            if "keep_reasoning" in options.typed(context):
                raise SettingsError("A run's row is explained as it was scored. Leave out --keep-reasoning.")
            # A team's default metrics must not take the place of the run's own.
            wanted = metrics if metrics and "metrics" in options.typed(context) else []
            explained = explain_stored(run, row_id, system, wanted, runtime)
        elif texts and (len(texts) > 1 or source is not None) and not (run or row_id or system):
            candidate, *references = map(read, texts)
            data = from_sequences(
                [candidate],
                [references],
                questions=[read(question)],
                sources=[read(source)],
                keep_reasoning=keep_reasoning,
            )
            explained = explain_pair(data, as_metrics(metrics or DEFAULT_METRIC), runtime)
        else:
            raise SettingsError('Give either two texts, as in explain "CANDIDATE" "REFERENCE", or --run RUN --id ID.')
        gates.warn(() if quiet else explained.warnings)
        if out:
            explanation.save(explained, out, overwrite)
        if format is SummaryFormat.JSON:
            print(json.dumps(explanation.summary(explained), indent=2, ensure_ascii=False))
        else:
            write_explanation(explained, sys.stdout)
