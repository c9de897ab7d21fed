"""Gates' verdicts for CI: as JUnit XML, as Markdown, and as a GitHub job summary."""

from pathlib import Path
from typing import Any

from textgauge.core.errors import SettingsError
from textgauge.core.outputs import require_writable, write_output, writing
from textgauge.core.spelling import option
from textgauge.render.blocks import Grid
from textgauge.render.gates import GITHUB_LIMIT_BYTES, job_summary, junit
from textgauge.render.results import blocks_of

_CHECKSUM_BYTES = 100


class CIReports:
    """The files to write for CI. Make it before the work starts, so that a wrong request fails at once."""

    def __init__(
        self,
        command: str,
        junit: Path | None,
        markdown: Path | None,
        *,
        gated: bool,
        step_summary: Path | None = None,
        overwrite: bool = False,
    ) -> None:
        if junit and not gated:
            gates = f"{option('min')} or {option('max')}" if command == "score" else option("max_drop", {"SCORE": "X"})
            raise SettingsError(f"{option('junit')} has a test case for each gate, and there is none. Add {gates}.")
        self._step = step_summary if gated or markdown == step_summary else None
        self._command, self._junit, self._markdown, self._overwrite = command, junit, markdown, overwrite
        if self._step:
            require_writable(self._step)

    def write(self, result: Any) -> None:
        command, summary = self._command, result.summary
        blocks = blocks_of(result) if self._markdown or self._step else []
        if self._junit:
            write_output(self._junit, junit(command, summary), self._overwrite)
        if self._markdown and self._markdown != self._step:
            page = job_summary(command, summary, blocks, GITHUB_LIMIT_BYTES - _CHECKSUM_BYTES)
            write_output(self._markdown, page.encode(), self._overwrite)
        if self._step:
            if self._markdown != self._step:
                count = len(summary["warnings"])
                counted = [f"the command gave {count:,}, which --markdown and --format json list."] if count else []
                summary = {**summary, "warnings": counted}
                blocks = [b for b in blocks if not (isinstance(b, Grid) and b.quotes_rows)]
            with writing(self._step), self._step.open("ab") as file:
                file.write(f"\n{job_summary(command, summary, blocks, GITHUB_LIMIT_BYTES - file.tell() - 1)}".encode())
