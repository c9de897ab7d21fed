"""Reading an answer that is one number, with its precision, scale word and unit."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

import regex

from textgauge.metrics.judge.notation import FUNCTIONS, compiled
from textgauge.metrics.text.numerals import numerals

_LONGEST = 400
_SCALES = {
    r"dozens?": 12,
    r"hundreds?": 10**2,
    r"thousands?|tausend|mille|mil|тыс\w*\.?|千": 10**3,
    r"万|萬": 10**4,
    r"lakhs?": 10**5,
    r"mill?i[oó]n\w*|mill[oó]n\w*|milh[õã]\w+|milyon|miljoen|mio\.?|mn|млн\.?|миллион\w*|百万": 10**6,
    r"crores?": 10**7,
    r"亿|億": 10**8,
    r"billions?|mill?iard\w*|milyar|mrd\.?|bn|млрд\.?|миллиард\w*": 10**9,
    r"trillions?|tn": 10**12,
}
_MONEY_SCALES = {"k": 10**3, "m": 10**6, "mm": 10**6, "b": 10**9}
_CURRENCIES = {
    "$": r"(?:US)?\$|USD|(?:US\ )?dollars?",
    "€": r"€|EUR|euros?",
    "£": r"£|GBP|pounds?\ sterling",
    "¥": r"¥|JPY|CNY|yen|yuan|元",
    "₹": r"₹|INR|Rs\.?|rupees?",
}
SCALE = "(?i:" + "|".join(_SCALES) + r")(?![a-zA-Z])"
_CURRENCY = "(?i:" + "|".join(_CURRENCIES.values()) + r")(?![a-zA-Z])"
ROUGHLY = r"(?i:approximately|approx\.?|about|around|roughly|nearly|circa|ca\.|etwa|environ|约|\\approx|~)\ ?"
_POWER = r"10\ ?(?:\^|\*\*)\ ?[{(]?(?P<power>[-+]?\d{1,3})[})]?"
_AMOUNT = regex.compile(
    rf"""(?P<roughly>{ROUGHLY})?(?P<minus>-\ ?|(?i:minus|negative)\ )?\+?(?:(?P<currency>{_CURRENCY})\ ?)?(?P<minus>-)?
    (?:(?:(?P<whole>\d+)(?:\ |(?=\\)))?
        (?:(?P<over>\d+)\ ?/\ ?(?P<under>\d+)|\\frac\{{(?P<over>-?\d+)\}}\{{(?P<under>\d+)\}}
          |\\frac(?P<over>\d)(?P<under>\d))
      |(?P<lead>\d*)\.(?P<fixed>\d*)\\overline\{{(?P<repeated>\d+)\}}
      |{_POWER}
      |(?P<digits>\d{{1,3}}(?:[ ']\d{{3}})++(?:[.,]\d+)?|\d++(?:[.,]\d++)*+|\.\d++)
        (?:[eE](?P<power>[-+]?\d{{1,3}})|\ ?(?:\\times|\\cdot|[x*])\ ?{_POWER}|st|nd|rd|th)?)
    (?![\d^])(?:[\ -]?(?P<scale>{SCALE}|(?(currency)(?i:mm|[kmb])\b|(?<=\d)k\b)))?
    (?:\ ?(?P<currency>{_CURRENCY}))?(?P<unit>.*)""",
    regex.VERBOSE | regex.DOTALL,
)
_UNIT = regex.compile(
    r"(?:(?:\\mu ?|\\Omega|\\AA|[\p{L}°%])++(?:\^\{?-?\d\}?)?[.)]?(?: ?(?:/ ?\(?|\\cdot|\*) ?|[ -])?){1,5}+"
)
# Words that make a number part of a formula, a bound or a list, so that it is not the whole answer.
_NO_UNIT = regex.compile(
    rf"(?i)\b(?!sec\b)(?:{FUNCTIONS}|pi|or|and|to|not|no|is|if|but|than|more|less|fewer|plus|minus|over|root|squared|cubed|mod"
    r"|factorial|halves|thirds?|quarters?|(?:four|fif|six|seven|eigh|nin|ten)ths?|at|below|above|bce?|before|after"
    r"|century"
    r"|jan\w*|feb\w*|march|april|may|june|july|august|(?:sept|octo|novem|decem)\w*|[ap]\.?m)\b|[πθ或和]"
)
# Other letters after a number are variables.
_SHORT_UNIT = regex.compile(
    r" [msghlKNJWVACFTLH]\b| ?(?:[kcmn]m|[km]g|m[lLs]|[kMG]?(?:Hz|eV|Pa|B))\b| ?[^ a-zA-Z]| \S{2}"
)
_PERCENT = regex.compile(r"(?i)%|per ?cent|percentage points?|prozent|por ciento|pour cent")
_HALVES = [
    (r"(?i)\bhalf an? ", "0.5 "),
    (r"(?i)\ban? (\w+) and a half", r"1.5 \1"),
    (r"(?i)\b(\d+) and (?:a )?half", r"\1.5"),
]
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}


@dataclass(frozen=True, slots=True)
class Amount:
    """A number as it was written: its value, how precise that is, and its unit."""

    value: Fraction
    step: Fraction = Fraction(0)
    """The value of its last written digit, or 0 for a fraction or formula, which is exact."""
    scale: int = 1
    """What its scale word multiplied it by."""
    unit: str = ""
    is_integer: bool = False
    """Whether it is written in digits alone, as a count is."""
    is_rounded: bool = False
    """Whether it is said to be approximate, or written with a power of ten."""
    error: Fraction = Fraction(0)
    """The share of its value by which evaluating or converting it may have moved it."""

    def times(self, factor: Fraction) -> "Amount":
        return replace(self, value=self.value * factor, step=self.step * factor)

    @property
    def is_money(self) -> bool:
        return self.unit in _CURRENCIES


def scale_of(word: str) -> int:
    """What a word such as "million" or "bn" multiplies by."""
    word = word.lower()
    return _MONEY_SCALES.get(word) or next(size for words, size in _SCALES.items() if compiled(words).fullmatch(word))


def in_digits(text: str) -> str:
    """The text with digits for the numbers that it spells out in English."""
    spelt = rf"(?i)\b(one|two|three|four|five|seven|nine)[ -]({'|'.join(_PARTS)})s?\b"
    text = compiled(spelt).sub(lambda match: f"{match[1]}/{_PARTS[match[2].lower()]}", text)
    for numeral in reversed([numeral for numeral in numerals(text) if numeral.spelt]):
        if text[numeral.start : numeral.end].lower() not in ("second", "half"):
            text = f"{text[: numeral.start]}{numeral.value:.15g}{text[numeral.end :]}"
    for pattern, replacement in _HALVES:
        text = compiled(pattern).sub(replacement, text)
    return text


@lru_cache(maxsize=1024)
def read_amount(text: str, decimal_comma: bool = False) -> Amount | None:
    """The amount that a whole tidy text is, or None. `decimal_comma` reads 1,500 and 1.500 the continental way."""
    if len(text) > _LONGEST:
        return None
    # Accounts put a loss in brackets.
    text = compiled(r"^\((\$[\d,.]+)\)|^\$\(([\d,.]+)\)").sub(
        lambda match: f"-${(match[1] or match[2]).strip('$')}", text
    )
    match = _AMOUNT.fullmatch(text if compiled(r"\d").search(text) else in_digits(text))
    if not match or (unit := _unit(match)) is None or not (number := _number(match, decimal_comma)):
        return None
    value, step = number
    scale = scale_of(match["scale"]) if match["scale"] else 1
    factor = scale * Fraction(10) ** int(match["power"] or 0)
    return Amount(
        value * factor * (-1 if match["minus"] else 1),
        step * factor,
        scale,
        unit,
        is_integer=step == 1 and not match["power"],
        is_rounded=bool(match["roughly"] or match["power"]),
    )


def _unit(match: "regex.Match[str]") -> str | None:
    """The amount's unit or currency, which may be empty. None where what follows the number is no unit."""
    unit: str = match["unit"].strip(" -")
    if _PERCENT.match(unit):
        is_share = _PERCENT.fullmatch(unit) or compiled(r"%(?: [a-z]{3,}){1,2}(?<!more|less)").fullmatch(unit)
        return "%" if is_share else None
    if unit and not (_UNIT.fullmatch(unit) and _SHORT_UNIT.match(match["unit"]) and not _NO_UNIT.search(unit)):
        return None
    if match["unit"].lstrip()[:1] in ("-", "/", "*") and len(unit) < 4:
        return None
    if match["currency"]:
        return next(
            sign for sign, names in _CURRENCIES.items() if compiled(f"(?i){names}").fullmatch(match["currency"])
        )
    return unit


def _number(match: "regex.Match[str]", decimal_comma: bool) -> tuple[Fraction, Fraction] | None:
    """The amount's value and the value of its last digit, before any power of ten."""
    if match["under"]:
        under = int(match["under"])
        return (int(match["whole"] or 0) + Fraction(int(match["over"]), under), Fraction(0)) if under else None
    if match["repeated"]:
        cycle = Fraction(int(match["repeated"]), (10 ** len(match["repeated"]) - 1) * 10 ** len(match["fixed"]))
        return Fraction(f"0{match['lead']}.{match['fixed']}0") + cycle, Fraction(0)
    if not match["digits"]:
        return Fraction(1), Fraction(0)
    digits = compiled("[ ']").sub("", match["digits"])
    english, continental = (",", "."), (".", ",")
    for group, point in (continental, english) if decimal_comma else (english, continental):
        written = rf"(\d*|[1-9]\d{{0,2}}(?:\{group}\d{{2,3}})*\{group}\d{{3}})(?:\{point}(\d+))?"
        if parts := compiled(written).fullmatch(digits):
            decimals = parts[2] or ""
            # "1577.00" is how a sum of money or a spreadsheet writes a whole number.
            places = 0 if decimals == "00" and len(parts[1]) > 1 else len(decimals)
            return Fraction(f"0{parts[1].replace(group, '')}.{decimals}0"), Fraction(1, 10**places)
    return None
