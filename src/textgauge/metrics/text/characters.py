"""Spellings that a reader cannot tell apart, reduced to one, and which characters begin and end a word."""

import re
import string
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
_ASCII_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]+")
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")

_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]"
_INSIDE_A_WORD = regex.compile(
    rf"""(?<={_LETTER})(?={_LETTER}) | (?<=\w)(?=\p{{M}})
    | (?<=\d)(?=[.,:/]\d) | (?<=\d[.,:/])(?=\d)    # 3.5, 1,000, 3:30 and 3/4
    | (?<=(?<![\w)-])-)(?=\d)                      # -5
    | (?<=\p{{L}})(?=(?:\+\+|\#)(?!\w))            # C++ and C#
    | (?<=[nN])(?=['’][tT]\b)                      # can't""",
    regex.V1 | regex.VERBOSE,
)


def composed(text: str) -> str:
    """The text in NFC, where é is one character whether it was stored as one or as e and an accent."""
    return unicodedata.normalize("NFC", text)


def plain(text: str) -> str:
    """The text in NFC, with ASCII's quotes, hyphen and space for their typographic forms, and nothing invisible."""
    return text if text.isascii() else composed(_TYPOGRAPHIC.sub(lambda found: _PLAIN[found[0]], text))


def squad_normalised(text: str) -> str:
    """The text as SQuAD compares it: in lower case, without ASCII punctuation, English articles or extra spaces."""
    return " ".join(_ARTICLES.sub(" ", _ASCII_PUNCTUATION.sub("", text.lower())).split())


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


def occurs_as_words(phrase: str, text: str) -> bool:
    """Whether the phrase occurs without beginning or ending inside a word or a number."""
    start = -1
    while (start := text.find(phrase, start + 1)) >= 0:
        if not any(_INSIDE_A_WORD.match(text, end) for end in (start, start + len(phrase))):
            return True
    return False
