"""Short answers as tokens, which are equal where a careful reader would call the answers the same.

Case, spacing, sentence punctuation, Markdown's emphasis and English articles are dropped. A number is one token,
spelt by its value, with its sign and its per cent or currency sign. Symbols such as + and < are tokens too.
"""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache

import regex

from textgauge.core.segments import UNSPACED
from textgauge.metrics.lexical.common import LONGEST_CACHED_WORD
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
_TOKEN = regex.compile(
    rf"""
    (?P<words>(?:(?!(?i:the|an?)\ )[A-Za-z]++[,.:]?(?:\ |\Z))++)    # only for speed: many plain words at once
    | (?P<unspaced>[[{UNSPACED}]&&[\p{{L}}\p{{N}}]]\p{{M}}*)
    | (?P<article>{_ARTICLE})
    | (?P<word>{_WORD})
    | (?P<clitic>(?<=\w)'(?i:s|d|m|re|ve|ll)\b)
    | {_NUMBER}
    | (?P<minus>(?<![\w)\]}}-])-(?=[\\(√∞]|(?:\p{{L}}|inf)\b))      # of -x or -√2
    | (?P<symbol>{_SYMBOL})
    """,
    regex.V1 | regex.VERBOSE,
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
_LETTERS = re.compile("[a-z]{2,}")
_NOT_LETTERS = bytes(byte for byte in range(128) if not chr(byte).isalpha())
# A text need not spell these out to have the same tokens. Of a long text, only the start is looked for.
_UNSPELT = frozenset(("an", "the", "and", "percent", "per", "cent"))
_START = 100
_CURRENCY = regex.compile(r"\p{Sc}")


class Answer:
    """A text, with what comparing it needs. Most texts that differ can be told apart without their tokens."""

    __slots__ = ("_joined", "_letters", "_tokens", "_words", "text")

    def __init__(self, text: str) -> None:
        self.text = _standard(text)
        self._letters = self.text.casefold().encode("ascii", "ignore").translate(None, _NOT_LETTERS).decode()
        self._tokens: dict[tuple[bool, bool], Tokens] = {}
        self._joined: str | None = None
        self._words: list[str] | None = None

    def may_hold(self, other: "Answer") -> bool:
        """False if the letters of one of the other's words are not here, so that its tokens cannot be."""
        if other._words is None:
            words = _LETTERS.findall(other.text[:_START].lower())[: -1 if len(other.text) > _START else None]
            other._words = [word for word in words if word not in _UNSPELT]
        return all(map(self._letters.__contains__, other._words))

    def readings(self, reference: "Answer") -> Iterator[tuple[Tokens, Tokens]]:
        """The tokens of both texts, in each way of reading them. The answers are the same if they are in any.

        The second reading joins what a hyphen, an apostrophe or the stops of an abbreviation part, so that e-mail is
        email and U.S. is US. It keeps the articles, since case alone tells the letter A from the article.
        """
        formula = not reference.text.isalnum() and _FORMULA.search(reference.text) is not None
        yield _comparable(self._read(formula, False), reference._read(formula, False))
        if formula or reference.text.strip(" .()*").lower() in _ARTICLES:
            return
        if self._join() != self.text or reference._join() != reference.text or "a" in reference.text.lower().split():
            yield _comparable(self._read(False, True), reference._read(False, True))

    def _join(self) -> str:
        if self._joined is None:
            self._joined = _JOINER.sub("", self.text)
        return self._joined

    def _read(self, formula: bool, joined: bool) -> Tokens:
        if (formula, joined) not in self._tokens:
            self._tokens[formula, joined] = _tokens(self._join() if joined else self.text, formula, joined)
        return self._tokens[formula, joined]


def answer(text: str) -> Answer:
    """Short answers recur, so they are kept."""
    return _short_answer(text) if len(text) <= LONGEST_CACHED_WORD else Answer(text)


_short_answer = lru_cache(maxsize=4096)(Answer)


def _standard(text: str) -> str:
    if text.isascii():
        return text
    text = _VULGAR_FRACTION.sub(r" \g<0>", _RAISED.sub(r"^\g<0>", plain(text).replace("™", "").replace("®", "")))
    text = unicodedata.normalize("NFKC", text).translate(_AFTER_NFKC)
    return str(_OTHER_DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0], digit[0])), text))


def _tokens(text: str, formula: bool, articles: bool) -> Tokens:
    """Brackets and dashes are punctuation, except in a `formula`."""
    if text.isascii() and (text.isalpha() or text.isdigit()):
        return [text.lower()]
    found = []
    for match in _TOKEN.finditer(text):
        kind = match.lastgroup
        if kind == "words":
            found += match[0].lower().replace(",", "").replace(".", "").replace(":", "").split()
        elif kind in ("word", "unspaced", "clitic", "minus") or (kind == "article" and articles):
            found.append(match[0].casefold())
        elif kind == "symbol":
            if formula or match[0] not in _BRACKETS_AND_DASH:
                found.append(_SPELLINGS.get(match[0], match[0]))
        elif kind != "article":
            found.append(
                _number(*match.group("sign", "currency", "verbatim", "whole", "fraction", "exponent", "percent"))
            )
    return found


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
        whole, fraction = re.sub(r"\D", "", whole) or "0", fraction or ""
        if exponent:
            whole, _, fraction = f"{Decimal(f'{whole}.{fraction}e{exponent}'):f}".partition(".")
        value = f"{whole}.{fraction.rstrip('0')}".rstrip(".")
    return f"{'-' if sign and sign != '+' else ''}{value}{'%' if percent else ''}{(currency or '').strip()}"


def _comparable(candidate: Tokens, reference: Tokens) -> tuple[Tokens, Tokens]:
    """A currency counts only if both name one, so that $18 answers 18, and €18 does not answer $18."""
    ours, theirs = " ".join(candidate), " ".join(reference)
    named = [bool("$" in text or (not text.isascii() and _CURRENCY.search(text))) for text in (ours, theirs)]
    if named[0] == named[1]:
        return candidate, reference
    return _CURRENCY.sub("", ours).split() or candidate, _CURRENCY.sub("", theirs).split() or reference
