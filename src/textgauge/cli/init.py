"""`textgauge init`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from textgauge.cli import options


@options.takes(*options.READING, "lang")
def init(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="The file of answers that CI is to watch.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the two files if they exist.")] = False,
    **shared: Any,
) -> None:
    """Choose metrics and gates for a file, and write textgauge.toml and a CI workflow."""
    from textgauge.jobs.init import init as job

    made = job(data, overwrite=overwrite, **shared)
    for spec, reason in made["metrics"].items():
        print(f"{spec}: {reason}")
    for name, rows in made["max_flips"].items():
        allowed = f"at most {rows:,} of the rows" if rows else "no row"
        print(f"Gate: {allowed} may go from pass to fail on {name}.")
    for name, limit in made["max_drop"].items():
        print(f"Gate: {name} must be shown to worsen by at most {limit:g}.")
    if not (made["max_flips"] or made["max_drop"]):
        print("There is no gate yet. Add rows with references or sources, or a [max_drop] table to textgauge.toml.")
    print(f"Wrote {' and '.join(made['files'])}. In the workflow, say where to install textgauge from.")
    print(f"Next: textgauge compare {shlex.quote(str(data))} NEW_VERSION")
