"""Converting between units, with Pint. It runs within `bounded`."""

import sys

import regex

# Pint imports whichever array libraries it finds, which takes longer than all its work here.
sys.modules.update(dict.fromkeys({"numpy", "pandas", "scipy", "xarray", "dask"} - sys.modules.keys()))  # type: ignore[arg-type]

import pint  # noqa: E402

_UNITS: "pint.UnitRegistry[float]" = pint.UnitRegistry()
_SPELLINGS = [
    (r"\\mu ?", "µ"),
    (r"\\Omega", "ohm"),
    (r"\\AA\b", "angstrom"),
    (r"\\cdot|\\times", " "),
    (r"(?i)(?:°|deg(?:rees?)?) ?(?:C|celsius|centigrade)\b|\bcelsius\b", "degC"),
    (r"(?i)(?:°|deg(?:rees?)?) ?(?:F|fahrenheit)\b|\bfahrenheit\b", "degF"),
    (r"° ?K", "K"),
    (r"°", "degree"),
    (r"\bKB\b", "kB"),
    (r"\bkmh\b", "kph"),
    (r"\bhrs\b", "hour"),
    (r"\bsq\b\.?", "square"),
    (r"\b\p{Lu}\p{Ll}{3,}\b", lambda match: match[0].lower()),
    (r"\^\{(-?\d)\}", r"^\1"),
]


def convert(value: float, unit: str, wanted: str) -> float | str:
    """The value in the wanted unit, or the word "incompatible". It fails where a unit is unknown."""
    try:
        return float(_UNITS.Quantity(value, _read(unit)).to(_read(wanted)).magnitude)
    except pint.DimensionalityError:
        return "incompatible"


def _read(unit: str) -> pint.Unit:
    for pattern, replacement in _SPELLINGS:
        unit = regex.sub(pattern, replacement, unit)
    try:
        return _UNITS.parse_units(unit)
    except pint.UndefinedUnitError:
        # What is measured may follow, as in "5 km long" or "2 kg flour".
        if not (shorter := regex.sub(r" [a-z]{3,}$", "", unit)) or shorter == unit:
            raise
        return _read(shorter)
