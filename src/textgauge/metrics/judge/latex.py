"""A formula as people type it, rewritten for the LaTeX parser."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

import regex

from textgauge.metrics.judge.notation import FUNCTIONS, compiled

SUBSCRIPT = "sub"
"""What stands for "_" in the name of a variable, where the parser allows only letters and digits."""

_VARIABLE = regex.compile(r"(?<=\\variable\{)\w+")
_LONGEST, _DEEPEST = 400, 10
_GREEK = (
    "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|rho|sigma|tau|upsilon|phi|chi|psi|omega"
)
# Any other command is one that the parser would skip or misread.
_COMMANDS = regex.compile(rf"{FUNCTIONS}|frac|binom|pi|cdot|times|div|[lr]floor|[lr]ceil|circ")
_GROUP = r"(?P<group>\((?P<inner>(?:[^()]++|(?&group))*+)\))"
_SYMBOL = regex.compile(
    rf"(?P<name>\\(?i:{_GREEK}|hbar|ell)(?![a-zA-Z])|(?<!\\[a-zA-Z]*)[a-zA-Z])"
    r"(?P<marks>(?:_(?:\{(?:[^{}]|\{[^{}]*\})*\}|\\[a-zA-Z]+|\w)|')*)"
)
_WORD = regex.compile(
    r"(?<![\\a-zA-Z]|_\{[^{}]*)(?:[a-zA-Z]{5,}|(?=[a-z]*[aeiou])[A-Za-z][a-z]{3}|(?i:is|or|to|of|if|no|in|and|the|for"
    r"|not|all|odd|any|mod|one|two|yes))(?![a-zA-Z])|[^\x00-\x7f]|[%$&#\"?:,;=<>]"
    r"|\.\.|\d \(?\d+(?:\)|\b(?<!\(\d+))|\d\.\d+\.|\d_"
    r"|(?<!\\[a-zA-Z]*|_\{[^{}]*)[a-zA-Z]\d"
)
# "1946-47" is a range or a score, and no subtraction.
_NO_ARITHMETIC = regex.compile(r"[\d.]+(?: ?- ?[\d.]+)+|\d+/\d+/\d+|0\w+|\d+[a-z]+\d\w*")
_REWRITES = [
    (r"(\^|\\sqrt) *(-?\d+(?:\.\d+)?|-[a-z]|\\pi)", r"\1{\2}"),
    (r"(?<=\d) x (?=\d)", r"\\cdot "),
    (r"(?<=\d)[eE]([-+]?\d+)\b", r"\\cdot 10^{\1}"),
    (r"\\?\blg\b", r"\\log_{10}"),
    (r"\\log *_(\d)", r"\\log_{\1}"),
    (r"\\frac *(\w) *(\w)", r"\\frac{\1}{\2}"),
    (r"(\\(?:sqrt|frac)) *([a-zA-Z\d])", r"\1{\2}"),
]


@dataclass(frozen=True, slots=True)
class Formula:
    """A formula in the LaTeX that the parser reads, with each variable named in a `\\variable`."""

    latex: str
    letters: frozenset[str]
    """Its variables, without the constants e and i."""
    has_decimals: bool

    def renamed(self, names: Mapping[str, str]) -> str:
        return str(_VARIABLE.sub(lambda match: names.get(match[0], match[0]), self.latex))


@lru_cache(maxsize=1024)
def read_formula(text: str) -> Formula | None:
    """The formula that a tidy text is. None where it has words, or notation that would not be read whole."""
    if not 0 < len(text) <= _LONGEST or _NO_ARITHMETIC.fullmatch(text):
        return None
    # The parser's time grows steeply with the depth of brackets.
    if max(accumulate((character in "({[") - (character in ")}]") for character in text)) > _DEEPEST:
        return None
    text = _in_latex(text)
    if _WORD.search(text):
        return None
    letters = set()

    def variable(match: "regex.Match[str]") -> str:
        """The parser gives I, d and gamma meanings of their own, and drops primes."""
        if match[0] in ("e", "i"):
            return f" {match[0]}"
        spelt = match["name"] + "prime" * match["marks"].count("'") + match["marks"].replace("_", SUBSCRIPT, 1)
        letters.add(name := compiled(r"\W|_").sub("", spelt))
        return rf"\variable{{{name}}}"

    if not all(map(_COMMANDS.fullmatch, compiled(r"\\([a-zA-Z]+|.)").findall(_SYMBOL.sub(" ", text)))):
        return None
    text = _SYMBOL.sub(variable, text)
    # The parser would take 2(3) for a mixed number.
    text = compiled(r"(?<=(?<![_^]|\\log_\d*)\d|\)) *(?=\()|(?<=\)) *(?=\d|\\frac)").sub(r"\\cdot ", text)
    return Formula(text, frozenset(letters), bool(compiled(r"\.\d{2}").search(text)))


def _in_latex(text: str) -> str:
    """The formula with LaTeX's commands and braces for what plain text writes without them."""
    text = compiled(r"\p{Greek}").sub(_greek_command, text)
    text = text.replace("√", r"\sqrt ").replace("°", r"^\circ ").replace("**", "^")
    text = compiled(rf"(?<![\\a-zA-Z])({FUNCTIONS}|pi|{_GREEK})(?![a-zA-Z]{{2}})").sub(r"\\\1 ", text)
    while (braced := compiled(rf"(?P<head>\^|\\sqrt) *{_GROUP}").sub(_braced, text)) != text:
        text = braced
    for pattern, replacement in _REWRITES:
        text = compiled(pattern).sub(replacement, text)
    return text


def _braced(match: "regex.Match[str]") -> str:
    return f"{match['head']}{{{match[0][match[0].index('(') + 1 : -1]}}}"


def _greek_command(match: "regex.Match[str]") -> str:
    words = unicodedata.name(match[0], "?").replace("LAMDA", "LAMBDA").split()
    return f"\\{words[-1].title() if 'CAPITAL' in words else words[-1].lower()} "
