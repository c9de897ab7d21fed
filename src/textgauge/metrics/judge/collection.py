"""Reading an answer that has parts: a list, set, tuple, interval, union or matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import regex

from textgauge.metrics.judge.amounts import read_amount
from textgauge.metrics.judge.notation import compiled, encloses, split
from textgauge.metrics.judge.times import DATE

_SEPARATOR = r"(?:[,;\n]|\\\\|\b(?:and|or)\b|[和或])(?:\s*(?:[,;\n]|\b(?:and|or)\b))*"
EQUALS = r"(?<![<>!])==?|\\approx|\\equiv|\\in(?![a-z])"
INEQUALITY = r"<|>|\\[lg]e(?![a-z])"
_ALL_BUT = regex.compile(
    r"[a-z] ?\\ne (?P<point>[^a-zA-Z]+)|\\mathbb ?\{?R\}? ?(?:\\setminus|\\backslash|-) ?\\\{(?P<point>[^,]+)\\\}"
)
_BULLET = regex.compile(r"(?m)^\s*(?:[-*•]|\d{1,2}[.)]) (?=\S)")
_MATRIX = regex.compile(r"[(\[]?\\begin\{([pb]?matrix|array)\}(?:\{[lcr]+\})?(.*)\\end\{\1\}[)\]]?", regex.DOTALL)


@dataclass(frozen=True, slots=True)
class Collection:
    """The parts of an answer, and the brackets around them."""

    items: Sequence[str]
    brackets: str = ""
    """Such as "[)" or "{}". A vector or matrix has "<>", and a bare list none."""

    @property
    def is_several(self) -> bool:
        return len(self.items) > 1 or bool(self.brackets)

    @property
    def is_sequence(self) -> bool:
        """Whether its brackets say that the order counts."""
        return self.brackets not in ("", "{}")

    @property
    def holds_brackets(self) -> bool:
        """Whether any of its parts is itself a tuple, interval or set."""
        return any(read_collection(item).brackets for item in self.items)

    @property
    def written(self) -> str:
        brackets = "()" if self.brackets == "<>" else self.brackets
        return f"{brackets[0]}{', '.join(self.items)}{brackets[1]}"


def read_collection(text: str) -> Collection:
    """The parts of a list, set, tuple, interval, union or matrix. Any other answer is its only part."""
    if (compiled(r"\d,\d{3}|[a-z] and ").search(text) and read_amount(text)) or DATE.fullmatch(text):
        return Collection([text])
    if matrix := _MATRIX.fullmatch(text):
        rows = [row.split("&") for row in matrix[2].split("\\\\") if row.strip()]
        cells = [cell.strip() for row in rows for cell in row]
        is_vector = len(rows) in (1, len(cells))
        return Collection(cells if is_vector else [rf"\langle {','.join(row)}\rangle" for row in rows], "<>")
    if vector := compiled(r"\\langle((?:(?!\\rangle).)*)\\rangle").fullmatch(text):
        return Collection(_items(vector[1].strip()), "<>")
    text = _BULLET.sub("", text) if "\n" in text else text
    if len(items := _items(text)) > 1:
        return Collection(_as_tuples(items))
    if len(items := split(text, r"\\cup|(?<=[)\]]) ?U ?(?=[(\[])")) > 1 and len(split(text, EQUALS)) == 1:
        return Collection(items)
    if r"\pm" in text and text.count(r"\pm") == 1 and not compiled(r"\.\d.*\\pm").search(text) and "{" not in text[:2]:
        return Collection([text.replace(r"\pm", sign) for sign in "+-"])
    if excluded := _ALL_BUT.fullmatch(text):
        return Collection([rf"(-\infty, {excluded['point']})", rf"({excluded['point']}, \infty)"])
    if interval := _as_interval(text):
        return interval
    text = compiled(r"^\\(\{.*)\\\}$").sub(r"\1}", text)
    if encloses(text) and (len(items := _items(text[1:-1])) > 1 or text[0] != "("):
        builder = compiled(r"\{ ?[a-z](?: ?\\in ?\S+)? ?(?:\||\\mid|:)(.*)\}").fullmatch(text)
        return read_collection(builder[1].strip()) if builder else Collection(items, text[0] + text[-1])
    return Collection([text])


def _items(text: str) -> list[str]:
    # Where the items have a space after their commas, "1,000" is one of them.
    grouped = compiled(r", |\band\b|;|[=$]").search(text)
    text = compiled(r"(?<=(?<![\d.])\d{1,3}(?:,\d{3})*),(?=\d{3}(?!\d))").sub("", text) if grouped else text
    items = [item for item in split(text, _SEPARATOR) if item]
    if len(items) == 1 and compiled(r"-?[\d.]+(?: -?[\d.]+)+").fullmatch(text) and not read_amount(text):
        return text.split()
    return items


def names_in(items: Sequence[str]) -> list[str]:
    """The left side of each item that is an equation."""
    return [sides[0] for item in items if len(sides := split(item, "=")) > 1]


def _as_tuples(items: list[str]) -> list[str]:
    """Group the items of an answer such as "x = 1, y = 2 or x = 3, y = 4" into its solutions."""
    names = names_in(items)
    width = len({*names})
    if not 1 < width < len(items) or names != names[:width] * (len(items) // width) or len(names) != len(items):
        return items
    return [f"({', '.join(items[i : i + width])})" for i in range(0, len(items), width)]


def _as_interval(text: str) -> Collection | None:
    """The interval that an inequality in one letter gives, such as 0 < x <= 1."""
    signs, sides = compiled(INEQUALITY).findall(text), split(text, INEQUALITY)
    letters = [
        i for i, side in enumerate(sides) if compiled(r"[a-zA-Z]|\\[a-z]+(?<!\\pi|\\infty)|\p{Greek}").fullmatch(side)
    ]
    rising = {sign in ("<", r"\le") for sign in signs}
    if len(signs) not in (1, 2) or len(sides) != len(signs) + 1 or len(rising) > 1 or not letters or "=" in text:
        return None
    place = 1 if len(signs) == 2 else letters[0]
    if place not in letters:
        return None
    if rising == {False}:
        signs, sides, place = signs[::-1], sides[::-1], len(sides) - 1 - place
    if len(signs) == 1:
        signs, sides = ([*signs, "<"], [*sides, r"\infty"]) if place else (["<", *signs], [r"-\infty", *sides])
    opening, closing = "(" if signs[0] in ("<", ">") else "[", ")" if signs[1] in ("<", ">") else "]"
    return Collection([sides[0], sides[2]], opening + closing)
