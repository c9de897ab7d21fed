"""The list of subcommands, and how the process ends.

Subcommands import what they need when they run, so that `--help` is instant.
"""

import gc
import os
import sys
import traceback
import warnings
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from textgauge.cli import (
    bert_score,
    calibrate,
    compare,
    explain,
    filter,
    init,
    metrics,
    monitor,
    rerank,
    score,
    servers,
    stored_runs,
    train,
)
from textgauge.cli.output import COULD_NOT_RUN, READER_LEFT, guarded_streams
from textgauge.core.errors import TextgaugeError, TextgaugeWarning
from textgauge.core.printable import printable, printable_line
from textgauge.core.spelling import as_flag, spelling
from textgauge.core.version import __version__

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(score.score)
app.command()(init.init)
app.command()(explain.explain)
app.command()(compare.compare)
app.command()(calibrate.calibrate)
app.command()(stored_runs.report)
app.command()(stored_runs.history)
app.command()(stored_runs.export)
app.command()(rerank.rerank)
app.command()(stored_runs.review)
app.command()(train.train)
app.command()(filter.filter)
app.command()(monitor.monitor)
app.command()(servers.serve)
app.command()(servers.mcp)
app.command()(metrics.metrics)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True}, add_help_option=False)(
    bert_score.bert_score
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"textgauge {__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Evaluate generated text on your own hardware.

    Start with: textgauge score -c candidates.txt -r references.txt
    """


def launch() -> NoReturn:
    """Run the command, and end the process at once: taking PyTorch apart would add a tenth to a short run."""
    try:
        main()
        status = 0
    except SystemExit as stopped:
        status = int(stopped.code or 0)
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(status)


def main() -> None:
    """Run the command. This process is ours, so settings that a library must leave alone are made here."""
    # Importing torch makes a million objects that are never garbage. Walking them slows the start.
    gc.set_threshold(200_000)
    with guarded_streams(), spelling(as_flag, every_thread=True), warnings.catch_warnings():
        warnings.simplefilter("always", TextgaugeWarning)
        warnings.showwarning = _show_warning
        _run()


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"warning: {printable_line(str(message))}", file=sys.stderr)


def _run() -> None:
    try:
        try:
            app(prog_name="textgauge")
        finally:
            sys.stdout.flush()
    except SystemExit as stopped:
        # Rich and Typer answer a closed pipe with the status 1, which means that a gate failed.
        sys.exit(READER_LEFT if isinstance(stopped.__context__, BrokenPipeError) else stopped.code)
    except TextgaugeError as error:
        _fail(str(error))
    except MemoryError:
        _fail("Out of memory. Use a smaller model or fewer --threads; with --out, the same command resumes.")
    except OSError as error:
        # Python would try again to write what is left, and complain, as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(READER_LEFT)
        _fail(f"Cannot use {error.filename or 'the output'}: {error.strerror or error}. Check space and permissions.")
    except Exception:
        # Python's own status is 1, which means that a gate failed.
        _fail("This is a fault in textgauge. Please report it with the lines above.", traceback.format_exc())


def _fail(message: str, trace: str = "") -> NoReturn:
    with suppress(OSError):
        print(printable(f"{trace}error: {message}"), file=sys.stderr)
    sys.exit(COULD_NOT_RUN)
