"""A piece of code as its subtrees and its data flow."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

from textgauge.core.extras import require
from textgauge.metrics.codebleu.dataflow import data_flow
from textgauge.metrics.codebleu.languages import LANGUAGES, Language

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


class Structure(NamedTuple):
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
        depth += (kind == "open") - (kind == "close")
    return None if depth else "".join([*kept, code[position:]])
