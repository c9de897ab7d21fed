"""A piece of code as its subtrees, and as its data flow: where each value comes from."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, NamedTuple

from textgauge.core.errors import require
from textgauge.metrics.codebleu.languages import LANGUAGES, Language

if TYPE_CHECKING:
    from tree_sitter import Node

_QUOTED = r"""'(?:[^\\']|\\.)*+'|"(?:[^\\"]|\\.)*+\""""
_C_PIECE = re.compile(rf"(?P<comment>//[^\n]*|/\*.*?\*/)|/\*.*|{_QUOTED}", re.DOTALL)
# Not the tokenize module, which is slow and differs between versions of Python.
_PYTHON_PIECE = re.compile(
    r"""(?P<skip>\#[^\r\n]*|\\\r?\n)
    |(?P<string>(?:\b[bBfFrRuU]{1,2})?(?:(?P<three>"{3}|'{3})(?:[^\\]|\\.?+)*?(?:(?P=three)|(?P<unclosed>\Z))
        |"(?:[^\\"\n]|\\\r?.)*+"|'(?:[^\\'\n]|\\\r?.)*+'))
    |(?P<open>[(\[{])|(?P<close>[)\]}])
    |(?P<line>\n[ \t]*+(?P<blank>(?=[\#\r\n]|\Z))?)""",
    re.DOTALL | re.VERBOSE,
)
_DEEPEST = 250
# tree-sitter's time grows with the square of the length on some text that repeats itself, such as a<a<a.
_LONGEST = 100_000
UNREADABLE = f"has over {_LONGEST:,} characters or is nested over {_DEEPEST} deep"

Place = tuple[int, int]
Value = tuple[Place, bytes]
"""A name or a literal: where it stands, and its text."""

_WHOLE = {"string", "string_literal", "character_literal", "raw_string_literal"}
_NO_VALUE = {"comment", "interpreted_string_literal_content"}
_COMPREHENSIONS = {
    "list_comprehension",
    "set_comprehension",
    "dictionary_comprehension",
    "generator_expression",
    "ERROR",
}
# Each loop is read twice, which doubles the work on all that is inside it.
_DEEPEST_REPEATED_LOOP = 8


class Structure(NamedTuple):
    """What CodeBLEU compares of a piece of code, beside its words."""

    subtrees: Counter[str]
    """The subtrees by shape alone, without names and literals."""
    flow: Counter[Any]


@cache
def _grammar(lang: str) -> Any:
    return require("tree_sitter", extra="code").Language(require(f"tree_sitter_{lang}", extra="code").language())


def grammar_version(lang: str) -> str:
    """The version of the language's grammar, for the signature, since it decides the trees and the scores."""
    _grammar(lang)
    return version(f"tree-sitter-{lang}")


def has_syntax_error(code: str, lang: str) -> bool:
    return len(code) > _LONGEST or bool(_parse(code.encode(), lang).has_error)


def _parse(source: bytes, lang: str) -> Any:
    return require("tree_sitter", extra="code").Parser(_grammar(lang)).parse(source).root_node


def structure(code: str, lang: str) -> Structure | None:
    """The code's subtrees and data flow, or None if it is too long or too deep to read."""
    if len(code) > _LONGEST:
        return None
    source = without_comments(code, lang).encode()
    root = _parse(source, lang)
    nodes, level = [], [root]
    for _ in range(_DEEPEST):
        nodes += level
        if not (level := [child for node in level for child in node.children if child.child_count]):
            return Structure(Counter(_shapes(nodes, LANGUAGES[lang])), _data_flow(root, source, LANGUAGES[lang]))
    return None


def _shapes(nodes: Iterable[Any], language: Language) -> Iterator[str]:
    for node in nodes:
        if (kind := node.type) not in language.uncounted:
            # In Go's older grammar, an empty string has the shape of any other.
            yield str(node).replace(" (interpreted_string_literal_content)", "")
        if kind == "for_statement":
            for part in map(node.child_by_field_name, language.loop_statements):
                if part and not part.type.endswith(("statement", "declaration")):
                    yield f"(expression_statement {part})"


def without_comments(code: str, lang: str) -> str:
    """The code without its comments, which play no part in its syntax or its data flow."""
    bare = _bare_python(code) if lang == "python" else _C_PIECE.sub(lambda m: " " if m["comment"] else m[0], code)
    return code if bare is None else "\n".join(line for line in bare.split("\n") if line.strip())


def _bare_python(code: str) -> str | None:
    """Python without its comments, or None if its brackets, quotes or indents do not match.

    As in the published metric, a docstring is any string in the first column, and one that starts a block or
    directly follows a statement of its own block.
    """
    kept, position = [], 0
    indents, depth, after_blank, docstring_at = [0], 0, code.startswith("#"), 0
    for piece in _PYTHON_PIECE.finditer(code):
        kind, start = piece.lastgroup, piece.start()
        if kind == "line" and not depth:
            if piece["blank"] is None:
                indent = len(piece[0][1:].expandtabs())
                if indent > indents[-1] or (indent == indents[-1] and not after_blank):
                    docstring_at = piece.end()
                if indent < indents[-1] and indent not in indents:
                    return None
                indents = [*(outer for outer in indents if outer < indent), indent]
            after_blank = piece["blank"] is not None
        elif piece["unclosed"] is not None:
            return None
        elif kind == "skip" or (kind == "string" and (start == docstring_at or code[start - 1] == "\n")):
            kept.append(code[position:start])
            position = piece.end()
        elif kind in ("open", "close"):
            depth += 1 if kind == "open" else -1
    return None if depth else "".join([*kept, code[position:]])


class _Edge(NamedTuple):
    """A name at one place, whether its value is computed or only read, and the names that it comes from."""

    name: bytes
    computed: bool
    origins: Sequence[bytes]


def _data_flow(root: "Node", code: bytes, language: Language) -> Counter[tuple[int, bool, tuple[int, ...]]]:
    """The graph's edges, with names numbered in order of appearance, so that renaming changes nothing."""
    reader = _FlowReader(code, language)
    reader.read(root)
    numbers: dict[bytes, int] = {}
    found = []
    for place in sorted(reader.linked & reader.edges.keys()):
        name, computed, origins = reader.edges[place]
        sources = tuple(numbers.setdefault(origin, len(numbers)) for origin in origins)
        found.append((numbers.setdefault(name, len(numbers)), computed, sources))
    return Counter(found)


class _FlowReader:
    """Follows the code in order, knowing at each point where every name may last have been set."""

    def __init__(self, code: bytes, language: Language) -> None:
        self._code, self._language = code, language
        self._set_at: dict[bytes, frozenset[Place]] = {}
        self._loops = 0
        self.edges: dict[Place, _Edge] = {}
        self.linked: set[Place] = set()

    def read(self, node: "Node | None") -> None:
        if node is None:
            return
        kind = node.type
        if kind in _WHOLE or not (children := node.children):
            if value := self._value(node, kind):
                place, name = value
                earlier = self._set_at.get(name)
                self._link(place, _Edge(name, False, [name] if earlier else []), earlier or ())
                if not earlier and kind == "identifier":
                    self._set_at[name] = frozenset([place])
        elif rule := self._language.rules.get(kind):
            getattr(self, rule)(node)
        else:
            if kind in _COMPREHENSIONS:
                # It sets its variables before the expression that stands ahead of them.
                children = sorted(children, key=lambda child: child.type != "for_in_clause")
            for child in children:
                self.read(child)

    def declaration(self, node: "Node") -> None:
        name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        self.read(value)
        self._set(name, value, computed=False, in_full=value is None)

    def assignment(self, node: "Node") -> None:
        self.read(right := node.child_by_field_name("right"))
        self._set(node.child_by_field_name("left"), right)

    def increment(self, node: "Node") -> None:
        self._set(node, node)

    def unpacking(self, node: "Node") -> None:
        """Read an assignment. Sides with equally many parts are paired part by part."""
        left, right = node.child_by_field_name("left"), node.child_by_field_name("right")
        if left is None or right is None:
            return
        lefts, rights = ([c for c in n.children if c.type != "," and n.type not in _WHOLE] for n in (left, right))
        if not lefts or len(lefts) != len(rights):
            lefts, rights = [left], [right]
        for part in rights:
            self.read(part)
        for target, value in zip(lefts, rights, strict=True):
            self._set(target, value, in_full=True)

    def comprehension(self, node: "Node") -> None:
        self.read(node.children[-1])
        self._set(node.child_by_field_name("left"), node.children[-1], in_full=True)

    def choice(self, node: "Node") -> None:
        before, children = self._set_at, node.children
        first = next((i for i, child in enumerate(children) if child.type in self._language.branches), len(children))
        skippable = self._language.if_may_be_skipped or not any("else" in child.type for child in children)
        after = dict(before) if skippable else {}
        for branch in [children[:first], *([child] for child in children[first:])]:
            self._set_at = dict(before)
            for child in branch:
                self.read(child)
            for name, places in self._set_at.items():
                if (known := after.setdefault(name, places)) is not places:
                    after[name] = known | places
        self._set_at = after

    def loop(self, node: "Node") -> None:
        for _ in self._rounds():
            for child in node.children:
                self.read(child)

    def counting_loop(self, node: "Node") -> None:
        children = node.children
        start = next((i for i, child in enumerate(children) if child.type == self._language.loop_start), None)
        again = [] if start is None else [children[start].child_by_field_name("update"), *children[start + 1 :]]
        for repeat in self._rounds():
            for child in again if repeat else children:
                self.read(child)

    def each_loop(self, node: "Node") -> None:
        for _ in self._rounds():
            self.read(value := node.child_by_field_name("value"))
            self._set(node.child_by_field_name("name"), value)
            self.read(node.child_by_field_name("body"))

    def unpacking_loop(self, node: "Node") -> None:
        for _ in self._rounds():
            self.unpacking(node)
            if node.children[-1].type == "block":
                self.read(node.children[-1])

    def _rounds(self) -> Iterator[int]:
        """The readings of a loop's body. A second one finds what an iteration takes from the one before."""
        self._loops += 1
        yield from range(2 if self._loops <= _DEEPEST_REPEATED_LOOP else 1)
        self._loops -= 1

    def _set(
        self, target: "Node | None", value: "Node | None", *, computed: bool = True, in_full: bool = False
    ) -> None:
        """Give the target's names a value. `in_full` keeps an edge that has no origins, and repeated origins."""
        values = self._values(value)
        origins, places = [name for _, name in values], [place for place, _ in values]
        for place, name in self._values(target):
            if origins or in_full:
                self._link(place, _Edge(name, computed, origins if in_full else list(dict.fromkeys(origins))), places)
            self._set_at[name] = frozenset([place])

    def _link(self, place: Place, edge: _Edge, origins: Iterable[Place]) -> None:
        if edge.origins:
            self.linked.add(place)
            self.linked.update(origins)
        if known := self.edges.get(place):
            edge = edge._replace(origins=list(dict.fromkeys([*known.origins, *edge.origins])))
        self.edges[place] = edge

    def _values(self, node: "Node | None") -> list[Value]:
        """The names and literals below a node."""
        if node is None:
            return []
        if (kind := node.type) not in _WHOLE and (children := node.children):
            return [value for child in children for value in self._values(child)]
        return [value] if (value := self._value(node, kind)) else []

    def _value(self, token: "Node", kind: str) -> Value | None:
        start, end = place = token.byte_range
        text = self._code[start:end]
        # A keyword or a sign is its own type.
        return None if text == kind.encode() or kind in _NO_VALUE else (place, text)
