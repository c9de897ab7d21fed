"""A user's plain function as a metric, and the hash that tells one version of it from another."""

import dis
import inspect
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import Parameter
from types import CodeType, FunctionType, MethodType
from typing import Any, ClassVar

import xxhash

from textgauge.core.errors import InputError, SettingsError
from textgauge.core.metric import Outcome, Scorer
from textgauge.core.rows import STREAMING, Corpus, Row, none_has
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting
from textgauge.metrics.column import UserScore
from textgauge.metrics.corpus_columns import column_names
from textgauge.metrics.rowwise_scorer import RowScorer
from textgauge.rows import column_value, find_column
from textgauge.rows.column_names import field_of

_BY_POSITION = ("candidate", "reference")

_PLAIN = (str, bytes, int, float, complex, type(None))
_CHANGES_A_CONTAINER = {"append", "extend", "add", "update", "setdefault", "pop", "STORE_SUBSCR"}


@dataclass(frozen=True, kw_only=True)
class Function(UserScore):
    """A Python function as a metric: `tg.score(candidates, references, [my_function])`.

    Its parameters are filled by name: candidate, reference, references, question, source, id or any column. Others
    take the candidate and then the reference. It returns a number, a bool, or None for unscored. With several
    references, one that takes a single reference scores its best. The corpus value is the mean of the rows.
    """

    kind: ClassVar[str] = "function"
    # It may read anything at all.
    cacheable: ClassVar[bool] = False

    call: Callable[..., object] | None = field(default=None, kw_only=False, compare=False)
    """The function. It is None in a stored run, which keeps only the scores."""
    version: str | None = setting(None, "Tells this function from others in a signature. By default, a hash of it.")

    @property
    def label(self) -> str:
        return self.name or _name(self.call) or self.kind

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        call = self.call
        if not callable(call):
            raise SettingsError(
                "A function can only be given from Python, as in tg.score(candidates, references, [my_function]). "
                "For the command, write its values in a column and use column:name=COLUMN."
            )
        columns = _columns_wanted(call) if corpus is STREAMING else column_names(corpus)
        arguments = list(arguments_of(call, columns, self.label))
        for argument in arguments:
            if argument.required and not argument.is_column and none_has(corpus, argument.is_filled):
                raise InputError(
                    f"{self.label} takes the {argument.source} as {argument.parameter.name!r}, and no row has one. "
                    "Pass them, or give the parameter a default."
                )
        metric = replace(self, name=self.label, version=self.version or fingerprint(call))
        return RowScorer(metric, lambda row: metric._measure(call, arguments, row))

    def _measure(self, call: Callable[..., object], arguments: Sequence["_Argument"], row: Row) -> Outcome:
        if absent := [a.source for a in arguments if a.required and a.read(row) is None]:
            return Outcome(None, (f"unscored: no {' or '.join(absent)}",))
        one_at_a_time = row.references and any(a.source == "reference" and not a.is_column for a in arguments)
        values = []
        for choice in range(len(row.references) if one_at_a_time else 1):
            positional, named = [], {}
            for argument in arguments:
                if (given := argument.read(row, choice)) is None:
                    given = argument.parameter.default
                if argument.parameter.kind is Parameter.POSITIONAL_ONLY:
                    positional.append(given)
                else:
                    named[argument.parameter.name] = given
            try:
                value = call(*positional, **named)
            except Exception as error:
                # The fault is in the user's own code, so its traceback is what helps.
                error.add_note(f"The metric {self.label} raised this on the row with id {row.id}.")
                raise
            values.append(self._number(value, row))
        if finite := list(filter(math.isfinite, values)):
            best = min(finite) if self.lower_is_better else max(finite)
            return Outcome((best,))
        return Outcome(None, ("unscored: the function gave no finite number",))

    def _number(self, value: Any, row: Row) -> float:
        if value is None:
            return math.nan
        if not isinstance(value, str) and hasattr(value, "__float__") and not getattr(value, "ndim", 0):
            return float(value)
        raise SettingsError(
            f"{self.label} returned {repr(value)[:60]} for the row with id {row.id}. "
            "Return one number, a bool, or None to leave the row unscored."
        )


@dataclass(frozen=True)
class _Argument:
    """A parameter of the function, and the field or the column of a row that fills it."""

    parameter: Parameter
    source: str
    is_column: bool = False

    @property
    def required(self) -> bool:
        return self.parameter.default is Parameter.empty

    def is_filled(self, row: Row) -> bool:
        return self.read(row) is not None

    def read(self, row: Row, reference: int = 0) -> object:
        if self.is_column:
            return column_value(row.columns, self.source)
        if self.source == "reference":
            return row.references[reference] if row.references else None
        if self.source == "references":
            return list(row.references) or None
        return getattr(row, self.source)


def arguments_of(call: Callable[..., object], columns: Sequence[str], label: str) -> Iterator[_Argument]:
    """Where each parameter's value comes from. One that has a default and names nothing keeps its default."""
    parameters = _parameters(call)
    named = {parameter.name: _named(parameter, columns) for parameter in parameters}
    taken = {argument.source.removesuffix("s") for argument in named.values() if argument and not argument.is_column}
    left = [role for role in _BY_POSITION if role not in taken]
    for parameter in parameters:
        if argument := named[parameter.name]:
            yield argument
        elif parameter.default is Parameter.empty:
            if not left or parameter.kind is Parameter.KEYWORD_ONLY:
                known = ", ".join([*_BY_POSITION, "references", "question", "source", "id", *columns])
                raise SettingsError(
                    f"Nothing fills the parameter {parameter.name!r} of {label}. Give it a default, pass it in "
                    f"columns=, or rename it to one of: {known}."
                )
            yield _Argument(parameter, left.pop(0))


def _columns_wanted(call: Callable[..., object]) -> list[str]:
    """For a stream, the columns that it reads: required parameters that name no field, unless filled by position."""
    parameters = _parameters(call)
    by_name = any(_named(parameter, ()) for parameter in parameters)
    others = [p for p in parameters if p.default is Parameter.empty and not _named(p, ())]
    return [p.name for p in others if by_name or p.kind is Parameter.KEYWORD_ONLY]


def _parameters(call: Callable[..., object]) -> list[Parameter]:
    """The parameters to fill. One without any to name, such as a built-in, takes the two texts by position."""
    try:
        every = list(inspect.signature(call).parameters.values())
    except (TypeError, ValueError):
        every = []
    bound = getattr(call, "keywords", {})
    single = [p for p in every if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) and p.name not in bound]
    return single or [Parameter(role, Parameter.POSITIONAL_ONLY) for role in _BY_POSITION]


def _named(parameter: Parameter, columns: Sequence[str]) -> _Argument | None:
    """The field or the column that the parameter's name stands for, if any."""
    name = parameter.name
    role = "references" if name == "refs" else field_of(name)
    if role == "references" and not name.endswith("s"):
        role = "reference"
    if name != role and (column := find_column(name, columns)):
        return _Argument(parameter, column, is_column=True)
    return _Argument(parameter, role) if role else None


def _name(call: object) -> str | None:
    function = getattr(call, "func", call)
    name = getattr(function, "__name__", type(function).__name__)
    return name if call is not None and name.isidentifier() else None


def fingerprint(function: object) -> str:
    """A hash of a function's code, of the plain values that it reads, and of the functions that it calls in its module.

    Comments, the file's name and line numbers do not count. Nor do files, other modules, or state that it keeps.
    """
    return xxhash.xxh3_64_hexdigest(ascii(_describe(function, ())).encode())[:12]


def _describe(value: Any, within: tuple[int, ...]) -> object:
    """The value as plain data that is the same in every process. `within` holds the ids of what contains it."""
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
    """What the function reads from its module and its closure, by name."""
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
