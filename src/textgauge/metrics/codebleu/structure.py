"""A piece of code as its subtrees and its data flow."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

from textgauge.core.extras import require
from textgauge.metrics.codebleu.comments import without_comments
from textgauge.metrics.codebleu.dataflow import data_flow
from textgauge.metrics.codebleu.languages import LANGUAGES, Language

_DEEPEST = 250
# tree-sitter's time grows with the square of the length on some text that repeats itself, such as a<a<a.
_LONGEST = 100_000
UNREADABLE = f"has over {_LONGEST:,} characters or is nested over {_DEEPEST} deep"


class Structure(NamedTuple):
    subtrees: Counter[str]
    """The subtrees by shape alone, without names and literals."""
    flow: Counter[Any]


@cache
def _grammar(lang: str) -> Any:
    return require("tree_sitter", extra="code").Language(require(f"tree_sitter_{lang}", extra="code").language())


def grammar_version(lang: str) -> str:
    """A grammar decides the trees, and so the scores."""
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
            return Structure(Counter(_shapes(nodes, LANGUAGES[lang])), data_flow(root, source, LANGUAGES[lang]))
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
