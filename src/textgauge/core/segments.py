"""Where the words and sentences of a text are, in any script and without a model."""

import re
from collections.abc import Iterator

import regex

Span = tuple[int, int]
"""The start and the end of a piece of a text, in characters."""

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
"""For a character class: the scripts that put no space between words."""

_LETTERS = rf"[[\p{{L}}\p{{N}}\p{{M}}\u200c\u200d]--[{UNSPACED}]]+"
_JOINED = r"{0}(?:(?:['’-]|(?<=\d)[.,:/](?=\d)){0})*"
_WORD = regex.compile(rf"[[{UNSPACED}]&&[\p{{L}}\p{{N}}]]\p{{M}}*|{_JOINED.format(_LETTERS)}", regex.V1)
_ASCII_WORD = re.compile(_JOINED.format("[A-Za-z0-9]+"))
_CLOSERS = r"""["'’”»)\]」』）]*"""
_BREAK = regex.compile(
    rf"(?<![.!?…؟।۔])[.!?…؟।۔]++{_CLOSERS}(?: ['’”)]+)?(?=\s)|[。！？]+{_CLOSERS}|[\n\r\u2028\u2029]"
)
_NOT_AN_END = regex.compile(
    r"(?:\b(?i:mrs?|ms|dr|prof|st|mt|jr|sr|sen|rep|gov|gen|col|lt|sgt|capt|rev|vs|approx|fig|vol|cf|e\.g|i\.e|bzw|mme)"
    r" ?|(?:^|[\s(])\p{Lu}|^\s*\d{1,2})\.\Z"
)
_MAYBE_NOT_AN_END = regex.compile(
    r"(?:\b(?i:inc|ltd|co|corp|etc|no|al|ca|c|v|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\.|\.\p{L}\.|\.\.|…"
    r"""|[!?]["'’”»)]+)\Z"""
)
_TOKENISED_POINT = regex.compile(r"(?<=(?<!\d)\d{1,3} \.) \d")
_CONTINUES = regex.compile(r"\s+[\p{Ll}\d(]")
_LONGEST_ABBREVIATION = 12


def word_spans(text: str) -> list[Span]:
    """Words, with inner hyphens and apostrophes, and numbers whole. Where a script has no spaces, each letter."""
    return [match.span() for match in (_ASCII_WORD if text.isascii() else _WORD).finditer(text)]


def find_words(text: str) -> list[str]:
    """The words at `word_spans`."""
    found: list[str] = (_ASCII_WORD if text.isascii() else _WORD).findall(text)
    return found


def sentence_spans(text: str) -> list[Span]:
    """Sentences, without the white space around them. A line break always ends one, and nothing else is left out."""
    spans, start = [], 0
    for end in (*_sentence_ends(text), len(text)):
        piece = text[start:end]
        if piece.strip():
            spans.append((end - len(piece.lstrip()), start + len(piece.rstrip())))
        start = end
    return spans


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def _sentence_ends(text: str) -> Iterator[int]:
    start = 0
    for match in _BREAK.finditer(text):
        end = match.end()
        before = text[max(start, end - _LONGEST_ABBREVIATION) : end]
        abbreviated = _NOT_AN_END.search(before) or (_MAYBE_NOT_AN_END.search(before) and _CONTINUES.match(text, end))
        if not (abbreviated or _TOKENISED_POINT.match(text, end)):
            yield (start := end)
