"""Data files, folders, patterns and tables in memory, as a dataset."""

import glob
import os
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np

from textgauge.core.errors import InputError
from textgauge.core.files import user_path
from textgauge.core.rows import Row
from textgauge.core.spelling import option
from textgauge.rows.candidate_pools import sample_rows, split_candidates
from textgauge.rows.column_roles import requested_columns
from textgauge.rows.dataset import IDS_REPEAT, IN_MEMORY_ROOM, Dataset, RowBatch, row_batches
from textgauge.rows.formats.bytes_and_lines import STDIN, origin_of, require_one_stdin, suffix_of
from textgauge.rows.formats.detection import DATA_SUFFIXES, input_origin, is_path, open_table
from textgauge.rows.formats.json import LateColumn
from textgauge.rows.in_memory import is_table
from textgauge.rows.join import joined
from textgauge.rows.origin import Origin
from textgauge.rows.records import TableOptions
from textgauge.rows.row_builder import table_rows
from textgauge.rows.spool import MEMORY_BYTES, InBatches

FILE_COLUMN = "file"
# Hidden files, the markers of Spark and Hadoop, and Excel's locks.
_CLUTTER = (".", "_", "~$")


class DataOptions(TypedDict, total=False):
    """How to read data files."""

    columns: Mapping[str, str]
    """The column's name or dotted path for each field that does not go by a usual name."""
    encoding: str | None
    sheet: str | None
    join: Any
    """One or several files or tables, whose columns are added to the rows with the same id."""
    keep_reasoning: bool
    unanswered: bool
    """Whether the data may have no column of candidates."""
    samples: bool
    """Whether an id may have several rows. A record with several `candidates` then gives a row for each."""
    name: str
    """What messages call a table in memory."""


def read_data(data: Any, **options: Unpack[DataOptions]) -> Dataset:
    """Read a file, a folder, a pattern, a list of those, or a table in memory.

    Several files are read in turn, with each one's name in a column. If they share an id, every id becomes FILE:ID.
    """
    inputs = data if isinstance(data, list | tuple) and data else [data]
    if not all(map(is_path, inputs)):
        return read_file(data, **options)
    given = list(map(user_path, inputs))
    title = str(given[0]) if len(given) == 1 else f"{given[0]} and {len(given) - 1:,} more"
    whole = Origin(title, keep_reasoning=options.get("keep_reasoning", False))
    paths = [path for one in given for path in _files_at(one, whole)]
    if len(given) == 1 and paths == given:
        return read_file(given[0], **options)
    if _to_join(options):
        raise whole.error(f"{option('join')} is for one data file. Put the rows of these files into one.")
    return _in_fewest_passes(lambda one_pass: _read_several(paths, deepcopy(whole), options, one_pass), paths)


def read_file(data: Any, **options: Unpack[DataOptions]) -> Dataset:
    """Read one table in memory, or one file or pipe in any format, gzipped or not. `-` is standard input."""
    inputs = [data, *_to_join(options)]
    require_one_stdin(filter(is_path, inputs))

    def read(one_pass: bool) -> Dataset:
        keep_reasoning = options.get("keep_reasoning", False)
        origin = input_origin(data, options.get("name", "the data"), keep_reasoning=keep_reasoning)
        others = [(other, input_origin(other, "the joined table")) for other in _to_join(options)]
        room = MEMORY_BYTES if is_path(data) else IN_MEMORY_ROOM
        with _open_rows(data, origin, options, one_pass, others) as rows:
            parts = [part for _, part in others]
            return Dataset(rows, origin, parts=parts, room=room, unique_ids=not options.get("samples"))

    return _in_fewest_passes(read, inputs)


@contextmanager
def _open_rows(
    data: Any, origin: Origin, options: DataOptions, one_pass: bool, to_join: Sequence[tuple[Any, Origin]] = ()
) -> Iterator[Iterable[Row]]:
    """The rows of one file or table, which are made as they are read."""
    candidates, columns = None, options.get("columns", {})
    if options.get("samples"):
        candidates, columns = split_candidates(columns)
    requested = requested_columns(columns, origin)
    shared = TableOptions(requested=requested, encoding=options.get("encoding"))
    own = replace(shared, sheet=options.get("sheet"), one_pass=one_pass)
    with ExitStack() as stack:
        table = stack.enter_context(open_table(data, origin, own))
        for other, other_origin in to_join:
            other_table = stack.enter_context(open_table(other, other_origin, shared))
            table = joined(table, origin, other_table, other_origin, requested)
        if options.get("samples"):
            yield sample_rows(table, candidates, requested, origin)
        else:
            yield table_rows(table, requested, origin, options.get("unanswered", False))


def _in_fewest_passes(read: Callable[[bool], Dataset], inputs: Sequence[Any]) -> Dataset:
    """Call `read(one_pass)`, with `one_pass` if the inputs are files, which can be read again should that fail.

    Nearly always the first lines of JSONL have every key. Its records then need no spool beside that of its rows.
    """
    if all(is_path(one) and str(one) != STDIN and os.path.isfile(one) for one in inputs):  # noqa: PTH113 (never raises)
        with suppress(LateColumn):
            return read(True)
    return read(False)


def _to_join(options: DataOptions) -> list[Any]:
    join = options.get("join")
    if isinstance(join, list | tuple) and not is_table(join):
        return list(join)
    return [] if join is None else [join]


def _read_several(paths: Sequence[Path], whole: Origin, options: DataOptions, one_pass: bool) -> Dataset:
    identities = array("q")  # Those that repeat within a file are here once.
    file_of_batch = []

    def batches() -> Iterator[RowBatch]:
        for path, file in zip(paths, _names(paths), strict=True):
            origin, own = origin_of(path), array("q")
            with _open_rows(path, origin, options, one_pass) as rows:
                for batch in row_batches(rows):
                    own.extend(batch.identities())
                    file_of_batch.append(file)
                    yield replace(batch, columns=[{FILE_COLUMN: file, **columns} for columns in batch.columns])
            if not own:
                origin.warn("there are no rows in this file.")
            identities.frombytes(np.unique(own).tobytes())
            # What holds for a thousand files is said of the first.
            whole.warnings |= {key: text for key, text in origin.warnings.items() if key not in whole.warnings}
            whole.missing |= origin.missing

    unique_ids = not options.get("samples")
    data = Dataset(InBatches(batches()), whole, unique_ids=unique_ids)
    if len(np.unique(identities)) == len(identities):
        return data
    # The new ids are checked afresh.
    whole.warnings = {cause: text for cause, text in whole.warnings.items() if not cause.startswith(IDS_REPEAT)}
    whole.warn("each id is given as FILE:ID, since the files have ids or row numbers in common.")
    renamed = (
        replace(batch, id=[f"{file}:{key}" for key in batch.id])
        for batch, file in zip(data.batches(), file_of_batch, strict=True)
    )
    return Dataset(InBatches(renamed), whole, unique_ids=unique_ids)


def _files_at(given: Path, whole: Origin) -> list[Path]:
    """The data files that one path, folder or pattern stands for."""
    if given.is_dir():
        entries = sorted((path for path in given.iterdir() if not path.name.startswith(_CLUTTER)), key=_natural)
        found = [path for path in entries if _is_data(path)]
        remedy = f"To read other files, give a pattern in quotes, such as '{given}/**/part-*'."
        if not found:
            raise InputError(f"The folder {given} has no file that ends in {', '.join(DATA_SUFFIXES)}. {remedy}")
        if left := [path for path in entries if not _is_data(path)]:
            others = f" and {len(left) - 1:,} more" if len(left) > 1 else ""
            whole.warn(f"{left[0]}{others} in the folder went unread. {remedy}")
        return found
    if given.exists() or glob.escape(str(given)) == str(given):
        return [given]
    matches = map(Path, glob.glob(str(given), recursive=True))  # noqa: PTH207 (pathlib's takes no absolute pattern)
    if found := sorted((path for path in matches if path.is_file()), key=_natural):
        return found
    raise InputError(f"{given}: there is no such file, and none matches it as a pattern. Check the path.")


def _is_data(path: Path) -> bool:
    return suffix_of(path) in DATA_SUFFIXES and not path.is_dir()


def _natural(path: Path) -> tuple[list[str | int], str]:
    """A sort key that puts part-2 before part-10, and is the same on every machine."""
    pieces = re.split("([0-9]+)", path.as_posix())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], path.as_posix()


def _names(paths: Sequence[Path]) -> list[str]:
    """Each path from the folder that holds them all, so that the folder may move."""
    full = [Path(os.path.normpath(path.absolute())) for path in paths]
    seen = set()
    for path, place in zip(paths, full, strict=True):
        if place in seen:
            raise InputError(f"{path} is given twice, so its rows would count twice. Give each file once.")
        seen.add(place)
    root = os.path.commonpath([path.parent for path in full])
    return [path.relative_to(root).as_posix() for path in full]
