"""The files that a job is asked to write: checked before any work is done, and the reports that CI reads."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from textgauge.core.errors import SettingsError
from textgauge.core.files import user_path
from textgauge.core.outputs import (
    MARKUP_SUFFIXES,
    is_stream,
    require_replaceable,
    require_writable,
    was_written,
    write_output,
    writing,
)
from textgauge.core.spelling import option
from textgauge.jobs.options import AnyPath
from textgauge.render.blocks import Block, Grid
from textgauge.render.gates import GITHUB_LIMIT_BYTES, job_summary, junit

_STANDARD_STREAM = "-"
_CONFIG_FILE = Path("textgauge.toml")
_CHECKSUM_BYTES = 100
_SETTING_VALUE = re.compile(r"""=\s*(?:"([^"]*)"|([^,]*))""")


def check_outputs(outputs: Mapping[str, AnyPath | None], inputs: Iterable[object], overwrite: bool = False) -> None:
    """Refuse any output that would cost the user a file: an input, or one that textgauge did not write."""
    for path in require_apart(outputs, inputs):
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


class GateReports:
    """The JUnit file, the Markdown file and GitHub's step summary, which `score` and `compare` write for CI."""

    def __init__(
        self,
        junit: AnyPath | None,
        markdown: AnyPath | None,
        step_summary: AnyPath | None,
        *,
        gated: bool,
        remedy: str,
        overwrite: bool = False,
    ) -> None:
        """`remedy` spells the options that add a gate."""
        if junit and not gated:
            raise SettingsError(f"{option('junit')} has a test case for each gate, and there is none. Add {remedy}.")
        self._junit, self._markdown, step = (user_path(p) if p else None for p in (junit, markdown, step_summary))
        self._step = step if gated or self._markdown == step else None
        self._overwrite = overwrite
        if self._step:
            require_writable(self._step)

    def check(self, inputs: Iterable[object], **others: AnyPath | None) -> None:
        """`check_outputs` for these files and the job's `others`."""
        for path in require_apart({"junit": self._junit, "markdown": self._markdown, **others}, inputs):
            # The step summary is added to, and never replaced.
            if path != self._step:
                require_replaceable(path, self._overwrite)

    def write(self, command: str, summary: Mapping[str, Any], details: Iterable[Block]) -> None:
        blocks = list(details) if self._markdown or self._step else []
        if self._junit:
            write_output(self._junit, junit(command, summary), self._overwrite)
        if self._markdown and self._markdown != self._step:
            page = job_summary(command, summary, blocks, GITHUB_LIMIT_BYTES - _CHECKSUM_BYTES)
            write_output(self._markdown, page.encode(), self._overwrite)
        if self._step:
            if self._markdown != self._step:
                summary, blocks = _without_texts(summary, blocks)
            # Other commands of the same step write there too, and share its limit.
            with writing(self._step), self._step.open("ab") as file:
                file.write(f"\n{job_summary(command, summary, blocks, GITHUB_LIMIT_BYTES - file.tell() - 1)}".encode())


def _without_texts(summary: Mapping[str, Any], blocks: list[Block]) -> tuple[Mapping[str, Any], list[Block]]:
    """The verdict and the figures. A warning may quote the input too, so warnings are only counted."""
    count = len(summary["warnings"])
    warnings = [f"the command gave {count:,}, which {option('markdown')} and {option('format', 'json')} list."]
    figures = [block for block in blocks if not (isinstance(block, Grid) and block.quotes_rows)]
    return {**summary, "warnings": warnings if count else []}, figures


def _paths_in(given: object) -> Iterator[Path]:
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
    """A folder, such as a run, holds all its files but for pages and what textgauge was asked to put there."""
    if os.path.isdir(source):  # noqa: PTH112 (pathlib's raises for a spec that is too long to be a name)
        is_report = output.suffix.lower() in MARKUP_SUFFIXES or was_written(output)
        return not is_report and output.resolve().is_relative_to(source.resolve())
    return os.path.exists(source) and source.samefile(output)  # noqa: PTH110
