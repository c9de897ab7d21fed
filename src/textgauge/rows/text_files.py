"""What a separate file of candidates, references or sources holds: lines of plain text, or a table."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from textgauge.core.decoding import decode_blocks
from textgauge.rows.byte_streams import open_blocks, peek, suffix_of
from textgauge.rows.column_names import MESSAGES, field_of, fold
from textgauge.rows.files import BINARY_MAGIC, open_table
from textgauge.rows.formats.lines import bounded_lines, split_lines
from textgauge.rows.formats.transcripts import keyed, read_transcript
from textgauge.rows.formats.wmt import is_wmt
from textgauge.rows.logs import is_log
from textgauge.rows.origin import Origin
from textgauge.rows.table import RecordTable
from textgauge.rows.values import BadValue, as_text, members, parsed_cell

DATA_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet")
AS_LINES = "If each of its lines is a text, rename it to .txt."
_UNREAD_SUFFIXES = (".xml", ".sgm", ".sgml", ".tmx", ".xlf", ".xliff", ".ctm", ".stm", ".srt", ".vtt", ".yaml", ".yml")
_LINES_SAMPLED = 100
_LINES_THAT_CONVINCE = 5


@dataclass(frozen=True)
class TextLines:
    first: Sequence[str]
    """The file's first lines, by which its format is recognised."""
    texts: Iterator[str]
    suffix: str


def open_text_file(path: Path, origin: Origin, encoding: str | None, stack: ExitStack) -> TextLines | RecordTable:
    head, blocks = peek(stack.enter_context(open_blocks(path, origin)), b"")
    suffix = suffix_of(path)
    if suffix not in DATA_SUFFIXES and not head.startswith(BINARY_MAGIC):
        start = "".join(decode_blocks([head], origin.name, encoding, "replace"))
        first = list(islice(bounded_lines([start]), _LINES_SAMPLED))
        if not is_wmt(start.lstrip()) and not _is_table(first):
            if suffix in _UNREAD_SUFFIXES:
                raise origin.error(f"this kind of {suffix} file is not read. Export its texts as JSONL. {AS_LINES}")
            return TextLines(first, text_lines(blocks, origin, encoding), suffix)
    return stack.enter_context(open_table(path, origin, {}, encoding, None, blocks=blocks, bare_texts=True))


def text_lines(blocks: Iterator[bytes], origin: Origin, encoding: str | None) -> Iterator[str]:
    for number, line in enumerate(split_lines(decode_blocks(blocks, origin.name, encoding), origin), 1):
        try:
            yield as_text(line) or ""
        except BadValue as error:
            raise origin.error(str(error), f"line {number}") from None


def with_transcripts(
    files: Sequence[TextLines | RecordTable], origins: Sequence[Origin], required: int
) -> list[TextLines | RecordTable]:
    """The files, with those whose lines have ids as tables. The first `required` must agree in having them.

    A few lines of plain text can look like that by chance, so they count only if another file has their ids.
    """
    found = {index: keyed(file.first, file.suffix) for index, file in enumerate(files) if isinstance(file, TextLines)}
    looks = {index: look for index, look in found.items() if look}
    certain = [
        index
        for index, look in looks.items()
        if index < required
        and look.has_texts
        and (
            len(look.ids) >= _LINES_THAT_CONVINCE
            or getattr(files[index], "suffix", "") == ".trn"
            or (len(look.ids) > 1 and any(look.ids & other.ids for place, other in looks.items() if place != index))
        )
    ]
    if not certain:
        return list(files)
    if plain := [index for index in found if index not in looks and index < required]:
        raise origins[certain[0]].error(
            f"this is {looks[certain[0]].style}, whose lines have ids, but not every line of {origins[plain[0]].name} "
            "has one of its own. Give ids in both files or in neither, or use JSONL."
        )
    return [
        read_transcript(file.texts, looks[index].style, origins[index])
        if index in looks and isinstance(file, TextLines)
        else file
        for index, file in enumerate(files)
    ]


def _is_table(lines: Sequence[str]) -> bool:
    """Whether a file whose name promises nothing starts as JSON rows, a JSON document or a header does.

    Lines of JSON with other keys are texts, such as those for the `json` metric.
    """
    first = next((line.strip() for line in lines if line.strip()), "")
    if first in ("{", "[", "[{") or (first.startswith('[{"') and len(lines) == 1):
        return True
    record = members(parsed_cell(first))
    names = list(record) or first.replace("\t", ",").replace(";", ",").split(",")
    fields = {MESSAGES if fold(name) == MESSAGES else field_of(name.strip('"')) for name in names if len(name) < 50}
    has_texts = not fields.isdisjoint(("candidate", MESSAGES)) or ("references" in fields and None not in fields)
    if not record:
        return has_texts and len(fields - {None}) > 1
    return has_texts or is_log(record) or ("id" in fields and any(fold(name) in ("answer", "text") for name in names))
