"""Spellings of a text that a reader cannot tell apart, reduced to one."""

import re
import unicodedata

import regex

from textgauge.core.segments import UNSPACED

_PLAIN = {
    character: plain
    for plain, characters in {
        "'": "‘’‚‛ʼ",
        '"': "“”„‟",
        "-": "\u2010\u2011\u2212",
        " ": "\xa0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000",
        # A soft hyphen, spaces of no width, and marks of direction.
        "": "\xad\u200b\u2060\ufeff\u200e\u200f\u202a\u202b\u202c\u2066\u2067\u2068\u2069",
    }.items()
    for character in characters
}
_TYPOGRAPHIC = re.compile(f"[{''.join(_PLAIN)}]")
_UNSPACED_LETTER = regex.compile(rf"[{UNSPACED}]\p{{M}}*")
# Far quicker than the pattern above, and rules out text in the scripts before Thai.
_PAST_THAI = re.compile("[^\x00-\u0dff\u1e00-\u20ff]")
_GRAPHEME = regex.compile(r"\X")


def composed(text: str) -> str:
    """The text in NFC, where é is one character whether it was stored as one or as e and an accent."""
    return unicodedata.normalize("NFC", text)


def plain(text: str) -> str:
    """The text in NFC, with ASCII's quotes, hyphen and space for their typographic forms, and nothing invisible."""
    return text if text.isascii() else composed(_TYPOGRAPHIC.sub(lambda found: _PLAIN[found[0]], text))


def has_unspaced_script(text: str) -> bool:
    """Whether any letter is of a script that puts no space between words."""
    return not text.isascii() and bool(_PAST_THAI.search(text) and _UNSPACED_LETTER.search(text))


def split_words(text: str) -> list[str]:
    """What lies between white space. Where a script has no spaces, each letter."""
    return (_UNSPACED_LETTER.sub(r" \g<0> ", text) if has_unspaced_script(text) else text).split()


def places_before_composing(text: str) -> list[int]:
    """For each position in `composed(text)`, its end included, the position in `text`."""
    places = []
    for grapheme in _GRAPHEME.finditer(text):
        places += [grapheme.start()] + [grapheme.end()] * (len(composed(grapheme[0])) - 1)
    return [*places, len(text)]
