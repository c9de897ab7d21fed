"""Separate files of candidates, references and sources, usually with one text on each line."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, repeat, zip_longest
from pathlib import Path

from textgauge.core.errors import InputError
from textgauge.core.rows import SYSTEM_COLUMN, Row
from textgauge.core.spelling import option
from textgauge.rows.byte_streams import STDIN, open_blocks, origin_of
from textgauge.rows.dataset import Dataset
from textgauge.rows.matching import FileRows, matched_rows, read_texts, unequal_lengths
from textgauge.rows.origin import Origin
from textgauge.rows.text_files import TextLines, open_text_file, text_lines, with_transcripts
from textgauge.rows.values import as_references


def read_aligned(
    candidates: Sequence[Path],
    references: Sequence[Path] = (),
    source: Path | None = None,
    *,
    encoding: str | None = None,
    keep_reasoning: bool = False,
) -> Dataset:
    """Read files whose texts belong together. The rows of several systems are interleaved, and share their ids."""
    paths = [*candidates, *references, *([] if source is None else [source])]
    if not candidates:
        raise InputError(f"There is no file of candidates. Give one with {option('candidates')}.")
    if [str(path) for path in paths].count(STDIN) > 1:
        raise InputError(f"Standard input can be read only once. Give {STDIN} for one file at most.")
    origins = [origin_of(path) for path in paths]
    systems = system_names(candidates) if len(candidates) > 1 else []
    labels = [{SYSTEM_COLUMN: name} for name in systems] or [{}]

    def rows(files: list[Iterator[str]]) -> Iterator[Row]:
        for number, texts in enumerate(_in_step(files, origins), 1):
            shared = as_references(texts[len(candidates) : len(candidates) + len(references)])
            context = None if source is None else texts[-1]
            for text, label in zip(texts, labels, strict=False):
                yield Row(id=str(number), candidate=text, references=shared, source=context, columns=label)

    whole = Origin(", ".join(origin.name for origin in origins[: len(candidates)]), keep_reasoning=keep_reasoning)
    with ExitStack() as stack:
        files = [open_text_file(path, origin, encoding, stack) for path, origin in zip(paths, origins, strict=True)]
        files = with_transcripts(files, origins, len(candidates) + len(references))
        lines = [file.texts for file in files if isinstance(file, TextLines)]
        if len(lines) == len(files):
            return Dataset(rows(lines), whole, systems=systems, parts=origins)
        roles = [*["candidate"] * len(candidates), *["references"] * len(references), "source"]
        texts = list(map(read_texts, files, roles, origins))
    answers, others = texts[: len(candidates)], [one for (one,) in texts[len(candidates) :]]
    systems = _systems_in(answers, systems)
    outputs = [one for some in answers for one in some]
    matched = matched_rows(outputs, others[: len(references)], others[len(references) :], systems)
    return Dataset(matched, whole, systems=systems, parts=origins)


def read_lines(path: str | Path, *, encoding: str | None = None) -> Iterator[str]:
    """Every line of a text file."""
    origin = origin_of(path)
    with open_blocks(path, origin) as blocks:
        yield from text_lines(blocks, origin, encoding)


def _in_step(files: list[Iterator[str]], origins: list[Origin]) -> Iterator[tuple[str, ...]]:
    """A line of each file. Lines at the end that are blank in every file that has them are no rows."""
    blank = 0
    counts = [0] * len(files)
    for done, texts in enumerate(zip_longest(*files)):
        if None in texts:
            for index, (text, rest) in enumerate(zip(texts, files, strict=True)):
                more = [] if text is None else enumerate(chain([text], rest), done + 1)
                counts[index] = max((number for number, line in more if line.strip()), default=done)
            if max(counts) > done:
                raise unequal_lengths([origin.name for origin in origins], counts)
            return
        if len(files) > 1 and not any(map(str.strip, texts)):
            blank += 1
            continue
        if blank:
            yield from repeat(("",) * len(files), blank)
            blank = 0
        yield texts


def _systems_in(files: Sequence[Sequence[FileRows]], names: Sequence[str]) -> list[str]:
    """Each file's name, or the names of its own systems if it has several."""
    if not names:
        return [str(one.system) for one in files[0]] if len(files[0]) > 1 else []
    return [
        f"{name}: {one.system}" if one.system else name for name, file in zip(names, files, strict=True) for one in file
    ]


def system_names(paths: Sequence[Path]) -> list[str]:
    """The shortest of stem, name and ever more of the path that tells the files apart."""
    files = [Path(path) for path in paths]
    forms = [[Path(file.name.removesuffix(".gz")).stem for file in files], [file.name for file in files]]
    for depth in range(2, max(len(file.parts) for file in files) + 1):
        forms.append([Path(*file.parts[-depth:]).as_posix() for file in files])
    names = next(form for form in forms if len(set(form)) == len(set(files)))
    return [
        f"{name} ({earlier + 1})" if (earlier := names[:index].count(name)) else name
        for index, name in enumerate(names)
    ]
