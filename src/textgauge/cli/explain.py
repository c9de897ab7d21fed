"""`textgauge explain`."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from textgauge.cli import options
from textgauge.cli.options import SummaryFormat, Texts, option
from textgauge.cli.output import print_result
from textgauge.core.errors import SettingsError


@options.takes("encoding", "keep_reasoning", *options.RUNTIME, "overwrite", "config", "quiet")
def explain(
    context: typer.Context,
    texts: Annotated[
        Texts,
        Argument(metavar="[CANDIDATE REFERENCE...]", help="The texts. Of several references, the closest is shown."),
    ] = None,
    source: Annotated[str | None, option(metavar="TEXT", help="What the candidate must be faithful to.")] = None,
    question: Annotated[str | None, option(metavar="TEXT", help="What was asked.")] = None,
    files: Annotated[bool, Option("--files", help="The texts are given as files, each read whole.")] = False,
    run: Annotated[Path | None, option(metavar="RUN", help="Explain a row of this stored run.")] = None,
    row_id: Annotated[str | None, option("--id", metavar="ID", help="That row's id.")] = None,
    system: Annotated[str | None, option(metavar="NAME", help="That row's system, if the run has several.")] = None,
    metrics: options.Metrics = None,
    format: Annotated[SummaryFormat, Option(help="json gives each span's offsets.")] = "table",
    out: Annotated[
        Path | None, option(metavar="FILE", help="Also write a page (.html) or the token similarity matrix (.png).")
    ] = None,
    **shared: Any,
) -> None:
    """Show what a candidate added, and what it left out."""
    typed = options.given_on_command_line(context)
    del shared["progress"]

    from textgauge.jobs import explain as job

    texts = texts or []
    if run and row_id is not None and not (texts or files or source or question):
        # A team's defaults must not take the place of what the run was scored with.
        metrics = metrics if "metrics" in typed else None
        shared["keep_reasoning"] = "keep_reasoning" in typed
    elif not texts or (len(texts) == 1 and source is None) or run or row_id or system:
        raise SettingsError('Give either two texts, as in explain "CANDIDATE" "REFERENCE", or --run RUN --id ID.')
    for text in (*texts, source, question):
        # Unlike Path.is_file, os.path.isfile takes a text of any length.
        if not files and text and os.path.isfile(text) and not text.isalpha():  # noqa: PTH113
            raise SettingsError(f"{text} names a file, and its name would be scored. To read the file, add --files.")
    call = partial(
        job.explain,
        texts[0] if texts else None,
        texts[1:] or None,
        metrics or None,
        question=question,
        source=source,
        files=files,
        run=run,
        id=row_id,
        system=system,
        out=out,
        **shared,
    )
    print_result(call, format)
