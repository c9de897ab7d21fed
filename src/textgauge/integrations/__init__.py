"""Hooks for other tools. The names below are public; the modules are not."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from textgauge.integrations._promptfoo import get_assert
    from textgauge.integrations._reward import Reward
    from textgauge.integrations._trainer import TrainerMetrics

# Imported on first use, since promptfoo starts a process for each assertion.
_LAZY = {"Reward": "_reward", "TrainerMetrics": "_trainer", "get_assert": "_promptfoo"}

__all__ = ["Reward", "TrainerMetrics", "get_assert"]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
