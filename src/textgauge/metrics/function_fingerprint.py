"""Tell one version of a user's function from another."""

import dis
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import xxhash

_PLAIN = (str, bytes, int, float, complex, type(None))
_CHANGES_A_CONTAINER = {"append", "extend", "add", "update", "setdefault", "pop", "STORE_SUBSCR"}


def fingerprint(function: object) -> str:
    """A hash of its code, of the plain values that it reads, and of the functions that it calls in its module.

    Comments, the file's name and line numbers do not count. Nor do files, other modules, or state that it keeps.
    """
    return xxhash.xxh3_64_hexdigest(ascii(_describe(function, ())).encode())[:12]


def _describe(value: Any, within: tuple[int, ...]) -> object:
    if isinstance(value, _PLAIN):
        return value
    if id(value) in within:
        return "itself"
    describe = partial(_describe, within=(*within, id(value)))
    match value:
        case list() | tuple():
            return list(map(describe, value))
        case set() | frozenset():
            return sorted(ascii(describe(item)) for item in value)
        case dict():
            return describe(list(value.items()))
        case re.Pattern():
            return value.pattern, value.flags
        case CodeType():
            return value.co_code, value.co_names, value.co_varnames, describe(value.co_consts)
        case FunctionType():
            return describe([value.__code__, value.__defaults__, value.__kwdefaults__, dict(_surroundings(value))])
        case partial():
            return describe([value.func, value.args, value.keywords])
        case MethodType():
            settings = getattr(value.__self__, "__dict__", {})
            return describe([value.__func__, {key: item for key, item in settings.items() if isinstance(item, _PLAIN)}])
    if callable(value) and not isinstance(value, type):
        inner = getattr(value, "__wrapped__", value.__call__)
        if isinstance(inner, FunctionType | MethodType):
            return describe(inner)
    return value.__name__ if callable(value) and hasattr(value, "__name__") else type(value).__name__


def _surroundings(function: FunctionType) -> Iterator[tuple[str, object]]:
    """What it reads from its module and its closure, by name."""
    steps = list(_instructions(function.__code__))
    found = {s.argval: function.__globals__.get(s.argval) for s in steps if s.opname == "LOAD_GLOBAL"}
    found = {k: v for k, v in found.items() if not isinstance(v, FunctionType) or v.__globals__ is function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            found[name] = cell.cell_contents
    # A counter or a memo differs from one run to the next, while the function stays the same.
    assigned = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    keeps_state = any(_CHANGES_A_CONTAINER & {step.opname, str(step.argval)} for step in steps)
    for name, value in found.items():
        if name not in assigned and not (keeps_state and isinstance(value, list | dict | set)):
            yield name, value


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        yield from _instructions(step.argval) if isinstance(step.argval, CodeType) else (step,)
