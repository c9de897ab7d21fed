"""Speech transcripts whose lines carry an utterance's id: Kaldi's at the start, and sclite's in brackets at the end."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from textgauge.rows.origin import Origin
from textgauge.rows.records import Record, RecordTable

_STYLES = {
    "an sclite transcript": re.compile(r"(?P<text>.*)\((?P<id>[^\s()]{1,200}+)\)\s*+"),
    "a Kaldi transcript": re.compile(r"\s*+(?P<id>\S++)(?P<text>.*)"),
}
# Such as utt1, 0007, AMI_ES2002a or 1089-134686-0000. Not a word, an amount or a date, with which plain texts start.
_ID = re.compile(
    r"(?![0-9]{4}-[0-9]{2}-[0-9]{2}\b|[A-Z][0-9]\Z)(?=[\w.+#/:@-]{2,200}\Z)"
    r"(?:0[0-9]{2,}|[0-9]+(?:-[0-9]+){2,}|\w.*_.*\w|(?=.*[A-Za-z])(?:\w.*[0-9]|(?=.*[0-9]{3})\w.{6,}\w))",
    re.ASCII,
)


class TranscriptIds(NamedTuple):
    """The style and the ids of a file's first lines, supposing that it is a transcript."""

    style: str
    ids: frozenset[str]
    has_texts: bool
    """Whether most lines hold more than their id."""


def transcript_ids(lines: Sequence[str], suffix: str) -> TranscriptIds | None:
    """The lines' ids, if nearly all of them have what looks like one, and most of those differ."""
    filled = list(filter(str.strip, lines))
    for style, pattern in _STYLES.items():
        matches = filter(None, map(pattern.fullmatch, filled))
        found = [match for match in matches if suffix == ".trn" or _is_id(match)]
        ids = frozenset(match["id"] for match in found)
        if len(found) >= 0.9 * len(filled) and len(ids) > len(found) / 2:
            with_text = [match for match in found if match["text"].strip()]
            return TranscriptIds(style, ids, has_texts=len(with_text) >= len(found) / 2)
    return None


def read_transcript(lines: Iterable[str], style: str, origin: Origin) -> RecordTable:
    origin.warn(f"read as {style}, whose lines have ids. If those belong to the texts, use JSONL.")

    def records() -> Iterator[Record]:
        for number, line in enumerate(lines, 1):
            if match := _STYLES[style].fullmatch(line):
                yield f"line {number}", {"id": match["id"], "candidate": match["text"].strip()}
            elif line.strip():
                raise origin.error("this line has no id, as the others do. Give it one.", f"line {number}")

    return RecordTable(["id", "candidate"], records())


def _is_id(line: re.Match[str]) -> bool:
    return bool(_ID.fullmatch(line["id"])) or (line["id"].isdigit() and line["text"].startswith("\t"))
