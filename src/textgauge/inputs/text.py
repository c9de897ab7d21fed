"""Bytes to text to lines, in one pass."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from textgauge.inputs import limits
from textgauge.inputs.encodings import guess_code_page, is_binary, is_mostly_utf8, marked_encoding, wide_encoding
from textgauge.inputs.origin import Origin
from textgauge.inputs.streams import peek

BOM = "\ufeff"
_SNIFF_BYTES = 8192
_ENCODING_REMEDY = "Save the file as UTF-8, or name its encoding with --encoding."


def decode(blocks: Iterator[bytes], origin: Origin, encoding: str | None, errors: str = "strict") -> Iterator[str]:
    """The text of a file, in pieces. `errors` is as in `bytes.decode`."""
    head, blocks = peek(blocks, b"")
    encoding = _declared_encoding(head[:_SNIFF_BYTES], origin, encoding)
    if is_binary(head[:_SNIFF_BYTES].decode(encoding or "latin-1", "replace")):
        raise origin.error("this is binary data, not text. Unpack it if it is an archive, or export it as UTF-8 text.")
    line = 1
    guessed = False
    if encoding is None:
        # ASCII reads the same in UTF-8 and in every code page, so the choice waits for the first other byte.
        for block in blocks:
            if not block.isascii():
                break
            line += block.count(b"\n")
            yield block.decode()
        else:
            return
        sample = b"".join([block, *islice(blocks, 3)])
        blocks = chain([sample], blocks)
        encoding = "utf-8" if is_mostly_utf8(sample) else guess_code_page(sample) or "utf-8"
        if guessed := encoding != "utf-8":
            origin.warn(f"the file is not UTF-8, so it was read as {encoding}. If that is wrong, give --encoding.")
    decoder = codecs.getincrementaldecoder(encoding)(errors)
    for block, final in chain(((block, False) for block in blocks), [(b"", True)]):
        if guessed and encoding == "cp1252":
            _refuse_utf8_lines(block, origin, line)
        try:
            text = decoder.decode(block, final)
        except UnicodeDecodeError as error:
            line += error.object[: error.start].decode(encoding, "replace").count("\n")
            problem = f"byte 0x{error.object[error.start]:02X} is not valid {encoding}. {_ENCODING_REMEDY}"
            raise origin.error(problem, f"line {line}") from None
        except UnicodeError as error:
            raise origin.error(f"this is not {encoding} ({error}). {_ENCODING_REMEDY}") from None
        line += text.count("\n")
        yield text


def split_lines(pieces: Iterable[str], origin: Origin, end: str | None = None) -> Iterator[str]:
    """Lines without their ends. Unless `end` says otherwise they end at LF or CRLF, or at CR where there is no LF."""
    for number, line in enumerate(bounded_lines(pieces, end), 1):
        if len(line) > limits.MAX_ROW_CHARACTERS:
            raise origin.error(limits.ROW_TOO_LONG, f"line {number}")
        yield line


def bounded_lines(pieces: Iterable[str], end: str | None = None) -> Iterator[str]:
    """Like `split_lines`, but a line comes as soon as it is past the limit, and the rest of it is passed over."""
    rest = ""
    skipping = False
    for piece in chain(pieces, [None]):
        rest += piece or ""
        if end is None and ("\n" in (piece or "") or piece is None or len(rest) > limits.MAX_ROW_CHARACTERS):
            end = "\r" if "\r" in rest and "\n" not in rest else "\n"
        if end is None:
            continue
        *lines, rest = rest.split(end)
        if piece is None and rest.lstrip(BOM):
            lines.append(rest)
        for line in lines:
            if not skipping:
                # Joining files leaves a mark at the start of any line.
                yield line.lstrip(BOM).rstrip("\r")
            skipping = False
        if len(rest) > limits.MAX_ROW_CHARACTERS:
            if not skipping:
                yield rest
            rest, skipping = "", True


def _declared_encoding(head: bytes, origin: Origin, given: str | None) -> str | None:
    if given is not None:
        try:
            b"text".decode(given, "replace")
        except (LookupError, ValueError):
            raise origin.error(f"--encoding {given!r} is unknown. Use a name such as utf-8, cp1252 or gbk.") from None
        given = codecs.lookup(given).name
    if marked := marked_encoding(head):
        return marked
    if given in ("utf-16", "utf-32"):
        return wide_encoding(head) or f"{given}-le"
    if given is None and (wide := wide_encoding(head)):
        origin.warn(f"the file is not UTF-8, so it was read as {wide}. If that is wrong, give --encoding.")
        return wide
    return given


def _refuse_utf8_lines(block: bytes, origin: Origin, first_line: int) -> None:
    # Western text hardly ever forms valid UTF-8 by chance, so such a line shows that two encodings are mixed.
    for number, line in enumerate(block.split(b"\n"), first_line):
        if not line.isascii() and line.decode(errors="ignore").encode() == line:
            raise origin.error(f"this line is UTF-8 but others are not. {_ENCODING_REMEDY}", f"line {number}")
