"""Inspect's .eval form: a ZIP archive of JSON files, one for each sample."""

import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

from textgauge.rows import limits
from textgauge.rows.formats.json import most_values, parse_values
from textgauge.rows.logs.inspect_ai import note_header, sample_record
from textgauge.rows.logs.record import Notes
from textgauge.rows.origin import Origin
from textgauge.rows.records import Record, RecordTable
from textgauge.rows.values import is_too_deep

# A log that is still being written has only the second.
_HEADERS = ("header.json", "_journal/start.json")
_ZSTD = 93
_LOCAL_HEADER = struct.Struct("<26xHH")
_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, OSError, EOFError, ValueError, RuntimeError, OverflowError)


def read_archive(file: IO[bytes], origin: Origin) -> RecordTable | None:
    """The samples of an .eval file, or None if the ZIP is something else, such as a workbook."""
    try:
        archive = zipfile.ZipFile(file)
    except _DAMAGE:
        return None
    with archive:
        # A sample that was run again is added under the same name, and the last one counts.
        entries = {entry.filename: entry for entry in archive.infolist()}
        if (name := next((name for name in _HEADERS if name in entries), None)) is None:
            return None
        header = _member(archive, file, entries[name], origin)
        samples = sorted((name for name in entries if re.fullmatch(r"samples/.+\.json", name, re.DOTALL)), key=_order)
        note_header(header, len(samples), Notes(origin, ""))

        def records() -> Iterator[Record]:
            for name in samples:
                sample = _member(archive, file, entries[name], origin)
                yield name, sample_record(sample, header, Notes(origin, name))

        return RecordTable.of(records())


def _order(name: str) -> tuple[str, str]:
    """A sort key by epoch and id, as in the JSON form. The archive has the samples in the order they finished."""
    key, _, epoch = name.removeprefix("samples/").removesuffix(".json").rpartition("_epoch_")
    return epoch.zfill(20), key.zfill(20) if key.isdigit() else key


def _member(archive: zipfile.ZipFile, file: IO[bytes], entry: zipfile.ZipInfo, origin: Origin) -> dict[str, Any]:
    """The JSON object in one member of the archive, if it is within the limits."""
    if entry.file_size > limits.MAX_DOCUMENT_BYTES:
        raise origin.error(limits.SAMPLE_TOO_LARGE, entry.filename)
    try:
        text = _unpacked(archive, file, entry).decode()
    except _DAMAGE as error:
        problem = f"the archive is cut short or damaged ({error}). Copy it again."
        raise origin.error(problem, entry.filename) from None
    if most_values(text) > limits.MAX_DOCUMENT_VALUES:
        raise origin.error(limits.SAMPLE_TOO_LARGE, entry.filename)
    values = parse_values(text, Origin(f"{origin.name}, {entry.filename}"), None)
    if len(values) != 1 or not isinstance(values[0], dict):
        raise origin.error("this is not one JSON object. Copy the archive again.", entry.filename)
    if is_too_deep(values[0]):
        raise origin.error(limits.TOO_DEEP, entry.filename)
    return values[0]


def _unpacked(archive: zipfile.ZipFile, file: IO[bytes], entry: zipfile.ZipInfo) -> bytes:
    """A member's bytes, up to the size that the archive declares, which the caller has checked."""
    if entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with archive.open(entry) as member:
            return member.read(entry.file_size)
    if entry.compress_type != _ZSTD:
        raise ValueError(f"compression method {entry.compress_type} is not one of Inspect's")

    # zipfile knows zstd only from Python 3.14.
    import pyarrow as pa

    file.seek(entry.header_offset)
    file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), 1)
    packed = pa.BufferReader(file.read(min(entry.compress_size, limits.MAX_DOCUMENT_BYTES)))
    with pa.CompressedInputStream(packed, "zstd") as stream:
        data: bytes = stream.read(entry.file_size)
    if zlib.crc32(data) != entry.CRC:
        raise ValueError("a checksum differs")
    return data
