"""One data file of any format, or one table in memory, as a dataset."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import MappingProxyType
from typing import Any

from textgauge.core.decoding import decode_blocks
from textgauge.core.errors import InputError
from textgauge.core.spelling import option
from textgauge.rows.byte_streams import STDIN, open_blocks, origin_of, peek, suffix_of
from textgauge.rows.candidate_columns import sample_rows, split_candidates
from textgauge.rows.column_names import AS_JSON, path_steps
from textgauge.rows.column_roles import requested_columns
from textgauge.rows.dataset import IN_MEMORY_ROOM, Dataset
from textgauge.rows.formats.delimited import large_cells, read_delimited
from textgauge.rows.formats.json import LateColumn, read_json
from textgauge.rows.formats.lines import BOM
from textgauge.rows.formats.parquet import read_parquet
from textgauge.rows.formats.review_sheet import restored
from textgauge.rows.formats.wmt import is_wmt, read_wmt
from textgauge.rows.formats.workbooks import read_workbook
from textgauge.rows.in_memory import as_table, is_table
from textgauge.rows.join import joined
from textgauge.rows.logs.archive import read_archive
from textgauge.rows.origin import Origin
from textgauge.rows.records import table_rows
from textgauge.rows.spool import MEMORY_BYTES, seekable_copy
from textgauge.rows.table import BatchedRecords, RecordTable

_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET_MAGIC = b"PAR1"
BINARY_MAGIC = (*_WORKBOOK_MAGIC, _PARQUET_MAGIC)
_JSONL_SUFFIXES = (".jsonl", ".ndjson")
_JSON_START = re.compile(r"""^[ \t]*+(?:\{\s*+["'}]|\[\s*+[\[\]{"]|[\[{]\s*+\Z)""", re.MULTILINE)


def read_file(
    data: Any,
    *,
    columns: Mapping[str, str] = MappingProxyType({}),
    encoding: str | None = None,
    sheet: str | None = None,
    unanswered: bool = False,
    join: Any = None,
    keep_reasoning: bool = False,
    samples: bool = False,
    name: str = "the data",
) -> Dataset:
    """Read JSONL, JSON, CSV, TSV, a workbook, Parquet or a log, gzipped or not, from a file, a pipe or `-`.

    The content decides the format. `columns` maps a field to a column's name or a dotted path. With `unanswered`, the
    file may have no column of candidates. `join` names files whose columns are added to the rows with the same id.
    A table in memory may stand in for any of the files, and messages then call it `name`.
    With `samples`, an id may have several rows, and a record with several `candidates` gives a row for each.
    """
    others = joined_inputs(join)
    named, columns = split_candidates(columns) if samples else (None, columns)
    if [str(one) for one in (data, *others) if is_path(one)].count(STDIN) > 1:
        raise origin_of(STDIN).error(f"standard input can be read only once. Give {STDIN} for one file at most.")

    def read(one_pass: bool) -> Dataset:
        origin = input_origin(data, name, keep_reasoning=keep_reasoning)
        requested = requested_columns(columns, origin)
        parts = [input_origin(other, "the joined table") for other in others]
        with ExitStack() as stack:
            table = stack.enter_context(open_table(data, origin, requested, encoding, sheet, one_pass=one_pass))
            for other, part in zip(others, parts, strict=True):
                more = stack.enter_context(open_table(other, part, requested, encoding, None))
                table = stack.enter_context(joined(table, origin, more, part, requested))
            room = MEMORY_BYTES if is_path(data) else IN_MEMORY_ROOM
            if samples:
                rows = sample_rows(table, named, requested, origin)
            else:
                rows = table_rows(table, requested, origin, unanswered)
            return Dataset(rows, origin, parts=parts, room=room, unique_ids=not samples)

    return in_fewest_passes(read, [data, *others])


def in_fewest_passes(read: Callable[[bool], Dataset], inputs: Sequence[Any]) -> Dataset:
    """Call `read(one_pass)`, with `one_pass` if the inputs are files, which can be read again should that fail.

    Nearly always the first lines of JSONL have every key. Its records then need no spool beside that of its rows.
    """
    if all(is_path(one) and str(one) != STDIN and os.path.isfile(one) for one in inputs):  # noqa: PTH113 (never raises)
        with suppress(LateColumn):
            return read(True)
    return read(False)


def input_origin(data: Any, name: str = "the data", *, keep_reasoning: bool = False) -> Origin:
    """For a file, or for a table in memory, which messages call `name`."""
    return origin_of(data if is_path(data) else name, keep_reasoning=keep_reasoning)


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def joined_inputs(join: Any) -> list[Any]:
    """The files or tables in a `join` argument, which may be one or a list of them."""
    return [] if join is None else list(join) if isinstance(join, list | tuple) and not is_table(join) else [join]


@contextmanager
def open_table(
    path: Any,
    origin: Origin,
    requested: Mapping[str, str],
    encoding: str | None,
    sheet: str | None,
    *,
    several: bool = False,
    bare_texts: bool = False,
    one_pass: bool = False,
    blocks: Iterator[bytes] | None = None,
) -> Iterator[RecordTable]:
    """The records of a file or of a table in memory.

    `blocks` are the file's bytes, if it is open. `several`, `bare_texts` and `one_pass` are as for `read_json`.
    """
    if not is_path(path):
        if sheet is not None:
            raise origin.error(f"{option('sheet')} is for a workbook, and this is a table in memory. Leave it out.")
        yield as_table(path, origin)
        return
    requested = {field: name.removeprefix(AS_JSON) for field, name in requested.items()}
    with ExitStack() as stack:
        head, blocks = peek(blocks or stack.enter_context(open_blocks(path, origin)), b"")
        if head.startswith(_WORKBOOK_MAGIC):
            file = stack.enter_context(seekable_copy(blocks))
            table = read_archive(file, origin) or read_workbook(file, origin, requested, sheet)
        elif Path(path).name.startswith("~$"):
            raise origin.error(f"this is Excel's lock file. Give the workbook itself, {Path(path).name[2:]}.")
        elif sheet is not None:
            raise origin.error(f"{option('sheet')} was given, but this is not a workbook. Leave it out.")
        elif head.startswith(_PARQUET_MAGIC):
            table = read_parquet(stack.enter_context(seekable_copy(blocks)), origin)
        else:
            pieces = decode_blocks(blocks, origin.name, encoding)
            table = _read_text(
                pieces,
                suffix_of(path),
                origin,
                requested,
                stack,
                several=several,
                bare_texts=bare_texts,
                one_pass=one_pass,
            )
        try:
            yield restored(table, origin)
        except InputError:
            if one_pass and isinstance(table.records, BatchedRecords):
                deque(table.records.batches, maxlen=0)  # A later line may bring the column that was missed.
            raise


def _read_text(
    pieces: Iterator[str],
    suffix: str,
    origin: Origin,
    requested: Mapping[str, str],
    stack: ExitStack,
    **shape: bool,
) -> RecordTable:
    start, pieces = peek(pieces, "")
    start = start.replace(BOM, "").lstrip()
    if is_wmt(start):
        return read_wmt(pieces, origin)
    is_json = suffix in (".json", *_JSONL_SUFFIXES)
    # Under a JSON name, JSON on a later line counts too, so that a stray first line is reported as such.
    if _JSON_START.match(start) or (is_json and (shape["bare_texts"] or _JSON_START.search(start))):
        roots = [name for path in requested.values() for name in (path, path_steps(path)[0])]
        return read_json(pieces, origin, named_lines=suffix in _JSONL_SUFFIXES, roots=roots, **shape)
    stack.enter_context(large_cells())
    return read_delimited(pieces, origin, requested, usual="\t" if suffix == ".tsv" else ",")
