"""Short answers as tokens, which are equal where a careful reader would call the answers the same.

Case, spacing, sentence punctuation, Markdown's emphasis and English articles are dropped. A number is one token,
spelt by its value, with its sign and its per cent or currency sign. Symbols such as + and < are tokens too, and so
are primes, as in 5' and f'(x). A mark that may as well be a quotation mark counts only if the reference has a prime.
"""

import re
import unicodedata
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
    | [1-9]\d{0,2}(?:'\d{3})++(?!\d)                             # 1'000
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
# What stands before a quotation mark that closes: one that opened, and no other since.
_IN_DOUBLE_QUOTES = rf"""(?: (?<!\S)" | (?<!{_ALPHANUMERIC})"(?![\s,]|\.\s) ) [^"]*?"""
_IN_SINGLE_QUOTES = rf"""
    (?: `` | (?<!\S)'++(?!\d0s|\d\d[,.]\ ) | (?<![{_ALPHANUMERIC}'\s])'(?![\s,]|\.\s) )   # not the '90s
    (?:[^']|(?<=\p{{L}})'(?=\p{{L}}))*?
"""
_AFTER_A_LONE_LETTER = rf"(?<=(?<![\w.])\p{{L}}) (?<!{_IN_SINGLE_QUOTES})"
_MARK_OF_A_UNIT = rf"""
    (?<=\d) (?: (?<!{_IN_DOUBLE_QUOTES}) "
              | (?<!{_IN_SINGLE_QUOTES}) '++ (?!(?!x\d)\p{{Ll}}) )   # 5'x3' and 26'N, and not Turkish 1985'te
"""
_PRIME = rf"""
    (?=["'′]) (?<=[\w)])
    (?! (?<=\d['′]\ ?[\d./\ ]{{1,8}}) (?:"|''|′′) )                # 5'10" is 5'10
    (?: (?P<prime> ′++
          | {_MARK_OF_A_UNIT} (?=\d)
          | {_AFTER_A_LONE_LETTER} (?! (?<=[nNoO]) '[-\ ] )          # not jack-o'-lantern
            '++ (?=\ ?[-+*/^=()$\\}}]|\.?\Z) )                       # f'(x)
      | (?P<unit_mark> {_MARK_OF_A_UNIT} )
      | (?P<letter_mark> {_AFTER_A_LONE_LETTER} '++ (?!\w) ) )
"""
"""A `prime` is sure to be one. A `unit_mark` may close a quotation, and a `letter_mark` may be an apostrophe."""
_TOKEN = rf"""
    (?P<unspaced>[[{UNSPACED}]&&[\p{{L}}\p{{N}}]]\p{{M}}*)++
    | (?P<article>{_ARTICLE})
    | (?P<word>{_WORD})
    | (?P<clitic>(?<=\w)'(?i:s|d|m|re|ve|ll)\b)
    | {_NUMBER}
    | (?P<minus>(?<![\w)\]}}-])-(?=[\\(√∞]|(?:\p{{L}}|inf)\b))      # of -x or -√2
    | (?P<symbol>{_SYMBOL})
"""
# Only for speed: a run of plain words and whole numbers, in which a, an and the are sure to be articles.
_COMMON_LETTER = "[A-Za-zÀ-ÖØ-öø-ɏΑ-ΡΣ-ώЀ-ҁ\u0621-\u065f\u0900-\u0963Ḁ-ỿ]"
_PLAIN_RUN = r"""
    [,.:]? \ ?
    (?: (?!(?i:the|an?)(?!{letter})) {letter}++ (?:'s)? {after_a_word}
      | (?: (?i:the|an)\  | (?:a|\AA)\ (?!is|was|and|or) ) (?=[A-Za-z0-9])
      | (?<![^\ ]) \d++ [,.]? (?:\Z|\ ++(?!(?i:per))(?={letter}))
    )++
"""
_AFTER_A_WORD = r"""(?: [,.:;!?")]*+ (?:\Z|[\ \n]++["(]*+) | -(?=[A-Za-z]) )"""
_AFTER_A_WORD_OF_A_FORMULA = r"[,.:]? (?:\ |\Z)"
_MARKS_TO_SPACES = bytes.maketrans(b',.:;!?"()-', b" " * 10)
_SPELLINGS = {"&": "and", "×": "*", "÷": "/", "≠": "!="}
# NFKC alone would turn 10² into 102, and 1½ into 11/2.
_RAISED = re.compile("[⁰¹²³⁴-⁹⁺⁻]+")
_VULGAR_FRACTION = re.compile("[¼-¾⅐-⅞]")
_PRIME_FOR_AN_APOSTROPHE = re.compile(r"′(?<=[^\W\d]′)(?=[^\W\d])")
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
# Only for speed: what a `prime` needs, and what any kind of mark needs.
_MAY_HAVE_A_PRIME = re.compile(r"""["'′](?:(?<=′)|(?<=\d.)'*\d|(?<=\b[^\W\d]')(?!\w))""")
_MAY_HAVE_A_MARK = re.compile(r"""["'′](?:(?<=′)|(?<=\d.)|(?<=\b[^\W\d]')(?!\w))""")


class _Notation(NamedTuple):
    """What a reference shows of how to read it, and the candidates that are compared with it."""

    formula: bool
    """Whether brackets and dashes count. Elsewhere they are punctuation."""
    primes: bool
    """Whether a mark that may be a prime is one."""


_PLAIN_NOTATION = _Notation(formula=False, primes=False)


class ShortAnswer:
    """A text, with what comparing it needs. Each part is worked out when it is first wanted."""

    __slots__ = (
        "_first_words",
        "_joined",
        "_joined_tokens",
        "_letters",
        "_names_currency",
        "_notation",
        "_scans",
        "text",
    )

    def __init__(self, text: str) -> None:
        self.text = text = text if text.isascii() else _standard(text)
        self._names_currency = "$" in text or (not text.isascii() and bool(_CURRENCY.search(text)))
        self._scans: dict[_Notation, tuple[Tokens, Tokens]] = {}
        self._letters: bytes | None = None
        self._first_words: list[bytes] | None = None
        self._joined: str | None = None
        self._joined_tokens: dict[_Notation, Tokens] = {}
        self._notation: _Notation | None = None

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

    def tokens_beside(self, reference: "ShortAnswer") -> tuple[Tokens, Tokens]:
        """The tokens of this text and of the reference, without their articles."""
        notation = reference._notation or reference._find_notation()
        ours, _ = self._scans.get(notation) or self._scan(notation)
        theirs, _ = reference._scans.get(notation) or reference._scan(notation)
        return (ours, theirs) if self._names_currency == reference._names_currency else _without_currency(ours, theirs)

    def joined_tokens_beside(self, reference: "ShortAnswer") -> tuple[Tokens, Tokens] | None:
        """A second reading of both texts, to try after `tokens_beside`. None where it would add nothing.

        It joins what a hyphen, an apostrophe or the stops of an abbreviation part, so that e-mail is email and U.S.
        is US. It keeps the articles, since case alone tells the letter A from the article.
        """
        notation = reference._notation or reference._find_notation()
        if notation.formula or (lowered := reference.text.lower()).strip(" .()*") in _ARTICLES:
            return None
        if self._join() == self.text and reference._join() == reference.text and "a" not in lowered.split():
            return None
        ours, theirs = self._scan_joined(notation), reference._scan_joined(notation)
        return (ours, theirs) if self._names_currency == reference._names_currency else _without_currency(ours, theirs)

    def _find_notation(self) -> _Notation:
        text = self.text
        self._notation = _PLAIN_NOTATION if text.isalnum() else _Notation(bool(_FORMULA.search(text)), _has_prime(text))
        return self._notation

    def _scan(self, notation: _Notation) -> tuple[Tokens, Tokens]:
        found = self._scans[notation] = _tokenize(self.text, notation)
        return found

    def _join(self) -> str:
        if self._joined is None:
            self._joined = _JOINER.sub("", self.text)
        return self._joined

    def _scan_joined(self, notation: _Notation) -> Tokens:
        if notation not in self._joined_tokens:
            joined = self._join()
            scan = self._scans[notation] if joined == self.text else _tokenize(joined, notation)
            _, self._joined_tokens[notation] = scan
        return self._joined_tokens[notation]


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
    """The text with one spelling of each character, digit and fraction."""
    text = _VULGAR_FRACTION.sub(r" \g<0>", _RAISED.sub(r"^\g<0>", plain(text).replace("™", "").replace("®", "")))
    text = unicodedata.normalize("NFKC", text).translate(_AFTER_NFKC)
    text = _PRIME_FOR_AN_APOSTROPHE.sub("'", text)
    return str(_OTHER_DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0], digit[0])), text))


def _has_prime(reference: str) -> bool:
    """Whether it has a prime, or the mark of feet, inches, minutes or seconds."""
    if not _MAY_HAVE_A_MARK.search(reference):
        return False
    return any(match.lastgroup in ("prime", "unit_mark") for match in _token_pattern(True).finditer(reference))


def _tokenize(text: str, notation: _Notation) -> tuple[Tokens, Tokens]:
    """The tokens without articles, and with them."""
    if text.isascii() and (text.isalpha() or text.isdigit()):
        return [text.lower()], [text.lower()]
    tokens: Tokens = []
    with_articles: Tokens = []
    plain_run, end = _plain_run_pattern(notation.formula).match, 0
    with_primes = notation.primes or bool(_MAY_HAVE_A_PRIME.search(text))
    while end < len(text):
        if run := plain_run(text, end):
            words = run[0].casefold().encode().translate(_MARKS_TO_SPACES).decode().replace("'", " '").split()
            with_articles += words
            tokens += filterfalse(_ARTICLES.__contains__, words)
            end = run.end()
        if end == len(text) or not (match := _token_pattern(with_primes).search(text, end)):
            break
        kind, end = match.lastgroup, match.end()
        if kind in ("word", "clitic", "minus", "article"):
            found = [match[0].casefold()]
        elif kind == "unspaced":
            found = match.captures("unspaced")
        elif kind in ("prime", "unit_mark", "letter_mark"):
            if kind != "prime" and not notation.primes:
                continue
            found = [match[0].replace("′", "'").replace('"', "''")]
        elif kind != "symbol":
            found = [_number(*match.group("sign", "currency", "verbatim", "whole", "fraction", "exponent", "percent"))]
        elif notation.formula or match[0] not in _BRACKETS_AND_DASH:
            found = [_SPELLINGS.get(match[0], match[0])]
        else:
            continue
        with_articles += found
        if kind != "article":
            tokens += found
    return tokens, with_articles


@cache
def _plain_run_pattern(formula: bool) -> re.Pattern[str]:
    after_a_word = _AFTER_A_WORD_OF_A_FORMULA if formula else _AFTER_A_WORD
    return re.compile(_PLAIN_RUN.format(letter=_COMMON_LETTER, after_a_word=after_a_word), re.ASCII | re.VERBOSE)


@cache
def _token_pattern(with_primes: bool) -> regex.Pattern[str]:
    """Compiled on first use, as that takes longer than a small run of plain words does. Primes slow every search."""
    return regex.compile(f"{_TOKEN}|{_PRIME}" if with_primes else _TOKEN, regex.V1 | regex.VERBOSE)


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
        if not whole.isdigit():
            whole = re.sub(r"\D", "", whole) or "0"
        fraction = fraction or ""
        if exponent:
            whole, _, fraction = f"{Decimal(f'{whole}.{fraction}e{exponent}'):f}".partition(".")
        value = f"{whole}.{fraction.rstrip('0')}".rstrip(".")
    return f"{'-' if sign and sign != '+' else ''}{value}{'%' if percent else ''}{(currency or '').strip()}"


def _without_currency(candidate: Tokens, reference: Tokens) -> tuple[Tokens, Tokens]:
    """A currency counts only if both texts name one, so that $18 answers 18, and €18 does not answer $18."""
    ours, theirs = (_CURRENCY.sub("", " ".join(tokens)).split() or tokens for tokens in (candidate, reference))
    return ours, theirs
