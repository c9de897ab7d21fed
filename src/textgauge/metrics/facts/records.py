"""JSON, and records as Python prints them, in lines that a language model can read."""

import ast
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from textgauge.core.segments import Span

_LONGEST_LINE = 200
"""In characters. A larger object is read field by field."""
_MOST_NESTING = 50
_SCALAR = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[^\s,:\[\]{}()]+""")
_JOINT = re.compile(r"_|(?<=[a-z])(?=[A-Z][a-z])")
_IMAGE = re.compile(r"https?://\S+\.(?:png|jpe?g|gif|svg|webp)")
_NAMING_KEYS = ("name", "title", "category", "label", "date", "id")


class Line(NamedTuple):
    path: tuple[str, ...]
    """The names of the objects that it is inside."""
    text: str
    span: Span


class _Node(NamedTuple):
    key: str
    text: str
    """The whole value on one line."""
    span: Span
    children: list["_Node"]


def record_lines(text: str) -> list[Line] | None:
    """None where the text is not a record."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    for parse in (json.loads, ast.literal_eval):
        try:
            root = _node("", parse(text.strip()), (match.span() for match in _SCALAR.finditer(text)), 0)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return list(_lines(root, ()))
    return None


def _node(key: str, value: object, places: Iterator[Span], depth: int) -> _Node:
    """`places` gives the span of each key and each scalar, in the text's order."""
    if depth > _MOST_NESTING:
        raise RecursionError
    if not isinstance(value, dict | list | tuple):
        # The nulls and pictures of a large record would crowd out its facts.
        if (value is None and depth > 2) or (isinstance(value, str) and _IMAGE.fullmatch(value)):
            value = ""
        spelt = "yes" if value is True else "no" if value is False else "unknown" if value is None else str(value)
        return _Node(key, spelt.strip(), next(places, (0, 0)), [])
    children = []
    if isinstance(value, dict):
        for name, item in value.items():
            start = next(places, (0, 0))[0]
            child = _node(_JOINT.sub(" ", str(name)), item, places, depth + 1)
            children.append(child._replace(span=(start, max(start, child.span[1]))))
    else:
        children = [_node("", item, places, depth + 1) for item in value]
    if not children:
        return _Node(key, "none", (0, 0), [])
    span = children[0].span[0], max(child.span[1] for child in children)
    if [child.key for child in children] in (["name", "value"], ["key", "value"]):
        return _Node(key, ": ".join(child.text for child in children if child.text), span, [])
    children = [child for child in children if child.text]
    if depth > 1 and [child.key for child in children] == ["id", "name"]:
        # A link to something else, which a text will call by its name.
        return _Node(key, children[1].text, span, [])
    return _Node(key, ", ".join(map(_field, children)), span, children)


def _field(node: _Node) -> str:
    if len(node.children) > 1:
        return f"{node.key} ({node.text})".lstrip()
    return f"{node.key}: {node.text}" if node.key else node.text


def _lines(node: _Node, path: tuple[str, ...]) -> Iterator[Line]:
    # An item of a list is one event or one product, and is of little use in pieces.
    longest = _LONGEST_LINE * (1 if node.key or not path else 2)
    if not node.children or len(node.text) <= longest:
        if node.text:
            yield Line(path, f"{node.key}: {node.text}" if node.key else node.text, node.span)
        return
    names = [child.text for key in _NAMING_KEYS for child in node.children if child.key.lower() == key]
    name = " ".join(filter(None, (node.key, *(name for name in names[:1] if len(name) < 60))))
    for child in node.children:
        yield from _lines(child, (*path, f"{name}:") if name else path)
