"""Gates' verdicts for people and for CI: in a terminal, as JUnit XML, and as a GitHub job summary."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from xml.etree import ElementTree

from textgauge.render.blocks import Block, Lines, markdown
from textgauge.render.text import xml_text

GITHUB_LIMIT_BYTES = 1024 * 1024
_STYLES = {"pass": "green", "fail": "bold red", "inconclusive": "yellow"}
_MARKS = {"pass": "✅", "fail": "❌", "inconclusive": "❓"}
_CUT = "The rest was left out, to keep within GitHub's size limit. `--format json` has it all.\n\n"


def gate_blocks(summary: Mapping[str, Any]) -> Iterator[Block]:
    for gate in summary.get("gates", ()):
        yield Lines([f"{gate['verdict'].upper()}: {gate['reason']}"], _STYLES[gate["verdict"]])
    if len(summary.get("gates", ())) > 1:
        yield Lines([f"Verdict: {summary['verdict']}"], _STYLES[summary["verdict"]])


def job_summary(command: str, summary: Mapping[str, Any], details: Iterable[Block], room: int) -> str:
    """Markdown of at most `room` bytes. The verdict comes first, so that it is the last to be cut."""
    verdict = f": {_MARKS[summary['verdict']]} {summary['verdict']}" if summary.get("gates") else ""
    reasons = Lines([f"{gate['verdict'].upper()}: {gate['reason']}" for gate in summary.get("gates", ())])
    warnings = Lines([f"Warning: {text}" for text in summary["warnings"]])
    text = f"## textgauge {command}{verdict}\n\n{''.join(map(markdown, [reasons, warnings, *details]))}".encode()
    if len(text) <= room:
        return text.decode()
    kept = text[: max(0, room - len(_CUT) - 2)].rpartition(b"\n")[0]
    return f"{kept.decode()}\n\n{_CUT}" if kept else ""


def junit(command: str, summary: Mapping[str, Any]) -> bytes:
    """A test case for each gate. An inconclusive one is skipped, or an error where rows are unscored or missing."""
    suite = ElementTree.Element("testsuite", name=f"textgauge {command}")
    for gate in summary["gates"]:
        classname = ".".join(["textgauge", command, *filter(None, [gate["system"]])])
        names = {"classname": xml_text(classname), "name": xml_text(f"{gate['score']} {gate['kind']}")}
        case = ElementTree.SubElement(suite, "testcase", names, time="0")
        reason = xml_text(gate["reason"])
        if gate["verdict"] != "pass":
            tag = "failure" if gate["verdict"] == "fail" else "skipped" if gate["complete"] else "error"
            ElementTree.SubElement(case, tag, message=reason).text = reason
        ElementTree.SubElement(case, "system-out").text = reason
    kinds = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    counts = {key: str(len(suite.findall(path))) for key, path in kinds.items()} | {"time": "0"}
    suite.attrib |= counts
    root = ElementTree.Element("testsuites", counts, name="textgauge")
    root.append(suite)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"
