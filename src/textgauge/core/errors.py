"""Failures that the user can mend. Each message gives the cause, in the user's own values, and then the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches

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
