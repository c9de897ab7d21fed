"""Evaluate generated text. The names below and `textgauge.compat` are the public interface; the rest is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from textgauge.core.errors import (
    InputError,
    ModelError,
    SettingsError,
    StorageError,
    TextgaugeError,
    TextgaugeWarning,
)
from textgauge.core.version import __version__

if TYPE_CHECKING:
    from textgauge._api.score import load_run, score
    from textgauge.core.result import Result
    from textgauge.metrics.bertscore.metric import BERTScore
    from textgauge.models.pool import unload_models

# Imported on first use, so that the command starts quickly and can limit threads before NumPy makes them.
_LAZY = {
    "BERTScore": "textgauge.metrics.bertscore.metric",
    "Result": "textgauge.core.result",
    "load_run": "textgauge._api.score",
    "score": "textgauge._api.score",
    "unload_models": "textgauge.models.pool",
}

__all__ = [
    "BERTScore",
    "InputError",
    "ModelError",
    "Result",
    "SettingsError",
    "StorageError",
    "TextgaugeError",
    "TextgaugeWarning",
    "__version__",
    "load_run",
    "score",
    "unload_models",
]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'textgauge' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
