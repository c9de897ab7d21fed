"""What `score` and `compare` share as gates in CI: their options, their reports and their exit status."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from textgauge.cli.ending import GATE_FAILED, GATE_INCONCLUSIVE
from textgauge.cli.options import option
from textgauge.core.errors import SettingsError, StorageError
from textgauge.report.files import require_writable, writing
from textgauge.report.text import printable

if TYPE_CHECKING:
    from textgauge.report.blocks import Block

Cluster = Annotated[
    str | None,
    option("--cluster", metavar="COLUMN", help="Rows with the same value, such as a document, are not independent."),
]
JUnit = Annotated[Path | None, option("--junit", metavar="FILE", help="Write each gate as a JUnit XML test case.")]
Markdown = Annotated[
    Path | None,
    option("--markdown", metavar="FILE", help="Write a Markdown summary. A gate also adds it to $GITHUB_STEP_SUMMARY."),
]

_STATUS = {"fail": GATE_FAILED, "inconclusive": GATE_INCONCLUSIVE}


class Reports:
    """The files to write beside the output. Their places are checked before any row is scored."""

    def __init__(self, junit: Path | None, markdown: Path | None, *, gated: bool, flags: str) -> None:
        if junit and not gated:
            raise SettingsError(f"--junit has a test case for each gate, and there is none. Add {flags}.")
        named = os.environ.get("GITHUB_STEP_SUMMARY")
        step = Path(named) if named else None
        self._step = step if gated or markdown == step else None
        self._junit, self._markdown = junit, None if markdown == step else markdown
        for path in filter(None, (self._junit, self._markdown, self._step)):
            require_writable(path)
            if path != step:
                _require_replaceable(path)

    def write(self, command: str, summary: Mapping[str, Any], details: Iterable["Block"]) -> None:
        from textgauge.report.gates import GITHUB_LIMIT_BYTES, job_summary, junit

        blocks = list(details) if self._markdown or self._step else []
        if self._junit:
            with writing(self._junit):
                self._junit.write_bytes(junit(command, summary))
        if self._markdown:
            with writing(self._markdown):
                self._markdown.write_bytes(job_summary(command, summary, blocks, GITHUB_LIMIT_BYTES).encode())
        if self._step:
            # Other commands of the same step write there too, and share its limit.
            with writing(self._step), self._step.open("ab") as file:
                file.write(f"\n{job_summary(command, summary, blocks, GITHUB_LIMIT_BYTES - file.tell() - 1)}".encode())


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        print(f"warning: {printable(message)}", file=sys.stderr)


def exit_by(summary: Mapping[str, Any]) -> None:
    if status := _STATUS.get(summary.get("verdict", "pass")):
        raise typer.Exit(status)


def _require_replaceable(path: Path) -> None:
    """`--markdown base.jsonl a.jsonl b.jsonl`, with the flag taken for a switch, must not cost the user a file."""
    if path.is_file() and path.suffix.lower() not in (".md", ".xml"):
        with path.open("rb") as file:
            start = file.read(16)
        if start and not start.startswith((b"## textgauge", b"<?xml")):
            raise StorageError(f"{path} exists and is not a report. Name a new file, or one that ends in .md or .xml.")
