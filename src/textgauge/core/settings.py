"""A metric's dataclass fields as settings: described, read from text, and checked."""

import dataclasses
import inspect
import os
import types
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from textgauge.core.errors import SettingsError
from textgauge.core.spec import split_items

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_KINDS = {bool: "true|false", int: "integer", float: "number", str: "text", tuple: "text|text|..."}


def setting(default: Any, about: str) -> Any:
    """Declare a field of a metric, with the words that `textgauge metrics` shows for it."""
    return dataclasses.field(default=default, metadata={"about": about})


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

    @property
    def accepts(self) -> str:
        return "|".join(self.words) or _KINDS[self.kind]

    def convert(self, value: object, metric: str) -> object:
        """The value as the field's own type, from that type or from text."""
        if value is None and self.optional:
            return None
        try:
            return self._convert(os.fspath(value) if isinstance(value, os.PathLike) else value)
        except (KeyError, ValueError):
            raise SettingsError(
                f"{metric} cannot take {self.key}={value!r}. Give {self.key}=<{self.accepts}>."
            ) from None

    def _convert(self, value: object) -> object:
        if self.kind is bool:
            return _BOOLEANS[str(value).lower()]
        if self.kind is tuple:
            return _texts(value)
        if self.words:
            return {word: word for word in self.words}[str(value).lower()]
        numbers = {int: Integral, float: Real}.get(self.kind, ())
        if value == "" or isinstance(value, bool) or not isinstance(value, (str, numbers)):
            raise ValueError(value)
        return self.kind(value)


def _texts(value: object) -> tuple[str, ...]:
    given = split_items(value) if isinstance(value, str) else list(value) if isinstance(value, Iterable) else []
    if not all(isinstance(item, str) for item in given) or not any(map(str.strip, given)):
        raise ValueError(value)
    texts = [item.strip() for item in given if item.strip()]
    # A set's order differs between processes, and a signature must not.
    return tuple(sorted(texts) if isinstance(value, Set) else texts)


@cache
def settings_of(metric: type) -> dict[str, Setting]:
    """The settings of a metric class, its own before those that it inherits."""
    hints = get_type_hints(metric)
    order = [key for base in metric.__mro__ for key in inspect.get_annotations(base)]
    found = {}
    for field in sorted(dataclasses.fields(metric), key=lambda field: order.index(field.name)):
        if "about" not in field.metadata:
            continue
        hint = hints[field.name]
        options = get_args(hint) if get_origin(hint) in (Union, types.UnionType) else (hint,)
        words = get_args(options[0]) if get_origin(options[0]) is Literal else ()
        found[field.name] = Setting(
            key=field.name,
            kind=str if words else tuple if get_origin(options[0]) is Sequence else options[0],
            words=words,
            optional=type(None) in options,
            default=field.default,
            about=field.metadata["about"],
        )
    return found
