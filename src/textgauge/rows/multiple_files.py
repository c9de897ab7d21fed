"""Several data files, folders or patterns as one dataset."""

import glob
import os
import re
from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from textgauge.core.errors import InputError
from textgauge.core.files import user_path
from textgauge.core.rows import SYSTEM_COLUMN, Row
from textgauge.core.spelling import option
from textgauge.rows.byte_streams import origin_of, suffix_of
from textgauge.rows.candidate_columns import sample_rows, split_candidates
from textgauge.rows.column_roles import requested_columns
from textgauge.rows.dataset import Dataset
from textgauge.rows.files import in_fewest_passes, is_path, joined_inputs, open_table, read_file
from textgauge.rows.origin import Origin
from textgauge.rows.records import table_rows
from textgauge.rows.text_files import DATA_SUFFIXES

FILE_COLUMN = "file"
# Hidden files, the markers of Spark and Hadoop, and Excel's locks.
_CLUTTER = (".", "_", "~$")


def read_data(
    data: Any,
    *,
    columns: Mapping[str, str] = MappingProxyType({}),
    encoding: str | None = None,
    sheet: str | None = None,
    join: Any = None,
    keep_reasoning: bool = False,
    unanswered: bool = False,
    samples: bool = False,
    name: str = "the data",
) -> Dataset:
    """Read a file, a folder, a pattern, a list of those, or a table in memory. The options are as for `read_file`.

    Several files are read in turn, with each one's name in a column. If they share an id, every id becomes FILE:ID.
    """
    read_one = partial(
        read_file,
        columns=columns,
        encoding=encoding,
        sheet=sheet,
        join=join,
        keep_reasoning=keep_reasoning,
        unanswered=unanswered,
        samples=samples,
    )
    inputs = data if isinstance(data, list | tuple) and data else [data]
    if not all(map(is_path, inputs)):
        return read_one(data, name=name)
    given = list(map(user_path, inputs))
    title = str(given[0]) if len(given) == 1 else f"{given[0]} and {len(given) - 1:,} more"
    whole = Origin(title, keep_reasoning=keep_reasoning)
    paths = [path for one in given for path in _files_at(one, whole)]
    if len(given) == 1 and paths == list(given):
        return read_one(given[0])
    if joined_inputs(join):
        raise whole.error(f"{option('join')} is for one data file. Make the files one, as with: cat *.jsonl")
    named, columns = split_candidates(columns) if samples else (None, columns)
    names, keys, about_folders = _names(paths), array("q"), dict(whole.warnings)
    counts: list[int] = []

    def rows(one_pass: bool) -> Iterator[Row]:
        del counts[:], keys[:]
        whole.warnings, whole.missing = dict(about_folders), set()
        for path, file in zip(paths, names, strict=True):
            origin, own = origin_of(path), array("q")
            requested = requested_columns(columns, origin)
            with open_table(path, origin, requested, encoding, sheet, one_pass=one_pass) as table:
                found = (
                    sample_rows(table, named, requested, origin)
                    if samples
                    else table_rows(table, requested, origin, unanswered)
                )
                for row in found:
                    own.append(hash((row.id, str(row.columns.get(SYSTEM_COLUMN)))))
                    yield replace(row, columns={FILE_COLUMN: file, **row.columns})
            if not own:
                origin.warn("there are no rows in this file.")
            counts.append(len(own))
            keys.frombytes(np.unique(own).tobytes())
            # What holds for a thousand files is said of the first.
            whole.warnings |= {key: text for key, text in origin.warnings.items() if key not in whole.warnings}
            whole.missing |= origin.missing

    def read(one_pass: bool) -> Dataset:
        origin = Origin(title, keep_reasoning=keep_reasoning)
        return Dataset(rows(one_pass), origin, parts=[whole], unique_ids=not samples)

    plain = in_fewest_passes(read, paths)
    if len(np.unique(keys)) == len(keys):
        return plain
    whole.warn("each id is given as FILE:ID, since the files have ids or row numbers in common.")
    owners = chain.from_iterable(map(repeat, names, counts))
    renamed = (replace(row, id=f"{file}:{row.id}") for row, file in zip(plain, owners, strict=True))
    return Dataset(renamed, whole, unique_ids=not samples)


def _files_at(given: Path, whole: Origin) -> list[Path]:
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
