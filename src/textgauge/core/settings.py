"""A metric's dataclass fields as settings: described, read from text, and checked."""

import dataclasses
import inspect
import math
import os
import re
import types
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from textgauge.core.errors import SettingsError
from textgauge.core.spec import format_value, split_items

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_KINDS = {bool: "true|false", int: "integer", float: "number", str: "text", tuple: "text|text|..."}
# No file, request or path can hold these. A command's argument has the second kind where its bytes are not UTF-8.
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def setting(default: Any, about: str, *, low: float | None = None, high: float | None = None) -> Any:
    """Declare a field of a metric, with the words that `textgauge metrics` shows for it, and a number's bounds."""
    return dataclasses.field(default=default, metadata={"about": about, "low": low, "high": high})


@dataclass(frozen=True)
class Setting:
    """One key of a metric."""

    key: str
    kind: type
    words: tuple[str, ...]
    """The only values allowed, where the field is a Literal."""
    optional: bool
    default: object
    about: str
    low: float | None
    high: float | None

    @property
    def accepts(self) -> str:
        """The values that it takes, in a few words."""
        return "|".join(self.words) or _KINDS[self.kind]

    def convert(self, value: object, metric: str) -> object:
        """The value as the field's own type, from that type or from text."""
        if value is None and self.optional:
            return None
        try:
            converted = self._convert(os.fspath(value) if isinstance(value, os.PathLike) else value)
        except (KeyError, ValueError, OverflowError):
            raise SettingsError(f"{metric} cannot take {self.key}={value!r:.200}. Give {self._remedy}.") from None
        if _NOT_TEXT.search(format_value(converted)):
            raise SettingsError(f"{metric}'s {self.key} has a null character, or is not valid Unicode. Type it again.")
        return converted

    @property
    def _remedy(self) -> str:
        if self.low is None and self.high is None:
            return f"{self.key}=<{self.accepts}>"
        start = "up" if self.low is None else f"from {self.low:g}"
        end = "up" if self.high is None else f"to {self.high:g}"
        return f"a {'whole number' if self.kind is int else 'number'} {start} {end}"

    def _convert(self, value: object) -> object:
        if self.kind is bool:
            return _BOOLEANS[str(value).lower()]
        if self.kind is tuple:
            return _texts(value)
        if self.words:
            if (word := str(value).lower()) not in self.words:
                raise ValueError(value)
            return word
        numbers = {int: Integral, float: Real}.get(self.kind, ())
        if value == "" or isinstance(value, bool) or not isinstance(value, (str, numbers)):
            raise ValueError(value)
        converted = self.kind(value)
        if numbers and not (math.isfinite(converted) and self._within(converted)):
            raise ValueError(value)
        return converted

    def _within(self, number: float) -> bool:
        return (self.low is None or number >= self.low) and (self.high is None or number <= self.high)


def _texts(value: object) -> tuple[str, ...]:
    """A list setting's items, from a spec's `a|b` or from any collection of texts."""
    if not isinstance(value, Iterable):
        raise ValueError(value)
    given = split_items(value) if isinstance(value, str) else list(value)
    if not all(isinstance(item, str) for item in given) or not any(map(str.strip, given)):
        raise ValueError(value)
    texts = [item.strip() for item in given if item.strip()]
    # A set's order differs between processes, and a signature must not.
    return tuple(sorted(texts) if isinstance(value, Set) else texts)


@cache
def settings_of(metric: type) -> dict[str, Setting]:
    """The settings of a metric class, its own before those that it inherits."""
    fields, hints = dataclasses.fields(metric), get_type_hints(metric)
    # Either would change the values and not the signature, so that a cache or a stored run would be wrong.
    undeclared = [key for key in dir(metric) if isinstance(getattr(metric, key, None), dataclasses.Field)]
    undeclared += [field.name for field in fields if field.compare and not field.metadata]
    if undeclared:
        key = undeclared[0]
        raise SettingsError(
            f"{metric.__name__}.{key} is not a setting. Put @dataclass(frozen=True, kw_only=True) on the class, and "
            f"write `{key}: TYPE = setting(DEFAULT, ABOUT)`. For a constant, leave out the type."
        )
    order = [key for base in metric.__mro__ for key in inspect.get_annotations(base)]
    declared = sorted((field for field in fields if field.metadata), key=lambda field: order.index(field.name))
    return {field.name: _described(field, hints[field.name], metric) for field in declared}


def _described(field: dataclasses.Field[Any], hint: Any, metric: type) -> Setting:
    options = get_args(hint) if get_origin(hint) in (Union, types.UnionType) else (hint,)
    words = get_args(options[0]) if get_origin(options[0]) is Literal else ()
    kind = str if words else options[0]
    if kind == Sequence[str]:
        kind = tuple
    optional = type(None) in options
    readable = kind in _KINDS and all(word == str(word).lower() for word in words)
    # A signature leaves out what is None, which then comes back as the default.
    if not readable or (optional and field.default is not None):
        raise SettingsError(
            f"A signature cannot hold {metric.__name__}.{field.name}. Make it a bool, int, float, str, Sequence[str] "
            "or a Literal of words in lower case, with `| None` only if its default is None."
        )
    return Setting(field.name, kind, words, optional, field.default, **field.metadata)
