"""Arguments that several functions take, so that each is read in one way, and the warnings that all give."""

import os
import warnings
from collections.abc import Iterable, Sequence

from textgauge.core.errors import TextgaugeWarning
from textgauge.core.files import user_path
from textgauge.storage.cache import ResultCache


def open_cache(folder: str | os.PathLike[str] | None, limit: float | None) -> ResultCache | None:
    return ResultCache(user_path(folder), limit) if folder else None


def listed(names: str | Sequence[str] | None) -> Sequence[str]:
    return [names] if isinstance(names, str) else () if names is None else list(names)


def warn(messages: Iterable[str]) -> None:
    """At the line that called the public function."""
    for message in messages:
        warnings.warn(message, TextgaugeWarning, stacklevel=3)
