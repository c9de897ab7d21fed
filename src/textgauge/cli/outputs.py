"""Check the files that a command will write, before it does any work."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import get_args, get_type_hints

import typer

from textgauge.cli.config import DEFAULT_FILE
from textgauge.core.errors import SettingsError
from textgauge.core.files import user_path
from textgauge.core.outputs import MARKUP_SUFFIXES, is_stream, require_replaceable, require_writable, was_written

_STANDARD_STREAM = "-"
_SPEC_PARAMETERS = ("metrics", "prefer")


def check(context: typer.Context, *names: str, inputs: Iterable[str] = ()) -> None:
    """Refuse any output that would cost the user a file.

    `names` are the command's parameters that name files to write. Every other path that it was given is an input, as
    is each of `inputs`.
    """
    for path in require_apart(context, *names, inputs=inputs):
        # A job's summary is added to, and never replaced.
        if path != step_summary():
            require_replaceable(path, bool(context.params.get("overwrite")))


def require_apart(context: typer.Context, *names: str, inputs: Iterable[str] = ()) -> list[Path]:
    """Refuse outputs that are inputs, or each other, even with --overwrite. Gives those that are files."""
    files: dict[str, Path] = {}
    inputs = list(inputs)
    for parameter in context.command.params:
        given = context.params.get(parameter.name or "")
        if parameter.name not in names or given is None or str(given) == _STANDARD_STREAM:
            continue
        flag, path = parameter.opts[0], Path(given)
        require_writable(path)
        if path.is_file() and any(_holds(source, path) for source in _inputs(context, names, inputs)):
            raise SettingsError(f"{flag} {path} is also an input, which would be lost. Name another file.")
        if is_stream(path):
            continue
        for other_flag, other in files.items():
            if os.path.realpath(path) == os.path.realpath(other):
                raise SettingsError(f"{other_flag} and {flag} are both {path}. Name two files.")
        files[flag] = path
    return list(files.values())


def step_summary() -> Path | None:
    """The file that GitHub Actions shows on a job's page."""
    named = os.environ.get("GITHUB_STEP_SUMMARY")
    return Path(named) if named else None


def _inputs(context: typer.Context, outputs: Iterable[str], more: Iterable[str]) -> Iterator[Path]:
    yield from [DEFAULT_FILE, *map(Path, more)]
    hints = get_type_hints(context.command.callback)
    for name, given in context.params.items():
        for value in map(str, filter(None, given if isinstance(given, list | tuple) else [given])):
            if name in _SPEC_PARAMETERS:
                settings = re.findall(r"""=\s*(?:"([^"]*)"|([^,]*))""", value)
                yield from filter(os.path.isfile, (user_path("".join(text).strip()) for text in settings))
            elif _is_path(hints.get(name)) and name not in outputs:
                yield Path("/dev/stdin" if value == _STANDARD_STREAM else value)
                yield from map(Path, glob.iglob(value, recursive=True))  # noqa: PTH207 (it may be absolute)


def _is_path(hint: object) -> bool:
    return hint is Path or any(map(_is_path, get_args(hint)))


def _holds(source: Path, output: Path) -> bool:
    """A folder, such as a run, holds all its files but for pages and what textgauge was asked to put there."""
    if source.is_dir():
        is_report = output.suffix.lower() in MARKUP_SUFFIXES or was_written(output)
        return not is_report and output.resolve().is_relative_to(source.resolve())
    return source.exists() and source.samefile(output)
