"""Gates' verdicts for CI: as JUnit XML, as Markdown, and as a GitHub job summary."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from textgauge.core.errors import SettingsError
from textgauge.core.outputs import require_writable, write_output, writing
from textgauge.core.spelling import option
from textgauge.render.document import Block, Entry, Note, Table, plain_table
from textgauge.render.escaping import markdown_text, xml_text
from textgauge.render.results import document_of
from textgauge.render.wording import gate_line

GITHUB_LIMIT_BYTES = 1024 * 1024
_CHECKSUM_BYTES = 100
_EMOJI = {"pass": "✅", "fail": "❌", "inconclusive": "❓"}
_CUT = "The rest was left out, to keep within GitHub's size limit. The JSON summary has it all.\n\n"


class CIReports:
    """The files to write for CI. Make it before the work starts, so that a wrong request fails at once.

    `step_summary` is the file that GitHub shows on a job's page. A gated result is added to it. Many people can read
    that page, so it quotes no rows unless `markdown` names the same file.
    """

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
        if self._junit:
            write_output(self._junit, _junit(command, summary), self._overwrite)
        if not (self._markdown or self._step):
            return
        blocks, warnings = document_of(result).body(), summary["warnings"]
        if self._markdown and self._markdown != self._step:
            text = job_summary(command, summary, warnings, blocks, GITHUB_LIMIT_BYTES - _CHECKSUM_BYTES)
            write_output(self._markdown, text.encode(), self._overwrite)
        if self._step:
            if self._markdown != self._step:
                blocks = [block for block in blocks if not (isinstance(block, Table) and block.quotes_rows)]
                # A warning may quote a row too.
                if warnings:
                    warnings = [f"{len(warnings):,} not shown here. {option('markdown')} writes them to a file."]
            # Other commands of the same step write there too, and share its limit.
            with writing(self._step), self._step.open("ab") as file:
                text = job_summary(command, summary, warnings, blocks, GITHUB_LIMIT_BYTES - file.tell() - 1)
                file.write(f"\n{text}".encode())


def job_summary(command: str, summary: Entry, warnings: Sequence[str], blocks: Iterable[Block], room: int) -> str:
    """Markdown of at most `room` bytes. The verdict comes first, so that it is the last to be cut."""
    gates = summary.get("gates", ())
    verdict = f": {_EMOJI[summary['verdict']]} {summary['verdict']}" if gates else ""
    opening = Note([*map(gate_line, gates), *(f"Warning: {text}" for text in warnings)])
    text = f"## textgauge {command}{verdict}\n\n{as_markdown([opening, *blocks])}".encode()
    if len(text) <= room:
        return text.decode()
    kept = text[: max(0, room - len(_CUT) - 2)].rpartition(b"\n")[0]
    return f"{kept.decode()}\n\n{_CUT}" if kept else ""


def as_markdown(blocks: Iterable[Block]) -> str:
    """The blocks as GitHub's Markdown, each followed by a blank line."""
    return "".join(_table(block) if isinstance(block, Table) else _paragraphs(block.lines) for block in blocks)


def _paragraphs(lines: Iterable[str]) -> str:
    return "".join(f"{markdown_text(line)}\n\n" for line in lines if line)


def _table(table: Table) -> str:
    plain = plain_table(table)
    title = f"### {markdown_text(table.title)}\n\n" if table.title else ""
    headings, *rows = (list(map(markdown_text, row)) for row in (plain.headings, *plain.rows))
    rule = ["---:" if is_number else "---" for is_number in plain.numeric]
    lines = "".join(f"| {' | '.join(row)} |\n" for row in (headings, rule, *rows))
    return f"{title}{lines}\n{_paragraphs([plain.footnote])}"


def _junit(command: str, summary: Entry) -> bytes:
    """A test case for each gate. An inconclusive one is skipped, or an error where rows are unscored or missing."""
    suite = ElementTree.Element("testsuite", name=f"textgauge {command}")
    for gate in summary["gates"]:
        classname = f"textgauge.{command}.{gate['system']}" if gate["system"] else f"textgauge.{command}"
        names = {"classname": xml_text(classname), "name": xml_text(f"{gate['score']} {gate['kind']}")}
        case = ElementTree.SubElement(suite, "testcase", names, time="0")
        reason = xml_text(gate["reason"])
        if gate["verdict"] == "fail":
            ElementTree.SubElement(case, "failure", message=reason).text = reason
        elif gate["verdict"] == "inconclusive":
            ElementTree.SubElement(case, "skipped" if gate["complete"] else "error", message=reason).text = reason
        ElementTree.SubElement(case, "system-out").text = reason
    kinds = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    counts = {key: str(len(suite.findall(path))) for key, path in kinds.items()} | {"time": "0"}
    suite.attrib |= counts
    root = ElementTree.Element("testsuites", counts, name="textgauge")
    root.append(suite)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"
