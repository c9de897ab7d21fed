"""A cell as a number or a yes/no label, as people write them."""

import math
import re
import unicodedata
from decimal import Decimal
from numbers import Real

_YES = "true t yes y pass passed correct right good ok accept accepted success up thumbsup 👍 ✅ ✓ ✔"
_NO = "false f no n fail failed incorrect wrong bad reject rejected failure down thumbsdown 👎 ❌ ✗ ✘"
_MISSING = ("", "na", "n/a", "<na>", "nan", "none", "null")
_WORDS = dict.fromkeys(_YES.split(), 1.0) | dict.fromkeys(_NO.split(), 0.0) | dict.fromkeys(_MISSING)
# Skin tones and the emoji selector change how a mark looks, and not what it says.
_DECORATION = re.compile("[\\s_\\-\ufe0f\U0001f3fb-\U0001f3ff]")
_PLAIN = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?")
# Each way of writing a number that is not plain, with its marks for thousands and for the decimal point.
_STYLES = (
    (re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"), ",", "."),
    (re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?"), ".", ","),
    (re.compile(r"[+-]?([1-9]\d{0,2}( \d{3})+([.,]\d+)?|\d*,\d+(e[+-]?\d+)?)"), " ", ","),
)


def as_number(value: object) -> float | None:
    """The number in a cell: 1 for yes and 0 for no, 0.8 for `80%`, 4.5 for `4,5`. None if it is missing.

    Raises:
        ValueError: With the value and the remedy, as sentences for the caller to put after the file and the row.
    """
    try:
        number = float(value) if isinstance(value, Real | Decimal) else _read(str(value))
    except OverflowError:
        number = math.inf
    if number is not None and math.isinf(number):
        raise ValueError("the number is infinite. Give a finite one, or leave it empty.")
    return None if number is None or math.isnan(number) else number


def _read(cell: str) -> float | None:
    text = unicodedata.normalize("NFKC", cell).strip().casefold().replace("\u2212", "-")
    if (word := _DECORATION.sub("", text)) in _WORDS:
        return _WORDS[word]
    digits, scale = (text[:-1].rstrip(), 100) if text.endswith("%") else (text, 1)
    if _PLAIN.fullmatch(digits):
        return float(digits) / scale
    readings = [
        float(digits.replace(group, "").replace(point, "."))
        for style, group, point in _STYLES
        if style.fullmatch(digits)
    ]
    if len(readings) > 1:
        raise ValueError(f"{cell!r} could be {readings[0]:g} or {readings[1]:g}. Write one of those.")
    if not readings and cell.startswith("#"):
        raise ValueError(f"{cell[:60]!r} is a spreadsheet's error. Write a number there, or leave it empty.")
    if not readings:
        raise ValueError(
            f"{cell[:60]!r} is neither a number nor a yes/no label. Write a number, true or false, or leave it empty."
        )
    return readings[0] / scale
