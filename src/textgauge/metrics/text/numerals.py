"""The numbers in an English text, by value: "5 million", "5,000,000" and "five million" are one number."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import regex

SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
).split()
TENS = ("twenty thirty forty fifty sixty seventy eighty ninety").split()
_CARDINALS = {word: i for i, word in enumerate(SMALL)} | {word: 20 + 10 * i for i, word in enumerate(TENS)}
_IRREGULAR = {1: "first", 2: "second", 3: "third", 5: "fifth", 8: "eighth", 9: "ninth", 12: "twelfth"}
_ORDINALS = {_IRREGULAR.get(n) or regex.sub("y$", "ie", word) + "th": n for word, n in _CARDINALS.items() if n}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
_SHORT_SCALES = {"k": 1e3, "m": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9, "tn": 1e12}
_ALONE = {"half": 0.5, "once": 1.0, "twice": 2.0}
_VULGAR = {"½": 1 / 2, "⅓": 1 / 3, "⅔": 2 / 3, "¼": 1 / 4, "¾": 3 / 4}
_DIGIT, _WORD, _NOT_OF_THE_VALUE = regex.compile(r"\d"), regex.compile(r"\w+"), regex.compile(r"[^\d.]")


def _either(words: Iterable[str]) -> str:
    return "(?:" + "|".join(sorted(words, key=len, reverse=True)) + r")\b"


_UNITS = _either([*SMALL[1:10], *(word for word, n in _ORDINALS.items() if n < 10)])
_UNDER_100 = rf"(?:{_either(TENS)}[\ -]{_UNITS}|{_either([*_CARDINALS, *_ORDINALS])})"
_SCALE = _either(_SCALES)
_VULGARS = f"[{''.join(_VULGAR)}]"
_BEGINNINGS = "|".join(sorted({word[:3] for word in (*_CARDINALS, *_ORDINALS, *_ALONE, "minus", "negative", "a\\ ")}))
_NUMBER = regex.compile(
    rf"""
    # Most places in a text fail this first test, which is quick.
    (?=[\d\\.$£€−-]|{_VULGARS}|\b(?:{_BEGINNINGS}))
    (?:\\[dt]?frac\{{(?P<over>-?\d{{1,15}})\}}\{{(?P<under>[1-9]\d{{0,14}})\}}
    | (?<![\d.,/])(?P<over>\d{{1,2}})/(?P<under>[1-9]\d?)(?![\d/]|[.,]\d)
    # After a number, a dash is a range or a subtraction.
    | (?P<minus>(?:(?<![\w)\]%]\ ?|[-.])|(?<=[a-z]\ ))[-−]|(?<!\d\ )\b(?:minus|negative)\ )?
      (?P<currency>[$£€]\ ?)?
      # Tokenised text has spaces around a number's marks.
      (?P<digits>\d{{1,3}}(?:(?:,|\ ,\ |\{{,\}}|[\u00a0\u202f\u2009])\d{{3}}(?!\d)){{1,6}}(?:\.\d{{1,20}})?
                |\d{{1,3}}\ \.\ \d{{1,20}}|\d{{1,30}}(?:\.\d{{1,20}})?|(?<![\w.])\.\d{{1,20}})
      (?:(?:e|\ ?(?:[x×*]|\\times)\ ?10\^\{{?)(?P<power>[-+]?\d{{1,2}})\b\}}?)?
      (?P<vulgar>{_VULGARS})?
      # Without a currency, "m" is metres.
      (?:(?:st|nd|rd|th)\b|(?:[\ -]?(?P<scale>{_SCALE})){{1,2}}|(?P<scale>k|mn|bn|tn|(?(currency)[mb]|(?!)))\b)?
    | (?P<vulgar>{_VULGARS})
    | \b(?!(?:one[\ -])half)(?P<words>(?:(?:half\ )?a\ (?={_SCALE})|(?={_UNDER_100}))
        (?:(?:{_UNDER_100}[\ -])?{_SCALE}(?:(?:\ and)?\ (?={_UNDER_100}|{_SCALE}))?){{0,6}}{_UNDER_100}?)
    | \b(?:one[\ -])?(?P<alone>{_either(_ALONE)}))
    """,
    regex.VERBOSE | regex.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Numeral:
    """A number and its place in the text."""

    value: float
    start: int
    end: int
    spelt: bool
    """Whether it is written in words. "One", "second" and "half" often count nothing."""


def numerals(text: str) -> Iterator[Numeral]:
    for match in _NUMBER.finditer(text):
        # The pattern's library may know digits that this Python does not.
        if not all(map(str.isdecimal, _DIGIT.findall(match[0]))):
            continue
        # Twelve digits, so that 0.1 times 3 equals 0.3; and all of them where a number is whole.
        value = _value(match)
        rounded = value if value.is_integer() else float(f"{value:.12g}")
        yield Numeral(rounded, match.start(), match.end(), spelt=bool(match["words"] or match["alone"]))


def _value(match: "regex.Match[str]") -> float:
    if match["under"]:
        return int(match["over"]) / int(match["under"])
    if match["alone"]:
        return _ALONE.get(match["alone"].casefold(), 1.0)
    if match["words"]:
        return _spelt(_WORD.findall(match["words"].casefold()))
    value = float(_NOT_OF_THE_VALUE.sub("", match["digits"] or "0")) + _VULGAR.get(match["vulgar"], 0)
    for scale in match.captures("scale"):
        value *= (_SCALES | _SHORT_SCALES).get(scale.casefold(), 1)
    return float(value * 10.0 ** int(match["power"] or 0) * (-1 if match["minus"] else 1))


def _spelt(words: list[str]) -> float:
    """The value of a number that is written in words."""
    total, group = 0.0, 0.0
    for word in words:
        if word not in _SCALES:
            group += _CARDINALS.get(word) or _ORDINALS.get(word) or (0.5 if word == "half" else 0)
        elif _SCALES[word] <= 100:
            group = (group or 1) * _SCALES[word]
        elif group or not total:
            total, group = total + (group or 1) * _SCALES[word], 0
        else:
            total *= _SCALES[word]
    return total + group
