"""What `score` and `compare` share as gates in CI: their options, their reports and their exit status."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textgauge.cli.exit_status import exit_by
from textgauge.cli.options import Cluster, JUnit, Markdown
from textgauge.cli.outputs import step_summary
from textgauge.core.errors import SettingsError
from textgauge.core.outputs import require_writable, write_output, writing
from textgauge.core.printable import printable_line

if TYPE_CHECKING:
    from textgauge.render.blocks import Block

__all__ = ["Cluster", "JUnit", "Markdown", "Reports", "exit_by", "warn"]
_CHECKSUM_BYTES = 100


class Reports:
    """The files to write beside the output. `outputs.check` has checked their places."""

    def __init__(
        self, junit: Path | None, markdown: Path | None, *, gated: bool, flags: str, overwrite: bool = False
    ) -> None:
        if junit and not gated:
            raise SettingsError(f"--junit has a test case for each gate, and there is none. Add {flags}.")
        step = step_summary()
        self._step = step if gated or markdown == step else None
        self._junit, self._markdown, self._overwrite = junit, markdown, overwrite
        if self._step:
            require_writable(self._step)

    def write(self, command: str, summary: Mapping[str, Any], details: Iterable["Block"]) -> None:
        from textgauge.render.gates import GITHUB_LIMIT_BYTES, job_summary, junit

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


def _without_texts(summary: Mapping[str, Any], blocks: list["Block"]) -> tuple[Mapping[str, Any], list["Block"]]:
    """The verdict and the figures. A warning may quote the input too, so they are only counted."""
    from textgauge.render.blocks import Grid

    count = len(summary["warnings"])
    counted = [f"the command gave {count:,}, which --markdown and --format json list."] * bool(count)
    return {**summary, "warnings": counted}, [b for b in blocks if not (isinstance(b, Grid) and b.quotes_rows)]


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        print(f"warning: {printable_line(message)}", file=sys.stderr)
