"""Plain text files with one segment on each line."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import zip_longest
from pathlib import Path

from textgauge.core.decoding import decode_blocks
from textgauge.core.errors import InputError
from textgauge.core.rows import SYSTEM_COLUMN, Row
from textgauge.inputs.dataset import Dataset
from textgauge.inputs.origin import Origin
from textgauge.inputs.streams import STDIN, open_blocks, origin_of
from textgauge.inputs.text import split_lines
from textgauge.inputs.values import BadValue, as_references, as_text


def read_aligned(
    candidates: Sequence[Path],
    references: Sequence[Path] = (),
    source: Path | None = None,
    *,
    encoding: str | None = None,
    keep_reasoning: bool = False,
) -> Dataset:
    """Read files whose lines belong together. The rows of several systems are interleaved, and share their ids."""
    paths = [*candidates, *references, *([] if source is None else [source])]
    if not candidates:
        raise InputError("There is no file of candidates. Give one with -c.")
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

    with ExitStack() as stack:
        files = [
            _texts(stack.enter_context(open_blocks(path, origin)), origin, encoding)
            for path, origin in zip(paths, origins, strict=True)
        ]
        name = ", ".join(origin.name for origin in origins[: len(candidates)])
        return Dataset(rows(files), Origin(name, keep_reasoning=keep_reasoning), systems=systems, parts=origins)


def read_lines(path: str | Path, *, encoding: str | None = None) -> Iterator[str]:
    """Every line of a text file."""
    origin = origin_of(path)
    with open_blocks(path, origin) as blocks:
        yield from _texts(blocks, origin, encoding)


def _texts(blocks: Iterator[bytes], origin: Origin, encoding: str | None) -> Iterator[str]:
    for number, line in enumerate(split_lines(decode_blocks(blocks, origin.name, encoding), origin), 1):
        try:
            yield as_text(line) or ""
        except BadValue as error:
            raise origin.error(str(error), f"line {number}") from None


def _in_step(files: list[Iterator[str]], origins: list[Origin]) -> Iterator[tuple[str, ...]]:
    for done, texts in enumerate(zip_longest(*files)):
        if None in texts:
            counts = [done + (text is not None) + sum(1 for _ in rest) for text, rest in zip(texts, files, strict=True)]
            other = next(index for index, count in enumerate(counts) if count != counts[0])
            raise InputError(
                f"{origins[0].name} has {counts[0]} {'line' if counts[0] == 1 else 'lines'} but "
                f"{origins[other].name} has {counts[other]}. "
                "Put one text on each line (blank lines count), or use JSONL if texts contain line breaks."
            )
        yield texts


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
