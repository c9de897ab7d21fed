"""A source as the units that evidence is chosen from: sentences, rows of tables, and fields of records."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from textgauge.core.segments import Span, sentence_spans
from textgauge.metrics.facts.records import record_lines
from textgauge.metrics.text.claims import unwrapped

_PASSAGE = re.compile(r"\S(?:[^\n]++|\n(?![ \t\r]*\n))*+")
_LINE = re.compile(r"\S[^\n]*")
_HEADING = re.compile(r"(#{1,6}) +(.{1,120})")
_ITEM = re.compile(r"[-*+•] +|(?=\d{1,2}[.)] )")
_SPEAKER = re.compile(r"(?:\[[\d:. ]{1,12}\] )?[^\W\d][\w .'’()-]{0,30}:(?!//) ?(?=\D)")
_MARKUP = re.compile(r"\*\*|`|\[\d{1,3}\]|(?<=\])\(https?://[^\s)]*\)")
_RULE = re.compile(r"[\s|:=_*-]*")
_FENCE = re.compile(r"\A```\w*\n|\n```\s*\Z")
_LONGEST_LEAD_IN, _LONGEST_COLUMN_NAME = 120, 30


class Unit(NamedTuple):
    text: str
    span: Span
    headers: tuple[str, ...] = ()
    """What it cannot be understood without, outermost first: a heading, a speaker, the path to a field."""
    passage: int = 0


def units_of(source: str) -> list[Unit]:
    passages = [(0, source)] if _is_one_record(source) else [(m.start(), m[0]) for m in _PASSAGE.finditer(source)]
    units: list[Unit] = []
    reader = _ProseReader()
    for number, (at, passage) in enumerate(passages):
        found = _record(passage, 0) or reader.units(passage)
        units += (Unit(u.text, (at + u.span[0], at + u.span[1]), u.headers, number) for u in found)
    return units


def _is_one_record(source: str) -> bool:
    """Blank lines part passages, except inside a record."""
    return "\n\n" in source and record_lines(source) is not None


def _record(text: str, at: int) -> list[Unit]:
    units: list[Unit] = []
    for path, line, (start, end) in record_lines(_FENCE.sub(lambda match: " " * len(match[0]), text)) or ():
        span = at + start, at + end
        if len(line) > 2 * _LONGEST_LEAD_IN and len(spans := sentence_spans(line)) > 1:
            units += (Unit(line[first:last], span, path[-3:]) for first, last in spans)
        else:
            units.append(Unit(line, span, path[-3:]))
    return units


class _ProseReader:
    """Keeps the last headings and lead-in from one passage to the next."""

    def __init__(self) -> None:
        self._headings: dict[int, str] = {}
        self._lead_in = ""

    @property
    def _headers(self) -> tuple[str, ...]:
        return tuple(filter(None, (*list(self._headings.values())[-2:], self._lead_in)))

    def units(self, passage: str) -> Iterator[Unit]:
        lines = list(_LINE.finditer(passage if _is_delimited(passage) else unwrapped(passage)))
        for (delimiter, count), group in groupby(lines, lambda line: _shape(line[0])):
            run = [line for line in group if not _RULE.fullmatch(line[0])]
            if count and len(run) > 1 and (names := _column_names(run[0][0], delimiter)):
                yield from self._rows(names, run[1:], delimiter)
            else:
                for line in run:
                    yield from _record(line[0], line.start()) or self._sentences(line[0].rstrip(), line.start())

    def _rows(self, names: Sequence[str], lines: Sequence[re.Match[str]], delimiter: str) -> Iterator[Unit]:
        for line in lines:
            cells = zip(names, _cells(line[0], delimiter), strict=False)
            text = "; ".join(f"{name}: {cell}" if name else cell for name, cell in cells if cell)
            yield Unit(text, line.span(), self._headers)

    def _sentences(self, line: str, at: int) -> Iterator[Unit]:
        item = _ITEM.match(line)
        self._lead_in = self._lead_in if item else ""
        if heading := _HEADING.fullmatch(line):
            # It is a unit too, since it may state a fact.
            self._headings = {level: text for level, text in self._headings.items() if level < len(heading[1])}
            self._headings[len(heading[1])] = _plain(heading[2]).rstrip(":.") + ":"
            yield Unit("", (at, at + len(line)), self._headers)
            return
        skipped = item.end() if item else 0
        speaker = _SPEAKER.match(line, skipped)
        headers = (*self._headers, speaker[0].strip()) if speaker else self._headers
        skipped = speaker.end() if speaker else skipped
        text = ""
        for start, end in sentence_spans(line[skipped:]):
            text = _plain(line[skipped + start : skipped + end])
            yield Unit(text, (at + skipped + start, at + skipped + end), headers)
        if not item and text.endswith(":") and len(text) <= _LONGEST_LEAD_IN:
            self._lead_in = text


def _plain(text: str) -> str:
    return _MARKUP.sub("", text).strip()


def _shape(line: str) -> tuple[str, int]:
    """The delimiter of a line that may be a table's row, and how many it has."""
    for delimiter in "|\t":
        if delimiter in line:
            return delimiter, line.count(delimiter)
    # Prose has a space after its commas.
    return ",", len(re.findall(r",(?! )", re.sub(r'"[^"]*"', "", line))) if "," in line else 0


def _is_delimited(passage: str) -> bool:
    shapes = [_shape(line) for line in passage.rsplit("\n", 2)[-2:]]
    return len(shapes) == 2 and shapes[0] == shapes[1] and shapes[0][1] > 0


def _cells(line: str, delimiter: str) -> list[str]:
    quoted = delimiter == "," and len(line) < csv.field_size_limit() and "\r" not in line.rstrip()
    cells = next(csv.reader([line.rstrip()])) if quoted else line.split(delimiter)
    return [_plain(cell) for cell in cells]


def _column_names(line: str, delimiter: str) -> list[str]:
    """No names where the line does not look like a table's header."""
    names = [name.replace("_", " ") for name in _cells(line, delimiter)]
    is_header = all(len(name) <= _LONGEST_COLUMN_NAME for name in names) and not line.startswith(("{", "["))
    return names if is_header else []
