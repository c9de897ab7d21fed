"""Check the files that a job is asked to write before it does any work, and keep its result if writing fails."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from textgauge.core.errors import SettingsError, StorageError
from textgauge.core.files import user_path
from textgauge.core.outputs import (
    MARKUP_SUFFIXES,
    is_stream,
    require_replaceable,
    require_writable,
    was_written,
)
from textgauge.core.spelling import option
from textgauge.jobs.options import AnyPath, optional_path

_STANDARD_STREAM = "-"
_CONFIG_FILE = Path("textgauge.toml")
_SETTING_VALUE = re.compile(r"""=\s*(?:"([^"]*)"|([^,]*))""")


class ReportNotWritten(StorageError):
    """The work was done, and a file could not be written after it. `result` is what the job would have returned."""

    result: Any


@contextmanager
def keeping_result(result: object) -> Iterator[None]:
    """Wrap the writing of a job's reports. A full disk must not cost the figures, so the error carries them."""
    try:
        yield
    except StorageError as cause:
        error = ReportNotWritten(*cause.args)
        error.result = result
        raise error from cause


def check_outputs(
    outputs: Mapping[str, AnyPath | None],
    inputs: Iterable[object],
    overwrite: bool = False,
    step_summary: AnyPath | None = None,
) -> None:
    """Refuse any output that would cost the user a file: an input, or one that textgauge did not write."""
    for path in require_apart(outputs, inputs):
        # GitHub's step summary is added to, and never replaced.
        if path != optional_path(step_summary):
            require_replaceable(path, overwrite)


def require_apart(outputs: Mapping[str, AnyPath | None], inputs: Iterable[object]) -> list[Path]:
    """Refuse outputs that are inputs or each other, even with `overwrite`. Returns those that are regular files.

    Args:
        outputs: The path given for each option, by the option's Python name.
        inputs: The job's arguments that may name files: paths, patterns and metrics' specs, or lists of them.
            Anything else among them is ignored.
    """
    files: dict[str, Path] = {}
    inputs = [_CONFIG_FILE, *inputs]
    for name, given in outputs.items():
        if given is None or str(given) == _STANDARD_STREAM:
            continue
        path = user_path(given)
        require_writable(path)
        if path.is_file() and any(_holds(source, path) for source in _paths_in(inputs)):
            raise SettingsError(f"{option(name, path)} is also an input, which would be lost. Name another file.")
        if is_stream(path):
            continue
        for other_name, other in files.items():
            if os.path.realpath(path) == os.path.realpath(other):
                raise SettingsError(f"{option(other_name)} and {option(name)} are both {path}. Name two files.")
        files[name] = path
    return list(files.values())


def _paths_in(given: object) -> Iterator[Path]:
    """Every file or folder that an argument may name: itself, what it matches as a pattern, or a spec's setting."""
    if isinstance(given, list | tuple):
        for item in given:
            yield from _paths_in(item)
    elif isinstance(given, str | os.PathLike):
        text = str(user_path(given))
        yield Path("/dev/stdin" if text == _STANDARD_STREAM else text)
        yield from map(Path, glob.iglob(text, recursive=True))  # noqa: PTH207 (it may be absolute)
        settings = (user_path("".join(value).strip()) for value in _SETTING_VALUE.findall(text))
        yield from filter(os.path.isfile, settings)


def _holds(source: Path, output: Path) -> bool:
    """Whether the output is that input, or a part of it.

    A folder, such as a run, holds all its files but for pages and what textgauge was asked to put there.
    """
    if os.path.isdir(source):  # noqa: PTH112 (pathlib's raises for a spec that is too long to be a name)
        is_report = output.suffix.lower() in MARKUP_SUFFIXES or was_written(output)
        return not is_report and output.resolve().is_relative_to(source.resolve())
    return os.path.exists(source) and source.samefile(output)  # noqa: PTH110
