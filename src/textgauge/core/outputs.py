"""The one rule for the files that users ask for: replace only what textgauge wrote, and nobody has changed since.

A format that has comments ends with the checksum of what comes before, so the file is known wherever it is copied to.
Any other file has its checksum in a hidden record beside it. Neither depends on the machine or on the file's time.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TypeVar

import xxhash

from textgauge.core.errors import StorageError
from textgauge.core.files import remove_leftovers, replacing
from textgauge.core.spelling import option

_T = TypeVar("_T")

MARKUP_SUFFIXES = (".html", ".htm", ".md", ".xml")
_CHECKSUM_LINE = re.compile(rb"^(?:<!--|#) textgauge checksum: ([0-9a-f]{32})\b.*\n?", re.MULTILINE)
_MOST_BYTES_WITH_CHECKSUM = 100_000_000


def require_replaceable(path: Path, overwrite: bool = False, record: Path | None = None) -> None:
    """Fail unless the file can be written and nobody's work is lost by it. Call it before the work starts."""
    require_writable(path)
    if overwrite or is_stream(path):
        return
    with writing(path):
        if path.exists() and path.stat().st_size and not _is_untouched(path, record):
            raise refusal(path, changed=was_written(path, record))


def refusal(path: Path, *, changed: bool) -> StorageError:
    """The error for a file that must not be replaced."""
    cause = "has been changed since textgauge wrote it" if changed else "was not written by this version of textgauge"
    return StorageError(
        f"{path} {cause}, so it was left as it is. Choose another name, or replace it with {option('overwrite', True)}."
    )


def require_writable(path: Path) -> None:
    """Fail unless a file can be written there. It makes the file's folder."""
    with writing(path):
        if path.is_dir():
            raise StorageError(f"{path} is a folder. Give the name of a file to write.")
        if is_stream(path):
            return
        if path.exists() and not os.access(path, os.W_OK):
            raise StorageError(f"{path} is read-only. Choose another name, or allow writing to it.")
        folder = _target(path).parent
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()


def write_output(path: Path, content: bytes | Callable[[IO[bytes]], object], overwrite: bool = False) -> None:
    """Write one file, whole or not at all. `content` is its bytes, or a function that writes them."""
    write = content if callable(content) else lambda file: file.write(content)
    with writing(path):
        if is_stream(path):
            with open_stream(path) as stream:
                write(stream)
        else:
            write_outputs({path: write}, overwrite)


def write_outputs(
    writers: Mapping[Path, Callable[[IO[bytes]], _T]], overwrite: bool = False, record: Path | None = None
) -> dict[Path, _T]:
    """Write several files, and give what each writer gave. None takes its place until all are whole.

    `record` is one hidden file for all their checksums, in place of one each.
    """
    for path in writers:
        require_replaceable(path, overwrite, record)
    with ExitStack() as stack:
        # These have no name, so a process that is killed during the long part leaves nothing behind.
        drafts = {path: stack.enter_context(TemporaryFile(dir=_target(path).parent)) for path in writers}
        results = {path: write(drafts[path]) for path, write in writers.items()}
        for path, draft in drafts.items():
            # Someone may have changed it in the meantime.
            require_replaceable(path, overwrite, record)
            remove_leftovers(_target(path))
            remove_leftovers(record or record_of(path))
            temporary = stack.enter_context(replacing(_target(path)))
            draft.seek(0)
            if path.suffix.lower() in MARKUP_SUFFIXES:
                temporary.write_bytes(with_checksum(draft.read(), "<!-- {} -->"))
            else:
                with temporary.open("wb") as file:
                    shutil.copyfileobj(draft, file)
                # The old file stays in the record, so that it is still ours if the renaming never happens.
                old = [checksum_of(path)] if path.is_file() and _is_untouched(path, record) else []
                record_checksums(path, [*old, checksum_of(temporary)], record)
            draft.close()
    return results


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's errors into one that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = f"Cannot write {path}: {error.strerror or error}."
        raise StorageError(f"{cause} Give a file that may be written, on a disk with room for it.") from error


def is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device, or this process's own output. Those are written to, and never replaced."""
    return path.exists() and not path.is_dir() and (not path.is_file() or _own_descriptor(path) is not None)


def open_stream(path: Path) -> IO[bytes]:
    """Open a path for which `is_stream` holds."""
    # Opening our own output by its name would start a second position in it, and the two would overlap.
    own = _own_descriptor(path)
    return os.fdopen(os.dup(own), "wb") if own else path.open("ab")


def was_written(path: Path, record: Path | None = None) -> bool:
    """Whether textgauge wrote a file there, which may have been changed since."""
    return bool(recorded_checksums(path, record) or _CHECKSUM_LINE.search(_markup(path)))


def with_checksum(content: bytes, comment: str) -> bytes:
    """The content, plus a last line with its checksum. `comment` is the format's comment, with {} for it."""
    content = content if content.endswith(b"\n") else content + b"\n"
    return content + f"{comment.format(f'textgauge checksum: {_text_checksum(content)}')}\n".encode()


def after_checksum(content: bytes) -> bytes | None:
    """What follows the checksum's line. None if there is no such line, or what comes before it has been changed."""
    for line in _CHECKSUM_LINE.finditer(content):
        if line[1].decode() == _text_checksum(content[: line.start()]):
            return content[line.end() :]
    return None


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def record_of(path: Path) -> Path:
    """The hidden file beside `path` that holds its checksum."""
    return _target(path).with_name(f".{_target(path).name}.textgauge")


def recorded_checksums(path: Path, record: Path | None = None) -> list[str]:
    """The checksums of what textgauge last wrote to the file."""
    return _read_record(record or record_of(path)).get(_target(path).name, [])


def record_checksums(path: Path, checksums: Sequence[str], record: Path | None = None) -> None:
    """Note that a file with any of these checksums is as textgauge wrote it."""
    record = record or record_of(path)
    entries = _read_record(record) | {_target(path).name: list(dict.fromkeys(checksums))}
    # A record that a power cut loses costs only a refusal.
    with replacing(record, sync=False) as temporary:
        temporary.write_text(json.dumps(entries, indent=2), encoding="utf-8")


def _is_untouched(path: Path, record: Path | None) -> bool:
    if (known := recorded_checksums(path, record)) and checksum_of(path) in known:
        return True
    rest = after_checksum(_markup(path))
    return rest is not None and not rest.strip()


def _markup(path: Path) -> bytes:
    fits = path.suffix.lower() in MARKUP_SUFFIXES and path.stat().st_size <= _MOST_BYTES_WITH_CHECKSUM
    return path.read_bytes() if fits else b""


def _text_checksum(content: bytes) -> str:
    # Git changes the ends of lines in a checkout on Windows.
    return xxhash.xxh3_128_hexdigest(content.replace(b"\r\n", b"\n"))


def _read_record(record: Path) -> dict[str, list[str]]:
    """The checksums by file name. If the record is damaged, no file counts as textgauge's."""
    try:
        return {name: list(checksums) for name, checksums in json.loads(record.read_bytes()).items()}
    except (FileNotFoundError, ValueError, TypeError, AttributeError):
        return {}


def _target(path: Path) -> Path:
    """The file to replace, which for a link is the one that it leads to."""
    return Path(os.path.realpath(path))


def _own_descriptor(path: Path) -> int | None:
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None
