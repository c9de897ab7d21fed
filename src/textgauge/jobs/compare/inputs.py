"""Open and name what is to be compared: results, runs, data files and text files."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from textgauge.core.errors import InputError, SettingsError
from textgauge.core.files import user_path
from textgauge.core.result import Result, require_rows
from textgauge.core.spelling import option
from textgauge.jobs.load_run import load_run
from textgauge.jobs.options import ReadingOptions, reading_of
from textgauge.rows import Dataset, is_table, read_aligned, read_data, read_file
from textgauge.rows.separate_files import system_names

ComparedInput = Result | Dataset
"""Rows with their scores, or rows that are still to be scored."""

_TEXT_SUFFIXES = ("", ".txt")


def named_systems(*arguments: Any) -> list[tuple[str | None, Any]]:
    """Each system with its name, if it has one. An argument is a system, or a list or a dict of them."""
    named: list[tuple[str | None, Any]] = []
    for given in arguments:
        if isinstance(given, Mapping):
            named += [(str(name), system) for name, system in given.items()]
        elif isinstance(given, list | tuple) and not is_table(given):
            named += [(None, system) for system in given]
        else:
            named.append((None, given))
    return named


def open_systems(
    given: Sequence[object],
    names: Sequence[str | None] = (),
    references: Sequence[Path] = (),
    source: Path | None = None,
    options: ReadingOptions = {},  # noqa: B006 (it is only read)
) -> dict[str, ComparedInput]:
    """Each input by its name in `names`, or else by the shortest part of its path that tells it from the others.

    With references or a source, every file is a text file.
    """
    reading = reading_of(options)
    items = [_path_or_rows(item, reading) for item in given]
    paths = [item for item in items if isinstance(item, Path)]

    def read(*files: Path) -> Dataset:
        if not (references or source):
            return _read_data_file(files[0], reading)
        return read_aligned(
            files, references, source, encoding=reading["encoding"], keep_reasoning=reading["keep_reasoning"]
        )

    if references or source:
        files = [path for path in paths if not path.is_dir()]
        _require_text(files, reading)
        if len(files) == len(items) > 1:
            # As one input, so that their references are encoded once.
            data = read(*files)
            return {data.name: data}
    from_paths = iter(system_names([path.absolute() for path in paths]) if paths else ())
    inputs: dict[str, ComparedInput] = {}
    for place, (item, name) in enumerate(zip(items, names or [None] * len(items), strict=True)):
        if isinstance(item, Path):
            default = next(from_paths)
            if item.is_dir() and default == item.stem:
                default = item.name  # A folder such as v1.2 has no extension to drop.
            name, item = name or default, load_run(item) if item.is_dir() else read(item)
        else:
            name = name or ("new" if place else "base")
            if isinstance(item, Dataset):
                item.name = name
        while name in inputs:
            name += str(place)
        inputs[name] = item
    return inputs


def _path_or_rows(given: object, reading: Mapping[str, Any]) -> ComparedInput | Path:
    if isinstance(given, Dataset):
        return given
    if isinstance(given, Result):
        return require_rows(given)
    if isinstance(given, str | os.PathLike):
        return user_path(given)
    if is_table(given):
        return read_data(given, columns=reading["columns"], keep_reasoning=reading["keep_reasoning"])
    raise InputError(
        f"Cannot compare a {type(given).__name__}. Pass results of tg.score, the folders of runs, data files or tables."
    )


def _read_data_file(path: Path, reading: Mapping[str, Any]) -> Dataset:
    try:
        return read_file(path, **reading)
    except InputError as error:
        if Path(path.name.lower().removesuffix(".gz")).suffix in _TEXT_SUFFIXES and path.is_file():
            raise InputError(
                f"{error} If it holds one text a line, give the references with {option('references')}."
            ) from None
        raise


def _require_text(files: Sequence[Path], reading: Mapping[str, Any]) -> None:
    text_options = f"{option('references')} and {option('sources')}"
    if not files:
        raise SettingsError(f"{text_options} are for text files, and a run holds its own references. Leave them out.")
    if reading["sheet"] or reading["columns"]:
        raise SettingsError(
            f"{option('sheet')} and {option('fields')} are for data files, and {text_options} for text files. "
            "Use one kind."
        )
