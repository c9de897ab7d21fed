"""Failures that the user can mend. Each message gives the cause, in the user's own values, and then the remedy."""

import importlib
from collections.abc import Iterable
from difflib import get_close_matches
from types import ModuleType

from textgauge.core.printable import printable


class TextgaugeError(Exception):
    """The base of every error that the command prints without a traceback."""

    def __str__(self) -> str:
        return printable(super().__str__())


class InputError(TextgaugeError, ValueError):
    """The rows cannot be read as they are."""


class SettingsError(TextgaugeError, ValueError):
    """A metric or an option is unknown, malformed or at odds with another."""


class ModelError(TextgaugeError):
    """A model cannot be found, loaded or run."""


class StorageError(TextgaugeError):
    """A folder that textgauge writes to cannot be used."""


class MissingExtraError(TextgaugeError, ImportError):
    """A feature needs a package that the base install leaves out."""


class TextgaugeWarning(UserWarning):
    """The result stands, but the user should know how it came about."""

    def __str__(self) -> str:
        return printable(super().__str__())


def choices(given: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not among `known`: the nearest one, and the whole list."""
    names = list(known)
    nearest = get_close_matches(given.lower(), names, n=1)
    hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
    return f"{hint}Choose from: {', '.join(names)}."


def require(module: str, *, extra: str) -> ModuleType:
    """Import an optional dependency, or raise an error that says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise MissingExtraError(
            f"This needs {package}, which cannot be imported ({error}). Run: pip install 'textgauge[{extra}]'"
        ) from error
