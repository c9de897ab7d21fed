"""How a message names an option. The command, Python and the server each spell it in their own way."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

Spelling = Callable[[str, object], str]
"""An option's Python name and its value, or None for the name alone, as the user would write them."""

_FLAGS = {
    "fields": "--column",
    "tags": "--tag",
    "metrics": "-m",
    "candidates": "-c",
    "references": "-r",
    "sources": "-s",
}


def as_keyword(name: str, value: object) -> str:
    """As in Python: `lang="de"`."""
    return f"{name}=" if value is None else f"{name}={value if isinstance(value, bool) else _json(value)}"


def as_flag(name: str, value: object) -> str:
    """As on the command line: `--lang de`."""
    flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
    if value is None or value is True:
        return flag
    values = [f"{key}={item}" for key, item in value.items()] if isinstance(value, Mapping) else [value]
    return " ".join(f"{flag} {item}" for item in values)


def as_field(name: str, value: object) -> str:
    """As in a JSON request: `"lang": "de"`."""
    return _json(name) if value is None else f"{_json(name)}: {_json(value)}"


_process_spelling: Spelling = as_keyword
_spelling: ContextVar[Spelling | None] = ContextVar("spelling", default=None)


def option(name: str, value: object = None) -> str:
    """An option for a message, such as `option("fields", {"candidate": "NAME"})`."""
    return (_spelling.get() or _process_spelling)(name, value)


def field_option(field: str, column: str = "NAME") -> str:
    """The option that says which column holds a field, such as `--column candidate=NAME`."""
    return option("fields", {field: column})


@contextmanager
def spelling(spell: Spelling, *, every_thread: bool = False) -> Iterator[None]:
    """Spell options this way for one request, or with `every_thread` for a whole command."""
    global _process_spelling
    before, token = _process_spelling, _spelling.set(spell)
    if every_thread:
        _process_spelling = spell
    try:
        yield
    finally:
        _spelling.reset(token)
        if every_thread:
            _process_spelling = before


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
