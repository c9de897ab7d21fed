"""Tell a data file's format from its content, and open it with that format's reader."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from textgauge.core.decoding import decode_blocks
from textgauge.core.errors import InputError
from textgauge.core.spelling import option
from textgauge.rows.column_names import AS_JSON
from textgauge.rows.formats.bytes_and_lines import BOM, open_blocks, origin_of, peek, suffix_of
from textgauge.rows.formats.delimited import large_cells, read_delimited
from textgauge.rows.formats.inspect_archive import read_archive
from textgauge.rows.formats.json import read_json
from textgauge.rows.formats.parquet import read_parquet
from textgauge.rows.formats.review_sheet import restored
from textgauge.rows.formats.wmt import is_wmt, read_wmt
from textgauge.rows.formats.workbooks import WORKBOOK_MAGIC, read_workbook
from textgauge.rows.in_memory import as_table
from textgauge.rows.origin import Origin
from textgauge.rows.records import RecordTable, TableOptions
from textgauge.rows.spool import InBatches, seekable_copy

JSONL_SUFFIXES = (".jsonl", ".ndjson")
DATA_SUFFIXES = (*JSONL_SUFFIXES, ".json", ".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet")
_PARQUET_MAGIC = b"PAR1"
BINARY_MAGIC = (*WORKBOOK_MAGIC, _PARQUET_MAGIC)
_JSON_START = re.compile(r"""^[ \t]*+(?:\{\s*+["'}]|\[\s*+[\[\]{"]|[\[{]\s*+\Z)""", re.MULTILINE)


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def input_origin(data: Any, name: str = "the data", *, keep_reasoning: bool = False) -> Origin:
    """The origin of a file, or of a table in memory, which messages call `name`."""
    return origin_of(data if is_path(data) else name, keep_reasoning=keep_reasoning)


@contextmanager
def open_table(
    data: Any, origin: Origin, options: TableOptions, blocks: Iterator[bytes] | None = None
) -> Iterator[RecordTable]:
    """The records of a file or of a table in memory. `blocks` are the file's bytes, if it is open already."""
    if not is_path(data):
        if options.sheet is not None:
            raise origin.error(f"{option('sheet')} is for a workbook, and this is a table in memory. Leave it out.")
        yield as_table(data, origin)
        return
    requested = {field: name.removeprefix(AS_JSON) for field, name in options.requested.items()}
    with ExitStack() as stack:
        blocks = blocks or stack.enter_context(open_blocks(data, origin))
        table = _read_file(Path(data), blocks, origin, replace(options, requested=requested), stack)
        try:
            yield restored(table, origin)
        except InputError:
            if options.one_pass and isinstance(table.records, InBatches):
                deque(table.records.batches, maxlen=0)  # A later line may bring the column that was missed.
            raise


def _read_file(
    path: Path, blocks: Iterator[bytes], origin: Origin, options: TableOptions, stack: ExitStack
) -> RecordTable:
    head, blocks = peek(blocks, b"")
    if head.startswith(WORKBOOK_MAGIC):
        file = stack.enter_context(seekable_copy(blocks))
        return read_archive(file, origin) or read_workbook(file, origin, options)
    if path.name.startswith("~$"):
        raise origin.error(f"this is Excel's lock file. Give the workbook itself, {path.name[2:]}.")
    if options.sheet is not None:
        raise origin.error(f"{option('sheet')} was given, but this is not a workbook. Leave it out.")
    if head.startswith(_PARQUET_MAGIC):
        return read_parquet(stack.enter_context(seekable_copy(blocks)), origin)

    start, pieces = peek(decode_blocks(blocks, origin.name, options.encoding), "")
    start, suffix = start.replace(BOM, "").lstrip(), suffix_of(path)
    if is_wmt(start):
        return read_wmt(pieces, origin)
    named_json = suffix in (".json", *JSONL_SUFFIXES)
    # Under a JSON name, JSON on a later line counts too, so that a stray first line is reported as such.
    if _JSON_START.match(start) or (named_json and (options.bare_texts or _JSON_START.search(start))):
        return read_json(pieces, origin, options, named_lines=suffix in JSONL_SUFFIXES)
    stack.enter_context(large_cells())
    return read_delimited(pieces, origin, options.requested, usual="\t" if suffix == ".tsv" else ",")
