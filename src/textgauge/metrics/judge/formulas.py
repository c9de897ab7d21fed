"""The values of formulas, with Math-Verify's LaTeX parser and SymPy. It runs within `bounded`.

The parser follows a grammar and builds SymPy's objects directly: no text reaches `parse_expr` or `eval`. Two formulas
are compared by their values at fixed points, which is quicker and surer than simplifying their difference.
"""

import random
from functools import lru_cache
from typing import Any

import sympy
from latex2sympy2_extended import NormalizationConfig, latex2sympy
from latex2sympy2_extended.latex2sympy2 import ConversionConfig

_DIGITS, _EXACT, _ROUNDED = 80, 1e-50, 5e-3
_LARGEST_EXPONENT = 10**6
_POINTS, _MOST_DRAWS = 6, 30
_EXACT_BITS, _BITS_TO_RETURN = 200_000, 1000
_GROWING = (sympy.Pow, sympy.exp, sympy.factorial, sympy.gamma, sympy.binomial, sympy.sinh, sympy.cosh)


def value(latex: str) -> str | None:
    """The value of a real constant: as a fraction if it is one, and else to 60 digits."""
    found = _at(_parse(latex), {})
    if found.is_Rational:
        return str(found) if _bits(found) < _BITS_TO_RETURN else None
    return str(sympy.Float(found, 60)) if found.is_real and (found == 0 or 1e-300 < abs(found) < 1e300) else None


def equal(first: str, second: str, rounded: bool) -> bool | None:
    """Whether two expressions have the same values. `rounded` allows for coefficients in decimals."""
    if _parse(first) == _parse(second):
        return True
    pairs = _values(_parse(first), _parse(second))
    votes = [_close(a, b, rounded) for a, b in pairs]
    if len(votes) < _POINTS // 2:
        return None
    # Formulas that agree at every whole number may be meant for whole numbers.
    whole = [vote for vote, pair in zip(votes, pairs, strict=True) if any(side.is_Rational for side in pair)]
    return all(votes) if all(votes) or not any(votes) or not all(whole) else None


def equivalent(first: str, second: str, rounded: bool) -> bool | None:
    """Whether `first = 0` and `second = 0` are one equation, multiplied through."""
    numerators = [sympy.together(_parse(latex)).as_numer_denom()[0] for latex in (first, second)]
    first_ratio, *ratios = (a / b for a, b in _values(*numerators))
    if first_ratio.is_zero or not first_ratio.is_finite:
        return None
    if all(_close(ratio, first_ratio, rounded) for ratio in ratios):
        return True
    # A root may be the other equation solved for one of its letters.
    return False if all(side.is_polynomial() for side in numerators) else None


@lru_cache(maxsize=256)
def _parse(latex: str) -> Any:
    parsed = latex2sympy(
        latex,
        normalization_config=NormalizationConfig(basic_latex=False, malformed_operators=True, boxed="none"),
        conversion_config=ConversionConfig(lowercase_symbols=False),
        convert_degrees=True,
    )
    if not isinstance(parsed, sympy.Expr):
        raise TypeError(latex)
    return parsed


def _values(first: Any, second: Any) -> list[tuple[Any, Any]]:
    """Both formulas' values at the same fixed points.

    Letters stand for positive numbers, at half the points whole ones, unless an absolute value asks for more.
    """
    symbols = sorted(first.free_symbols | second.free_symbols, key=str)
    chance, found = random.Random(1), []
    powers = first.atoms(sympy.Pow) | second.atoms(sympy.Pow)
    signed = first.has(sympy.Abs) != second.has(sympy.Abs) and all(power.exp.is_Integer for power in powers)
    for i in range(_MOST_DRAWS):
        point = {}
        for symbol in symbols:
            whole = sympy.Integer(2 * chance.randint(1, 12) + i // 2 % 2)
            number = whole if i % 2 else sympy.Float(chance.uniform(0.1, 0.9), _DIGITS)
            if symbol.name == "i":
                point[symbol] = sympy.I
            else:
                point[symbol] = -number if signed and chance.random() < 0.5 else number
        try:
            pair = (_at(first, point), _at(second, point))
        except ArithmeticError:
            continue
        # Outside a formula's domain, as where a root's argument is negative, two spellings of it may differ.
        if sympy.I in point.values() or all(value.is_real for value in pair):
            found.append(pair)
        if len(found) == _POINTS:
            break
    return found


def _at(expression: Any, point: dict[Any, Any]) -> Any:
    """The value at a point, from the leaves up, so that a tower of powers is refused before it is worked out."""
    if expression.is_Symbol:
        return point[expression]
    if expression.is_Number and expression.is_finite:
        return sympy.Rational(str(expression)) if expression.is_Float else expression
    if not expression.args:
        found = expression.evalf(_DIGITS)
    else:
        arguments = [_at(argument, point) for argument in expression.args]
        if isinstance(expression, _GROWING) and abs(arguments[-1]) > _LARGEST_EXPONENT:
            raise OverflowError
        if isinstance(expression, sympy.Pow) and expression.exp.is_Rational:
            arguments[1] = expression.exp
            if arguments[0].is_negative and expression.exp.q % 2 and expression.exp.q > 1:
                return (sympy.S.NegativeOne**expression.exp.p * (-arguments[0]) ** expression.exp).evalf(_DIGITS)
        if isinstance(expression, _GROWING) and _bits(arguments[0]) * abs(arguments[-1]) > _EXACT_BITS:
            raise OverflowError
        found = expression.func(*arguments)
        # Fractions stay exact, so that 2^300 differs from 2^300 + 1.
        found = found if found.is_Rational else found.evalf(_DIGITS)
    if not (found.is_number and found.is_finite):
        raise ArithmeticError
    return found


def _bits(number: Any) -> int:
    return int(max(number.p.bit_length(), number.q.bit_length())) if number.is_Rational else 0


def _close(a: Any, b: Any, rounded: bool) -> bool:
    if a.is_Rational and b.is_Rational and not rounded:
        return bool(a == b)
    if a.is_zero or b.is_zero:
        return bool(abs(a - b) < _EXACT**1.4)
    return bool(abs(a - b) <= (_ROUNDED if rounded else _EXACT) * abs(b))
