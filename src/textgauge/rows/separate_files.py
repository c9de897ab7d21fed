"""Separate files of candidates, references and sources: lines of plain text, transcripts or data files."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice, repeat, zip_longest
from pathlib import Path

from textgauge.core.decoding import decode_blocks
from textgauge.core.errors import InputError
from textgauge.core.rows import SYSTEM_COLUMN, Row
from textgauge.core.spelling import option
from textgauge.rows.column_names import MESSAGES, field_of, fold
from textgauge.rows.dataset import Dataset
from textgauge.rows.file_matching import (
    AS_LINES,
    FileRows,
    matched_rows,
    rows_of_lines,
    rows_of_table,
    unequal_lengths,
)
from textgauge.rows.formats.bytes_and_lines import (
    bounded_lines,
    open_blocks,
    origin_of,
    peek,
    require_one_stdin,
    split_lines,
    suffix_of,
)
from textgauge.rows.formats.detection import BINARY_MAGIC, DATA_SUFFIXES, open_table
from textgauge.rows.formats.transcripts import TranscriptIds, read_transcript, transcript_ids
from textgauge.rows.formats.wmt import is_wmt
from textgauge.rows.logs import is_log
from textgauge.rows.origin import Origin
from textgauge.rows.records import RecordTable, TableOptions
from textgauge.rows.values import BadValue, as_references, as_text, members, parsed_cell

_UNREAD_SUFFIXES = (".xml", ".sgm", ".sgml", ".tmx", ".xlf", ".xliff", ".ctm", ".stm", ".srt", ".vtt", ".yaml", ".yml")
_LINES_SAMPLED = 100
_LINES_THAT_CONVINCE = 5


@dataclass(frozen=True)
class _PlainFile:
    """A file with one text on each line."""

    texts: Iterator[str]
    suffix: str
    transcript: TranscriptIds | None
    """What its first lines show, if they look like a transcript's."""


def read_aligned(
    candidates: Sequence[Path],
    references: Sequence[Path] = (),
    source: Path | None = None,
    *,
    encoding: str | None = None,
    keep_reasoning: bool = False,
) -> Dataset:
    """Read files whose texts belong together. The rows of several systems are interleaved, and share their ids."""
    if not candidates:
        raise InputError(f"There is no file of candidates. Give one with {option('candidates')}.")
    given = {"candidate": candidates, "references": references, "source": [] if source is None else [source]}
    paths, roles = list(chain(*given.values())), [role for role, some in given.items() for _ in some]
    require_one_stdin(paths)
    origins = [origin_of(path) for path in paths]
    whole = Origin(", ".join(origin.name for origin in origins[: len(candidates)]), keep_reasoning=keep_reasoning)
    names = system_names(candidates) if len(candidates) > 1 else []

    with ExitStack() as stack:
        files = [_open(path, origin, encoding, stack) for path, origin in zip(paths, origins, strict=True)]
        files = _with_transcripts(files, origins, len(candidates) + len(references))
        lines = [file.texts for file in files if isinstance(file, _PlainFile)]
        if len(lines) == len(files):
            rows = _line_rows(_in_step(lines, origins), names, len(references), source is not None)
            return Dataset(rows, whole, systems=names, parts=origins)
        found: dict[str, list[FileRows]] = {role: [] for role in given}
        systems = []
        for index, (file, role, origin) in enumerate(zip(files, roles, origins, strict=True)):
            if isinstance(file, _PlainFile):
                sets = [rows_of_lines(file.texts, role, origin)]
            else:
                sets = rows_of_table(file, role, origin)
            if role == "candidate":
                systems += [_system_name(names[index] if names else None, one.system) for one in sets]
            # The systems in one file have the same references and sources.
            found[role] += sets if role == "candidate" else sets[:1]
    systems = systems if len(systems) > 1 else []
    rows = matched_rows(found["candidate"], found["references"], found["source"], systems)
    return Dataset(rows, whole, systems=systems, parts=origins)


def read_lines(path: str | Path, *, encoding: str | None = None) -> Iterator[str]:
    """Every line of a text file."""
    origin = origin_of(path)
    with open_blocks(path, origin) as blocks:
        yield from _text_lines(blocks, origin, encoding)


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


def _system_name(file: str | None, system: str | None) -> str:
    """From the file's name, if there are several files, and the system's name in it, if it holds several."""
    return f"{file}: {system}" if file and system else str(file or system)


def _line_rows(
    lines: Iterable[Sequence[str]], systems: Sequence[str], references: int, has_source: bool
) -> Iterator[Row]:
    """Each of `lines` has a text from each file: the candidates, then so many references, and then any source."""
    labels = [{SYSTEM_COLUMN: name} for name in systems] or [{}]
    for number, texts in enumerate(lines, 1):
        shared = as_references(texts[len(labels) : len(labels) + references])
        source = texts[-1] if has_source else None
        for text, label in zip(texts, labels, strict=False):
            yield Row(id=str(number), candidate=text, references=shared, source=source, columns=label)


def system_names(paths: Sequence[Path]) -> list[str]:
    """The shortest of stem, name and ever more of the path that tells the files apart."""
    files = [Path(path) for path in paths]
    forms = [[Path(file.name.removesuffix(".gz")).stem for file in files], [file.name for file in files]]
    for depth in range(2, max(len(file.parts) for file in files) + 1):
        forms.append([Path(*file.parts[-depth:]).as_posix() for file in files])
    names = next(form for form in forms if len(set(form)) == len(set(files)))
    times = [names[: index + 1].count(name) for index, name in enumerate(names)]
    return [name if time == 1 else f"{name} ({time})" for name, time in zip(names, times, strict=True)]


def _open(path: Path, origin: Origin, encoding: str | None, stack: ExitStack) -> _PlainFile | RecordTable:
    """The file as lines of plain text, unless its name or its first lines show it to be a data file."""
    head, blocks = peek(stack.enter_context(open_blocks(path, origin)), b"")
    suffix = suffix_of(path)
    if suffix not in DATA_SUFFIXES and not head.startswith(BINARY_MAGIC):
        start = "".join(decode_blocks([head], origin.name, encoding, "replace"))
        first = list(islice(bounded_lines([start]), _LINES_SAMPLED))
        if not is_wmt(start.lstrip()) and not _is_table(first):
            if suffix in _UNREAD_SUFFIXES:
                raise origin.error(f"this kind of {suffix} file is not read. Export its texts as JSONL. {AS_LINES}")
            return _PlainFile(_text_lines(blocks, origin, encoding), suffix, transcript_ids(first, suffix))
    return stack.enter_context(open_table(path, origin, TableOptions(encoding=encoding, bare_texts=True), blocks))


def _text_lines(blocks: Iterator[bytes], origin: Origin, encoding: str | None) -> Iterator[str]:
    for number, line in enumerate(split_lines(decode_blocks(blocks, origin.name, encoding), origin), 1):
        try:
            yield as_text(line) or ""
        except BadValue as error:
            raise origin.error(str(error), f"line {number}") from None


def _with_transcripts(
    files: Sequence[_PlainFile | RecordTable], origins: Sequence[Origin], required: int
) -> list[_PlainFile | RecordTable]:
    """The files, with those whose lines have ids as tables. The first `required` must agree in having them."""
    plain = {index: file for index, file in enumerate(files) if isinstance(file, _PlainFile)}
    looks = {index: file.transcript for index, file in plain.items() if file.transcript}

    def is_certain(index: int) -> bool:
        look = looks[index]
        if len(look.ids) >= _LINES_THAT_CONVINCE or plain[index].suffix == ".trn":
            return True
        # A few lines of plain text can seem to have ids by chance, so they count only if another file has those too.
        return len(look.ids) > 1 and any(look.ids & other.ids for place, other in looks.items() if place != index)

    result = list(files)
    certain = next(
        (index for index in looks if index < required and looks[index].has_texts and is_certain(index)), None
    )
    if certain is None:
        return result
    for index, file in plain.items():
        if file.transcript:
            result[index] = read_transcript(file.texts, file.transcript.style, origins[index])
        elif index < required:
            raise origins[certain].error(
                f"this is {looks[certain].style}, whose lines have ids, but not every line of {origins[index].name} "
                "has one of its own. Give ids in both files or in neither, or use JSONL."
            )
    return result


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
