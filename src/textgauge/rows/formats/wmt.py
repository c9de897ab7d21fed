"""The SGML and XML of machine translation test sets, such as WMT's."""

import html
import re
from collections.abc import Iterator
from typing import Any

from textgauge.core.rows import SYSTEM_COLUMN
from textgauge.rows.formats.bytes_and_lines import whole_text
from textgauge.rows.origin import Origin
from textgauge.rows.records import Record, RecordTable

_START = re.compile(r"(?:<[?!][^>]*>\s*)*+<(?:mteval|(?:src|ref|tst)set|dataset|doc)\b", re.IGNORECASE)
# The SGML has bare & and < in its texts, so no XML parser takes it.
_TAG = re.compile(r"<(/?)((?:src|ref|tst)set|doc|src|ref|hyp|supplemental|seg)\b([^<>]*+)>", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""\b(\w++)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'/]+))""")
_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});")
_FIELDS = {"srcset": "source", "refset": "references", "tstset": "candidate"}
_FIELDS |= {"src": "source", "ref": "references", "hyp": "candidate"}
DOCUMENT_COLUMNS = ("doc", "domain", "genre", "origlang")


def is_wmt(start: str) -> bool:
    """Whether a file that starts with this text is a test set's SGML or XML."""
    return bool(_START.match(start)) and "<seg" in start.lower()


def read_wmt(pieces: Iterator[str], origin: Origin) -> RecordTable:
    """A record for each segment and system, whose id is DOCUMENT/SEGMENT."""
    origin.warn("read as WMT's SGML or XML. A segment's id is DOCUMENT/SEGMENT.")
    shared: dict[str, Record] = {}
    outputs: dict[str, dict[str, str]] = {}
    for place, field, attributes, key, text in _segments(whole_text(pieces, origin), origin):
        document = {name: attributes[name] for name in DOCUMENT_COLUMNS if name in attributes}
        _, record = shared.setdefault(key, (place, {"id": key, **document}))
        if field == "references":
            record.setdefault(field, []).append(text)
        elif field == "source":
            record[field] = text
        else:
            texts = outputs.setdefault(attributes.get("system") or attributes.get("sysid") or "", {})
            if key in texts:
                raise origin.error(f"the segment {key!r} occurs again for one system. Keep one.", place)
            texts[key] = text

    def of_systems(key: str) -> list[dict[str, Any]]:
        if len(outputs) > 1:
            return [{"candidate": texts.get(key), SYSTEM_COLUMN: name} for name, texts in outputs.items()]
        return [{"candidate": texts.get(key)} for texts in outputs.values()] or [{}]

    records = [(place, record | own) for key, (place, record) in shared.items() for own in of_systems(key)]
    return RecordTable.of(records)


def _segments(markup: str, origin: Origin) -> Iterator[tuple[str, str, dict[str, str], str, str]]:
    """Each segment's place, its field, the attributes of the elements around it, its id and its text."""
    around: dict[str, dict[str, str]] = {}
    number = 0
    line, counted = 1, 0
    tags = _TAG.finditer(markup)
    for tag in tags:
        closes, name, written_attributes = tag[1], tag[2].lower(), tag[3]
        if closes:
            around.pop(name, None)
            continue
        own = {key.lower(): _unescaped("".join(value)) for key, *value in _ATTRIBUTE.findall(written_attributes)}
        if name != "seg":
            if name == "doc":
                own["doc"] = own.get("docid") or own.get("id") or ""
            around[name] = own
            number = 0
            continue
        line, counted = line + markup.count("\n", counted, tag.start()), tag.start()
        place = f"line {line}"
        end = tag if written_attributes.endswith("/") else next(tags, None)
        if end is None or (end is not tag and end[0].lower() != "</seg>"):
            raise origin.error("a <seg> is not closed. Add </seg>, or copy the file again if it was cut short.", place)
        attributes = {key: value for element in around.values() for key, value in element.items()}
        if "testsuite" in attributes:
            origin.count("a test suite's segment was skipped, as it is no part of the test set.", place)
        elif "supplemental" not in around:
            number += 1
            field = next((_FIELDS[element] for element in reversed(around) if element in _FIELDS), "candidate")
            key = f"{attributes.get('doc', '')}/{own.get('id') or number}"
            yield place, field, attributes, key, _unescaped(markup[tag.end() : end.start()].strip())


def _unescaped(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
