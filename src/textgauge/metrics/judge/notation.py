"""One spelling for what LaTeX, Markdown and Unicode can each write in several ways."""

import unicodedata
from functools import cache, lru_cache

import regex

FUNCTIONS = "arcsin|arccos|arctan|sinh|cosh|tanh|sin|cos|tan|cot|sec|csc|sqrt|exp|log|ln"
"""A pattern for the functions that plain text writes without a backslash."""

compiled = cache(regex.compile)
"""Compiles a pattern that is written where it is used. `regex` takes longer to look one up than to match it."""

_RAISED, _LOWERED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ", "₀₁₂₃₄₅₆₇₈₉"
_SYMBOLS = str.maketrans(
    {"−": "-", "–": "-", "‑": "-", "⁄": "/", "’": "'", "′": "'", "“": '"', "”": '"', "。": ".", "、": ",", "\u200b": ""}
    | {sign: f" \\{name} " for sign, name in zip("×·⋅÷±∞≤⩽≥⩾≠≈∈∪∅", (
        "times cdot cdot div pm infty le le ge ge ne approx in cup emptyset"
    ).split(), strict=True)}
)  # fmt: skip
_REWRITES = [
    (regex.compile(pattern, regex.DOTALL), replacement)
    for pattern, replacement in (
        # Backslashes that were doubled for JSON, and those that JSON has read as escapes.
        (r"(?<!\\begin.*)\\\\(?=[a-zA-Z]{2}|[()\[\]{}%])", r"\\"),
        (r"\f(?=rac)", r"\\f"),
        (r"\t(?=imes|ext\{|heta)", r"\\t"),
        (r"(?<!\\)\$\$?((?:[^$\\]|\\.)+)\$\$?(?!\d)", r"\1"),
        (r"(?<!\\)\\[()\[\]]|```\w*|`|(?<![\w)])\*\*|\*\*(?![\w(-])|(?<=\S)\*\*(?=$)", ""),
        (r"\\(?:left|right|[bB]igg?[lr]?)(?![a-zA-Z])\.?|\\(?:displaystyle|rm|bf|boxed)(?![a-zA-Z])|\\!\s*", ""),
        (r"(?<!\\)\\[,;: ]|\\q?quad|(?<=[\w}])~", " "),
        (r"\\(?:text(?:bf|it|rm|normal)?|mbox|mathrm)\s*\{((?:[^{}]|\{[^{}]*\})*)\}", r" \1"),
        (r"\\(?:math(?:bf|it|sf)|boldsymbol|operatorname|underline)\s*\{((?:[^{}]|\{[^{}]*\})*)\}", r" \1"),
        (r"\\[dtc](frac|binom)", r"\\\1"),
        (r"\^\s*\{\s*\\circ\s*\}|\^\s*\\circ|\\degree", "°"),
        (r"\{,\}", ","),
        (r"\\([%$])", r"\1"),
        (r"\\([lg]e)q(?:slant)?(?![a-z])", r"\\\1 "),
        (r"<=", r"\\le "),
        (r"(?<!=)>=", r"\\ge "),
        (r"\\neq(?![a-z])", r"\\ne "),
        (r"\\(?:simeq|sim|cong)(?![a-z])", r"\\approx "),
        (r"(?<=[\d})π]),? (?:or|which is) (?:approximately|about|roughly) ", r" \\approx "),
        (r"\\varnothing", r"\\emptyset"),
        (r"\\var(?=epsilon|phi|theta)", r"\\"),
        (r"[^\S\n]+", " "),
        (r"(?<=[_^{(]) | (?=[_^})])", ""),
    )
]
_PLAIN = regex.compile(r"[A-Za-z0-9.,'-]+(?: [A-Za-z0-9.,'-]+)*")
_AROUND = regex.compile(r"(?:です|입니다|(?<!\.)\.|[,;:*]|(?<=\p{L}{2})!)$|^[*:]")
_OPENERS, _CLOSERS = "([{", ")]}"
_BRACKET = r"\\begin|\\end|[()\[\]{}]"


@lru_cache(maxsize=1024)
def tidy(text: str) -> str:
    """The text without delimiters, emphasis and spacing, and with LaTeX's names for signs."""
    if _PLAIN.fullmatch(text):
        return text
    if not text.isascii():
        text = compiled(f"[{_RAISED}]+").sub(r"^{\g<0>}", text)
        text = compiled(f"[{_LOWERED}]+").sub(r"_{\g<0>}", text)
        text = unicodedata.normalize("NFKC", compiled("[¼-¾⅐-⅞]").sub(r" \g<0>", text)).translate(_SYMBOLS)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.strip()


@lru_cache(maxsize=1024)
def bare(text: str) -> str:
    """A tidy answer without the quotes, braces and punctuation around it."""
    while True:
        shorter = _AROUND.sub("", text).strip()
        if len(shorter) > 1 and shorter[0] == shorter[-1] in "\"'" and shorter[0] not in shorter[1:-1]:
            shorter = shorter[1:-1]
        if shorter[:1] == "{" and encloses(shorter) and len(split(shorter[1:-1], ",")) == 1:
            shorter = shorter[1:-1]
        if shorter == text:
            return text
        text = shorter


def split(text: str, separator: str) -> list[str]:
    """The pieces between the matches of a pattern that stand outside all brackets."""
    pieces, start, depth = [], 0, 0
    for match in compiled(f"(?P<bracket>{_BRACKET})|{separator}").finditer(text):
        if match["bracket"]:
            depth += 1 if match[0] in _OPENERS or match[0] == r"\begin" else -1
        elif depth == 0:
            pieces.append(text[start : match.start()].strip())
            start = match.end()
    return [*pieces, text[start:].strip()]


def encloses(text: str) -> bool:
    """Whether the bracket that opens the text is the one that its last character closes."""
    depth = 0
    for i, character in enumerate(text):
        depth += (character in _OPENERS) - (character in _CLOSERS)
        if depth == 0:
            return 0 < i == len(text) - 1
    return False
