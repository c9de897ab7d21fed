"""The options that several jobs take, defined once, and how a job gives its warnings.

A job's function is decorated with `@takes_options` and ends with `**options: Unpack[Options]`, or a smaller set.
"""

import inspect
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypedDict, TypeVar, get_args

from textgauge.core.errors import TextgaugeWarning, choices
from textgauge.core.files import user_path
from textgauge.core.runtime import Precision, Runtime
from textgauge.storage.cache import ResultCache

_P = ParamSpec("_P")
_R = TypeVar("_R")

AnyPath = str | os.PathLike[str]


class RuntimeOptions(TypedDict, total=False):
    """Where and how models run."""

    lang: str | None
    device: Any
    precision: Precision
    threads: int | None


class ScoringOptions(RuntimeOptions, total=False):
    """The runtime, the cache and the display of progress."""

    cache: AnyPath | None
    cache_limit: float | None
    progress: bool


class ReadingOptions(TypedDict, total=False):
    """How an input is read into rows."""

    fields: Mapping[str, str] | None
    encoding: str | None
    sheet: str | None
    keep_reasoning: bool


class Options(ScoringOptions, ReadingOptions, total=False):
    """The options of a job that reads rows and scores them."""


_DEFAULTS_AND_HELP = {
    "fields": (None, 'Where a field is, if its column has an unusual name, as in {"candidate": "reply.text"}.'),
    "encoding": (None, "The files' encoding, if it is not UTF-8."),
    "sheet": (None, "The sheet of a workbook."),
    "keep_reasoning": (False, "Score a model's reasoning, such as <think> blocks, with its answer."),
    "lang": (None, "The texts' language, which chooses default models. By default, it is taken from the texts."),
    "device": (Runtime.device, "auto, cpu, cuda, cuda:N or mps."),
    "precision": (Runtime.precision, "fp32 is exact; fast is the quickest arithmetic within the error bound."),
    "threads": (None, "The most cores to use. By default, all that the process may use."),
    "cache": (None, "A folder that keeps results across runs, by text and signature."),
    "cache_limit": (None, "That cache's size in megabytes. By default, 256."),
    "progress": (False, "Show progress and the time left on standard error."),
}


def takes_options(job: Callable[_P, _R]) -> Callable[_P, _R]:
    """Spell out a function's `**options` in its signature and its help, and refuse any other keyword."""
    *own, rest = inspect.signature(job).parameters.values()
    types = get_args(rest.annotation)[0].__annotations__
    shared = {name: about for name, about in _DEFAULTS_AND_HELP.items() if name in types}
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=types[name])
        for name, (default, _) in shared.items()
    ]
    signature = inspect.signature(job).replace(parameters=[*own, *added])

    @wraps(job)
    def checked(*arguments: _P.args, **keywords: _P.kwargs) -> _R:
        if unknown := sorted(keywords.keys() - signature.parameters.keys()):
            raise TypeError(
                f"{job.__name__}() has no argument {unknown[0]!r}. {choices(unknown[0], signature.parameters)}"
            )
        return job(*arguments, **keywords)

    described = "".join(f"\n    {name}: {text}" for name, (_, text) in shared.items())
    checked.__doc__ = f"{inspect.getdoc(job) or ''}\n\nKeyword Args:{described}"
    checked.__signature__ = signature  # type: ignore[attr-defined]
    return checked


def runtime_of(options: RuntimeOptions) -> Runtime:
    """The runtime that the options ask for. It refuses a wrong value."""
    return Runtime(
        device=str(options.get("device") or Runtime.device),
        precision=options.get("precision", Runtime.precision),
        threads=options.get("threads"),
        lang=options.get("lang"),
    )


def cache_of(options: ScoringOptions) -> ResultCache | None:
    folder = optional_path(options.get("cache"))
    return ResultCache(folder, options.get("cache_limit")) if folder else None


def reading_of(options: ReadingOptions) -> dict[str, Any]:
    """The keywords of `rows.read_file` and the readers like it."""
    return {
        "columns": dict(options.get("fields") or {}),
        "encoding": options.get("encoding"),
        "sheet": options.get("sheet"),
        "keep_reasoning": options.get("keep_reasoning", False),
    }


def optional_path(given: AnyPath | None) -> Path | None:
    return user_path(given) if given else None


def listed(names: str | Sequence[str] | None) -> Sequence[str]:
    """One name, several or none, as a list."""
    if names is None:
        return ()
    return [names] if isinstance(names, str) else list(names)


def warn(messages: Iterable[str]) -> None:
    """Issue each as a `TextgaugeWarning`, at the user's line that called textgauge. The command prints them."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("textgauge."):
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, TextgaugeWarning, stacklevel=level)
