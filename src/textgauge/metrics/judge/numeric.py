"""Whether two amounts agree: after converting units, and allowing for the digits that each gives."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Context as DecimalContext
from fractions import Fraction
from typing import Literal

import regex

from textgauge.metrics.judge.amounts import SCALE, Amount, read_amount, scale_of
from textgauge.metrics.judge.bounded import bounded
from textgauge.metrics.judge.latex import read_formula
from textgauge.metrics.judge.matching import AnswerMatch, Context
from textgauge.metrics.judge.notation import FUNCTIONS, compiled

_PERCENT = Fraction(1, 100)
_MEASURED, _CARRIED, _ONE_DIGIT = _PERCENT, _PERCENT / 5, 5 * _PERCENT
# What floating-point conversion, and a formula's value to 60 digits, may be out by.
_CONVERTED, _EVALUATED = Fraction(1, 10**12), Fraction(1, 10**55)
_ROUGHLY_CONVERTED = Fraction(15, 1000)
_DEGREES_A_RADIAN = Fraction("57.295779513082320876798")
_PLURAL = regex.compile(r"(?<=\p{L}{3})s\b")
_WITH_UNIT = regex.compile(r"(?P<formula>.*?[\d})π]|.*?\\pi)(?P<unit> \p{L}{2}.*| m(?:[\^/].*)?| ?°)")
_ASKS_TO_ROUND = regex.compile(r"(?i)\bround|nearest|decimal places?|significant (?:fig|dig)|\bestimate|approximate")
_ASKS_FOR_UNIT = regex.compile(r"(?i:\bin|how many|number of) (?!the\b|an?\b)([a-zA-Z]+(?:/[a-z]+)?)\b")
_ASKS_FOR_SCALE = regex.compile(rf"(?i)(?:\b(?:in|many|nearest) (?:\S+ ){{0,2}}?\W?|\(\W*)({SCALE})")
_NEXT_PART = regex.compile(r"(?<=[a-z]),? (?:and )?(?=\d)")


def compare_numbers(answer: str, reference: str, context: Context) -> AnswerMatch | None:
    """Compare two tidy answers that are each a number, a quantity or a formula without variables."""
    if not all(read_amount(text) or _constant(text) or _parts(text) for text in (reference, answer)):
        return None
    found = None
    ambiguous = compiled(r"\d[.,]\d{3}(?!\d)").search(f"{answer} {reference}") and context.has_decimal_comma
    decimal_commas = [(False, False), (True, False), (False, True)] if ambiguous else [(False, False)]
    for in_answer, in_reference in decimal_commas:
        said, wanted = _amount(answer, in_answer), _amount(reference, in_reference)
        if said and wanted and (comparison := _compare(said, wanted, context)):
            if comparison.agrees:
                return comparison
            found = found or comparison
    return found


def _constant(text: str) -> tuple[str, str] | None:
    """The LaTeX and the unit of a formula without variables."""
    match = _WITH_UNIT.fullmatch(text)
    unit = read_amount(f"1{match['unit']}") if match else None
    # The degrees of "sin 30°" belong to its angle.
    unit = None if unit and unit.unit == "°" and compiled(FUNCTIONS).search(text.replace("sqrt", "")) else unit
    formula = read_formula(match["formula"] if match and unit else text)
    if not formula or formula.letters or not compiled(r"\d|pi|π").search(text):
        return None
    return formula.latex, unit.unit if unit else ""


def _parts(text: str) -> list[Amount]:
    """The parts of a quantity such as "1 hour and 30 minutes", or none."""
    parts = [read_amount(part) for part in _NEXT_PART.split(text, 3)]
    units = {part.unit for part in parts if part and part.unit}
    return [part for part in parts if part] if 1 < len(parts) == len(units) else []


def _amount(text: str, decimal_comma: bool) -> Amount | None:
    if amount := read_amount(text, decimal_comma):
        return amount
    if parts := _parts(text):
        converted = [one for part in parts if isinstance(one := _in_unit(part, parts[-1].unit), Amount)]
        if len(converted) == len(parts):
            return replace(parts[-1], value=sum((part.value for part in converted), Fraction(0)))
    if (constant := _constant(text)) and (value := bounded("formulas.value", constant[0])):
        return Amount(Fraction(value), unit=constant[1], error=_EVALUATED if "." in value else Fraction(0))
    return None


def _in_unit(amount: Amount, unit: str) -> Amount | Literal["unknown", "incompatible"]:
    """The amount in another unit, unless a unit is unknown or the two measure different things."""
    zero, one = (bounded("units.convert", value, amount.unit, unit) for value in (0, 1))
    if not isinstance(one, float):
        return "unknown" if one is None else "incompatible"
    factor, offset = Fraction(f"{one - zero:.14g}"), Fraction(f"{zero:.14g}")
    # Hours become minutes exactly, but whoever turns miles into kilometres, or months into days, rounds.
    ratio = max(factor, 1 / factor)
    is_whole = abs(ratio - round(ratio)) < _CONVERTED * ratio and not offset
    value, step = amount.value * factor + offset, amount.step * factor
    return replace(amount, value=value, step=step, unit=unit, error=_CONVERTED if is_whole else _ROUGHLY_CONVERTED)


def _compare(said: Amount, wanted: Amount, context: Context) -> AnswerMatch | None:
    kind = "quantities" if said.unit and wanted.unit else "numbers"
    if said.unit and wanted.unit and len({_PLURAL.sub("", amount.unit) for amount in (said, wanted)}) > 1:
        if said.is_money and wanted.is_money:
            return AnswerMatch(False, kind, f"the currency is {said.unit}, not {wanted.unit}")
        converted = _in_unit(said, wanted.unit)
        if converted == "unknown":
            return None
        if not isinstance(converted, Amount):
            # Physicists leave out constants, as in MeV for MeV/c^2, so equal numbers may still agree.
            if _allowance(said, wanted, context) is not None and compiled(r"[/^ ]").search(said.unit + wanted.unit):
                return None
            return AnswerMatch(False, kind, f"{said.unit} cannot be converted to {wanted.unit}")
        said = converted
    for reading, how in _readings(said, wanted, context):
        if (allowed := _allowance(reading, wanted, context)) is not None:
            return AnswerMatch(True, kind, ", ".join(filter(None, [how, allowed])))
    if _may_differ_in_scale_alone(said, wanted, context):
        return None
    if said.value == -wanted.value:
        return AnswerMatch(False, kind, "the sign differs")
    return AnswerMatch(False, kind, f"{_shown(said)} is not {_shown(wanted)}")


def _readings(said: Amount, wanted: Amount, context: Context) -> Iterator[tuple[Amount, str]]:
    """The answer, and what it would be in a unit or scale that one side leaves to the question."""
    yield said, ""
    if (said.unit, wanted.unit) in (("%", ""), ("", "%")):
        yield said.times(_PERCENT if said.unit else 1 / _PERCENT), "as a percentage"
    if {said.unit, wanted.unit} <= {"°", "degrees", ""}:
        for radians, factor in ((said, _DEGREES_A_RADIAN), (wanted, 1 / _DEGREES_A_RADIAN)):
            if not radians.unit and (radians.error or (radians.step < 1 and said.unit != wanted.unit)):
                yield replace(said.times(factor), error=_CONVERTED), "as an angle"
    for word in _ASKS_FOR_SCALE.findall(context.question):
        if wanted.scale == 1:
            yield said.times(Fraction(1, scale_of(word))), f"in {word}"
        if said.scale == 1:
            yield said.times(Fraction(scale_of(word))), f"in {word}"
    if _one_lacks_a_unit(said, wanted) and "%" not in said.unit + wanted.unit:
        for unit in _ASKS_FOR_UNIT.findall(context.question)[-2:]:
            converted = _in_unit(replace(said, unit=said.unit or unit), wanted.unit or unit)
            if isinstance(converted, Amount):
                yield converted, f"in {unit}"


def _allowance(said: Amount, wanted: Amount, context: Context) -> str | None:
    """What must be allowed for the two to agree, which may be nothing. None if they do not."""
    gap, size = abs(said.value - wanted.value), abs(wanted.value)
    error = max(said.error, wanted.error)
    if gap <= (error if context.tolerance is None else min(error, _CONVERTED)) * size:
        return "after converting" if error >= _CONVERTED else ""
    if context.tolerance is not None and gap <= Fraction(str(context.tolerance)) * size:
        return "within the tolerance"
    if said.value * wanted.value <= 0:
        return None
    if gap <= wanted.step / 2 and said.step < wanted.step:
        # 5.4 is not 5, nor is 1/6 0.2, unless something says that the reference was rounded.
        is_count = wanted.is_integer and wanted.scale == 1
        most = Fraction(0) if is_count else _ONE_DIGIT
        if is_count and size > 20 and (said.unit or wanted.unit):
            most = _PERCENT
        if gap <= most * size or wanted.is_rounded or _ASKS_TO_ROUND.search(context.question):
            return "to the reference's precision"
    if context.tolerance is not None:
        return None
    if gap <= said.step / 2 and gap <= _PERCENT * size and abs(said.value) >= 10 * said.step > 10 * wanted.step:
        return "to the answer's precision"
    # "Around 2011" is no measurement.
    is_estimate = wanted.is_rounded and (wanted.unit or not 1000 <= size <= 2100)
    are_counts = said.is_integer and wanted.is_integer and said.scale == wanted.scale and not is_estimate
    if are_counts or not (said.step and wanted.step):
        return None
    has_unit = any(a.unit and a.unit != "%" and not a.is_money for a in (said, wanted))
    if gap <= _MEASURED * size and (has_unit or wanted.is_rounded or said.scale * wanted.scale > 1):
        return "within 1%, as a measurement"
    is_worked_out = wanted.step < 1 and size < 10**5 * wanted.step and _ASKS_TO_ROUND.search(context.question)
    if gap <= _CARRIED * size and is_worked_out:
        return "within 0.2%, for rounding along the way"
    return None


def _may_differ_in_scale_alone(said: Amount, wanted: Amount, context: Context) -> bool:
    """Whether they are like "1.5" and "1500 m", or "5" and "5 million", and nothing gives the bare one's scale."""
    lacks_scale = (said.scale == 1) != (wanted.scale == 1) and (not context.question or wanted.step < 1)
    if not (lacks_scale or _one_lacks_a_unit(said, wanted)):
        return False
    scaled = (said.times(Fraction(1000) ** power) for power in (-3, -2, -1, 1, 2, 3))
    return any(_allowance(amount, wanted, context) is not None for amount in scaled)


def _one_lacks_a_unit(said: Amount, wanted: Amount) -> bool:
    """Whether one has a unit that is no currency, and the other has none."""
    return bool(said.unit) != bool(wanted.unit) and not (said.is_money or wanted.is_money)


def _shown(amount: Amount) -> str:
    value = amount.value
    digits = str(value) if value.denominator == 1 and abs(value) < 10**30 else None
    number = digits or f"{DecimalContext(prec=12).divide(value.numerator, value.denominator).normalize():g}"
    return f"{amount.unit}{number}" if amount.is_money else f"{number} {amount.unit}".strip()
