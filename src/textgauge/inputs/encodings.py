"""Which encoding some bytes are in."""

import codecs
import re

# UTF-32 comes first: its little-endian mark starts with that of UTF-16.
_MARKS = {
    "utf-32-le": codecs.BOM_UTF32_LE,
    "utf-32-be": codecs.BOM_UTF32_BE,
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
    "utf-8": codecs.BOM_UTF8,
}
_LATIN_PAGES = ["cp1252", "cp1250", "cp1254", "cp1257", "cp850", "mac_roman"]
_OTHER_PAGES = ["cp1251", "gb18030", "cp932", "cp949", "cp950", "euc_jp", "cp1253", "cp1255", "cp1256", "cp874"]

_CONTROL = re.compile("[\x00-\x08\x0e-\x19]")
_PRINTABLE_ASCII = re.compile("[\t\n\r -~]")
_NON_ASCII = re.compile("[^\x00-\x7f]")
_NON_ASCII_PHRASE = re.compile(rb"[A-Za-z ]{0,40}(?:[\x80-\xff][A-Za-z @\[-`{-~]{0,40})+")
# Read as cp1252, other scripts become runs of accents, and other Latin code pages put symbols inside words.
_NOT_WESTERN = re.compile(r"[^\x00-\x7f\xa0«»“”„‘’…–—]{3,}|[a-z][¹³¿¾¼¥£¯ŒŽŸˆ‡ƒ‚„]+[a-z]|\ufffd")


def marked_encoding(head: bytes) -> str | None:
    """The encoding that a byte-order mark declares."""
    return next((name for name, mark in _MARKS.items() if head.startswith(mark)), None)


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32 without a mark, known by the zero bytes in its spaces, line ends and Latin letters."""
    narrow = head.decode(errors="replace")
    if "\0" not in narrow or ("\ufffd" not in narrow[:-1] and len(_CONTROL.findall(narrow)) < len(narrow) / 10):
        return None
    counts = {}
    for name in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        try:
            text = codecs.getincrementaldecoder(name)().decode(head)
        except UnicodeDecodeError:
            continue
        plain = len(_PRINTABLE_ASCII.findall(text))
        # A code page with a stray zero byte also decodes, but to a text that has lost its line ends.
        keeps_lines = text.count("\n") + text.count("\r") > head.count(b"\n") / 20
        if (keeps_lines or plain > len(text) / 10 > 1 or plain == len(text) > 0) and not is_binary(text):
            counts[name] = plain
    return max(counts, key=counts.__getitem__, default=None)


def is_binary(text: str) -> bool:
    return len(_CONTROL.findall(text)) > max(2, len(text) / 50)


def is_mostly_utf8(sample: bytes) -> bool:
    """Whether the bytes are UTF-8, perhaps damaged, as opposed to a code page that forms valid UTF-8 by chance."""
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(sample)
    bad = len(re.findall("[\udc80-\udcff]", text))
    return len(_NON_ASCII.findall(text)) - bad >= bad


def guess_code_page(sample: bytes) -> str | None:
    western = sample.decode("cp1252", "replace")
    # Detectors often misjudge a short Western text, which has few bytes to go by.
    if len("".join(_NOT_WESTERN.findall(western))) <= len(_NON_ASCII.findall(western)) / 10:
        return "cp1252"

    from charset_normalizer import from_bytes

    # English headers and JSON syntax would drown out the language that tells code pages apart.
    phrases = _NON_ASCII_PHRASE.findall(sample)
    in_runs = len(b"".join(re.findall(rb"[\x80-\xff]{3,}", sample))) > len(_NON_ASCII.findall(western)) / 2
    pages = _OTHER_PAGES if in_runs else _LATIN_PAGES + _OTHER_PAGES
    best = from_bytes(b" ".join(phrases[:500]), cp_isolation=pages).best()
    return best.encoding if best else None
