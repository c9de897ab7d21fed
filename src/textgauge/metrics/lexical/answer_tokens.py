"""Short answers as tokens, which are equal where a careful reader would call the answers the same.

Case, spacing, sentence punctuation, Markdown's emphasis and English articles are dropped. A number is one token,
spelt by its value, with its sign and its per cent or currency sign. Symbols such as + and < are tokens too.
"""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import cache, lru_cache
from itertools import filterfalse
from typing import NamedTuple

import regex

from textgauge.core.segments import UNSPACED
from textgauge.metrics.text.characters import plain

Tokens = list[str]

_ARTICLES = frozenset(("a", "an", "the"))
_BRACKETS_AND_DASH = frozenset("()[]{}-")
_LETTER = rf"[[\p{{L}}\p{{M}}\u200c\u200d]--[{UNSPACED}]]"
_ALPHANUMERIC = rf"[{_LETTER}\d]"
_ARTICLE = r"""
    (?: (?i:the|an)
      | (?: a | (?<=(?:^|[.!?:\n])[\W_]{0,8}) A )    # a capital A only where a sentence begins
        (?!\ (?:is|was|and|or)\b) )                  # "A is correct" names a choice
    (?=\s+[\p{Pi}\p{Ps}\p{Sc}"'*_]*\w)
"""
_WORD = rf"""
    {_LETTER} {_ALPHANUMERIC}*+
    (?: (?<=[nN])'[tT]\b )?                          # can't
    (?: (?:\+\+?|\#|(?<=\b\w\w?)-) (?![\w(+-]) )?    # C++, C#, and the grades A+ and B-
"""
_NUMBER_AS_WRITTEN = r"""
    \d++(?:st|nd|rd|th|s)\b                                      # 1st, 1980s
    | \d++(?::\d\d)++                                            # 3:30
    | (?<![\d/])(?!(?:19|20)\d\d/) \d++\ ?/\ ?\d++(?![./,]?\d)   # 3/4, and not 1979/80 or a date
    | (?!\d{1,3}(?:\.\d{3})++(?!\.?\d)) \d++(?:\.\d++){2,}       # 1.2.3, and not 1.000.000
"""
_WHOLE_PART = r"""
    [1-9]\d{0,2}(?:(?:,\d\d)*,\d{3})++(?!\d)                     # 1,000 and 1,00,000
    | (?:[1-9]\d?(?:\ \d{3})++ | [1-9]\d\d(?:\ 000)++)(?!\d)     # 10 500, and not the list 100 200
    | [1-9]\d{0,2}\.\d{3}(?:(?:\.\d{3})++|(?=,\d))(?!\d)         # 1.000.000 and 1.234,5
    | \d++
    | (?<![\w.])(?=\.\d)                                         # none, in .5
"""
_DECIMAL_MARK = r"\. | (?<![(\[{,]\ ?-?[\d.]{1,20}) , (?!\d++,\d)"  # Not the commas of (1,2) or 1,2,3.
_NUMBER = rf"""
    (?P<sign>(?<![{_ALPHANUMERIC})\]%-])[-–+])? (?P<currency>\p{{Sc}}\ ?)? (?P<sign>(?<=\p{{Sc}})-)?
    (?: (?P<verbatim>{_NUMBER_AS_WRITTEN})
      | (?P<whole>{_WHOLE_PART}) (?:(?:{_DECIMAL_MARK})(?P<fraction>\d++))? (?:[eE](?P<exponent>[-+]?\d{{1,3}})\b)? )
    (?: \ ?(?P<percent>\\?%|(?i:per\ ?cent)\b) | \ ?(?P<currency>\p{{Sc}})(?!\ ?\d) )?
"""
_SYMBOL = r"""
    != | (?<=[\w)])\*(?=[\w(]) | (?<=[\w)]\ )\*(?=\ [\w(])       # a star that multiplies, and not Markdown's
    | [[\p{S}\p{No}%‰&@/()\[\]{}-]--[`´]]
"""
_TOKEN = rf"""
    (?P<unspaced>[[{UNSPACED}]&&[\p{{L}}\p{{N}}]]\p{{M}}*)
    | (?P<article>{_ARTICLE})
    | (?P<word>{_WORD})
    | (?P<clitic>(?<=\w)'(?i:s|d|m|re|ve|ll)\b)
    | {_NUMBER}
    | (?P<minus>(?<![\w)\]}}-])-(?=[\\(√∞]|(?:\p{{L}}|inf)\b))      # of -x or -√2
    | (?P<symbol>{_SYMBOL})
"""
# Only for speed: many plain words and whole numbers at once, among which a, an and the are sure to be articles.
_PLAIN_WORDS = re.compile(
    r"[,.:]? ?(?:(?!(?i:the|an?)\b)[A-Za-z]++[,.:]?(?: |\Z)"
    r"|(?:(?i:the|an) |a (?!is|was|and|or))(?=[A-Za-z0-9])"
    r"|(?<= )\d++ (?!(?i:per))(?=[A-Za-z]))++",
    re.ASCII,
)
_SPELLINGS = {"&": "and", "×": "*", "÷": "/", "≠": "!="}
# NFKC alone would turn 10² into 102, and 1½ into 11/2.
_RAISED = re.compile("[⁰¹²³⁴-⁹⁺⁻]+")
_VULGAR_FRACTION = re.compile("[¼-¾⅐-⅞]")
_OTHER_DIGIT = regex.compile(r"[\d--[0-9]]", regex.V1)
_AFTER_NFKC = str.maketrans({"⁄": "/", "−": "-", "٫": ".", "٬": ",", "٪": "%", "İ": "I", "\ufe0f": ""})
_JOINER = re.compile(
    r"[-'.](?<=[^\W\d].)(?:"
    r"(?<!\.)(?=[^\W\d])"  # e-mail
    r"|(?<=[A-Za-z]-)(?<!\d..)(?=\d)"  # F-16, and not 1e-5
    r"|(?<=\b\w\.) ?(?=[^\W\d]\b))"  # U.S.
)
_FORMULA = re.compile(
    r"[-+*/^=<>×÷(\[](?:"  # Each case begins at its sign, which is quick to search for.
    r"(?<![-(\[])(?:(?<=[\w)].)|(?<=[\w)] .)) ?[-\w(]"  # 2+3
    r"|(?<=[(\[]) ?-?[\d.]+, ?-?[\d.∞]"  # [0, 1)
    r"|(?:(?<=\b[^\W\d]-)|(?<=\b[^\W\d] -)) ?[^\W\d]\b)"  # x-y
)
_LOWER_CASE = bytes(range(256)).lower()
_NOT_LETTERS = bytes(byte for byte in range(256) if not bytes([byte]).isalpha())
# Equal answers may differ in these words, and in the e of 1e3.
_UNSPELT = ("an", "the", "and", "percent", "per", "cent")
_NOT_IN_A_SKELETON = _NOT_LETTERS + "".join(_UNSPELT).encode() + "".join(_UNSPELT).upper().encode()
_LONG_WORD = re.compile("[a-z]{2,}")
_NOT_DIGITS = bytes(byte for byte in range(256) if not bytes([byte]).isdigit())
_START = 100
_LONGEST_SHORT_TEXT, _LONGEST_CACHED_TEXT = 50, 5000
_CURRENCY = regex.compile(r"\p{Sc}")


class Tokenized(NamedTuple):
    """One way to cut a text into tokens."""

    tokens: Tokens
    names_currency: bool


class ShortAnswer:
    """A text, with what comparing it needs. Each part is worked out when it is first wanted."""

    __slots__ = ("_first_words", "_is_formula", "_joined", "_letters", "_scans", "text")

    def __init__(self, text: str) -> None:
        self.text = _standard(text)
        self._scans: dict[tuple[str, bool], tuple[Tokenized, Tokenized]] = {}
        self._letters: bytes | None = None
        self._first_words: list[bytes] | None = None
        self._joined: str | None = None
        self._is_formula: bool | None = None

    def may_hold(self, other: "ShortAnswer") -> bool:
        """False if the letters of one of the other's words, or its digits, are not here, so its tokens cannot be."""
        if other.text.isdigit():
            # Zeros at either end may come from an exponent.
            return other.text.strip("0").encode() in self.text.encode("ascii", "ignore").translate(None, _NOT_DIGITS)
        if self._letters is None:
            self._letters = _folded(self.text).translate(_LOWER_CASE, _NOT_LETTERS)
        if other._first_words is None:
            words = _LONG_WORD.findall(other.text[:_START].lower())[: -1 if len(other.text) > _START else None]
            other._first_words = [word.encode() for word in words if word not in _UNSPELT]
        return all(map(self._letters.__contains__, other._first_words))

    def readings(self, reference: "ShortAnswer") -> Iterator[tuple[Tokens, Tokens]]:
        """The tokens of both texts, in each way of reading them. The answers are the same if they are in any.

        The second reading joins what a hyphen, an apostrophe or the stops of an abbreviation part, so that e-mail is
        email and U.S. is US. It keeps the articles, since case alone tells the letter A from the article.
        """
        if (formula := reference._is_formula) is None:
            formula = reference._is_formula = not reference.text.isalnum() and bool(_FORMULA.search(reference.text))
        yield _comparable(self._scan(self.text, formula)[0], reference._scan(reference.text, formula)[0])
        if formula or reference.text.strip(" .()*").lower() in _ARTICLES:
            return
        if self._join() != self.text or reference._join() != reference.text or "a" in reference.text.lower().split():
            yield _comparable(self._scan(self._join(), False)[1], reference._scan(reference._join(), False)[1])

    def _join(self) -> str:
        if self._joined is None:
            self._joined = _JOINER.sub("", self.text)
        return self._joined

    def _scan(self, text: str, formula: bool) -> tuple[Tokenized, Tokenized]:
        if (text, formula) not in self._scans:
            self._scans[text, formula] = _scan(text, formula)
        return self._scans[text, formula]


def answer(text: str) -> ShortAnswer:
    """The text as a `ShortAnswer`, cached: short answers recur in a run, and long references in adjacent rows."""
    if len(text) <= _LONGEST_SHORT_TEXT:
        return _short_answer(text)
    return _long_answer(text) if len(text) <= _LONGEST_CACHED_TEXT else ShortAnswer(text)


_short_answer, _long_answer = lru_cache(maxsize=4096)(ShortAnswer), lru_cache(maxsize=64)(ShortAnswer)


def skeleton(text: str) -> bytes:
    """The letters that every way of writing the same answer has, in order. It tells most answers apart quickly."""
    return (text.encode() if text.isascii() else _folded(_standard(text))).translate(_LOWER_CASE, _NOT_IN_A_SKELETON)


def _folded(text: str) -> bytes:
    return text.casefold().encode("ascii", "ignore")


def _standard(text: str) -> str:
    if text.isascii():
        return text
    text = _VULGAR_FRACTION.sub(r" \g<0>", _RAISED.sub(r"^\g<0>", plain(text).replace("™", "").replace("®", "")))
    text = unicodedata.normalize("NFKC", text).translate(_AFTER_NFKC)
    return str(_OTHER_DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0], digit[0])), text))


def _scan(text: str, formula: bool) -> tuple[Tokenized, Tokenized]:
    """The text without its articles, and with them. Brackets and dashes are punctuation, except in a `formula`."""
    if text.isascii() and (text.isalpha() or text.isdigit()):
        return (Tokenized([text.lower()], False),) * 2
    tokens: Tokens = []
    with_articles: Tokens = []
    end = 0
    while end < len(text):
        if plain_words := _PLAIN_WORDS.match(text, end):
            words = plain_words[0].lower().replace(",", "").replace(".", "").replace(":", "").split()
            with_articles += words
            tokens += filterfalse(_ARTICLES.__contains__, words)
            end = plain_words.end()
        if end == len(text) or not (match := _token_pattern().search(text, end)):
            break
        kind, end = match.lastgroup, match.end()
        if kind in ("word", "unspaced", "clitic", "minus", "article"):
            token = match[0].casefold()
        elif kind != "symbol":
            token = _number(*match.group("sign", "currency", "verbatim", "whole", "fraction", "exponent", "percent"))
        elif formula or match[0] not in _BRACKETS_AND_DASH:
            token = _SPELLINGS.get(match[0], match[0])
        else:
            continue
        with_articles.append(token)
        if kind != "article":
            tokens.append(token)
    names_currency = "$" in text or (not text.isascii() and bool(_CURRENCY.search(text)))
    return Tokenized(tokens, names_currency), Tokenized(with_articles, names_currency)


@cache
def _token_pattern() -> regex.Pattern[str]:
    """Compiled on first use, as that takes longer than a small run of plain words does."""
    return regex.compile(_TOKEN, regex.V1 | regex.VERBOSE)


def _number(
    sign: str | None,
    currency: str | None,
    verbatim: str | None,
    whole: str,
    fraction: str | None,
    exponent: str | None,
    percent: str | None,
) -> str:
    """One spelling for each value. Leading zeros stay, as a code such as 007 needs them."""
    if verbatim:
        value = verbatim.replace(" ", "")
    else:
        whole, fraction = whole if whole.isdigit() else re.sub(r"\D", "", whole) or "0", fraction or ""
        if exponent:
            whole, _, fraction = f"{Decimal(f'{whole}.{fraction}e{exponent}'):f}".partition(".")
        value = f"{whole}.{fraction.rstrip('0')}".rstrip(".")
    return f"{'-' if sign and sign != '+' else ''}{value}{'%' if percent else ''}{(currency or '').strip()}"


def _comparable(candidate: Tokenized, reference: Tokenized) -> tuple[Tokens, Tokens]:
    """A currency counts only if both name one, so that $18 answers 18, and €18 does not answer $18."""
    if candidate.names_currency == reference.names_currency:
        return candidate.tokens, reference.tokens
    ours, theirs = (_CURRENCY.sub("", " ".join(one.tokens)).split() or one.tokens for one in (candidate, reference))
    return ours, theirs
