"""A data file of any format as a dataset."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import MappingProxyType

from textgauge.core.decoding import decode_blocks
from textgauge.rows.byte_streams import STDIN, open_blocks, origin_of, peek, suffix_of
from textgauge.rows.column_names import AS_JSON, path_steps
from textgauge.rows.column_roles import requested_columns
from textgauge.rows.dataset import Dataset
from textgauge.rows.formats.delimited import large_cells, read_delimited
from textgauge.rows.formats.json import read_json
from textgauge.rows.formats.lines import BOM
from textgauge.rows.formats.parquet import read_parquet
from textgauge.rows.formats.review_sheet import restored
from textgauge.rows.formats.wmt import is_wmt, read_wmt
from textgauge.rows.formats.workbooks import read_workbook
from textgauge.rows.join import joined
from textgauge.rows.logs.archive import read_archive
from textgauge.rows.origin import Origin, Table
from textgauge.rows.records import table_rows
from textgauge.rows.spool import seekable_copy

_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET_MAGIC = b"PAR1"
BINARY_MAGIC = (*_WORKBOOK_MAGIC, _PARQUET_MAGIC)
_JSONL_SUFFIXES = (".jsonl", ".ndjson")
_JSON_START = re.compile(r"""^[ \t]*+(?:\{\s*+["'}]|\[\s*+[\[\]{"]|[\[{]\s*+\Z)""", re.MULTILINE)


def read_file(
    path: str | Path,
    *,
    columns: Mapping[str, str] = MappingProxyType({}),
    encoding: str | None = None,
    sheet: str | None = None,
    unanswered: bool = False,
    join: str | Path | Sequence[str | Path] | None = None,
    keep_reasoning: bool = False,
) -> Dataset:
    """Read JSONL, JSON, CSV, TSV, a workbook, Parquet or a log, gzipped or not, from a file, a pipe or `-`.

    The content decides the format. `columns` maps a field to a column's name or a dotted path. With `unanswered`, the
    file may have no column of candidates. `join` names files whose columns are added to the rows with the same id.
    """
    origin = origin_of(path, keep_reasoning=keep_reasoning)
    requested = requested_columns(columns, origin)
    others = [join] if isinstance(join, str | Path) else list(join or ())
    if [str(name) for name in (path, *others)].count(STDIN) > 1:
        raise origin.error(f"standard input can be read only once. Give {STDIN} for one file at most.")
    parts = [origin_of(other) for other in others]
    with ExitStack() as stack:
        table = stack.enter_context(open_table(path, origin, requested, encoding, sheet))
        for other, part in zip(others, parts, strict=True):
            more = stack.enter_context(open_table(other, part, requested, encoding, None))
            table = stack.enter_context(joined(table, origin, more, part, requested))
        return Dataset(table_rows(table, requested, origin, unanswered), origin, parts=parts)


@contextmanager
def open_table(
    path: str | Path,
    origin: Origin,
    requested: Mapping[str, str],
    encoding: str | None,
    sheet: str | None,
    *,
    several: bool = False,
    bare_texts: bool = False,
    blocks: Iterator[bytes] | None = None,
) -> Iterator[Table]:
    """The file's records. `blocks` are its bytes, if it is open. `several` and `bare_texts` are as for `read_json`."""
    requested = {field: name.removeprefix(AS_JSON) for field, name in requested.items()}
    with ExitStack() as stack:
        head, blocks = peek(blocks or stack.enter_context(open_blocks(path, origin)), b"")
        if head.startswith(_WORKBOOK_MAGIC):
            file = stack.enter_context(seekable_copy(blocks))
            table = read_archive(file, origin) or read_workbook(file, origin, requested, sheet)
        elif Path(path).name.startswith("~$"):
            raise origin.error(f"this is Excel's lock file. Give the workbook itself, {Path(path).name[2:]}.")
        elif sheet is not None:
            raise origin.error("--sheet was given, but this is not a workbook. Leave --sheet out.")
        elif head.startswith(_PARQUET_MAGIC):
            table = read_parquet(stack.enter_context(seekable_copy(blocks)), origin)
        else:
            pieces = decode_blocks(blocks, origin.name, encoding)
            table = _read_text(pieces, suffix_of(path), origin, requested, stack, several, bare_texts)
        yield restored(table, origin)


def _read_text(
    pieces: Iterator[str],
    suffix: str,
    origin: Origin,
    requested: Mapping[str, str],
    stack: ExitStack,
    several: bool,
    bare_texts: bool,
) -> Table:
    start, pieces = peek(pieces, "")
    start = start.replace(BOM, "").lstrip()
    if is_wmt(start):
        return read_wmt(pieces, origin)
    is_json = suffix in (".json", *_JSONL_SUFFIXES)
    # Under a JSON name, JSON on a later line counts too, so that a stray first line is reported as such.
    if _JSON_START.match(start) or (is_json and (bare_texts or _JSON_START.search(start))):
        roots = [name for path in requested.values() for name in (path, path_steps(path)[0])]
        return read_json(
            pieces, origin, named_lines=suffix in _JSONL_SUFFIXES, roots=roots, several=several, bare_texts=bare_texts
        )
    stack.enter_context(large_cells())
    return read_delimited(pieces, origin, requested, usual="\t" if suffix == ".tsv" else ",")
