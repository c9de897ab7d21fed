"""Hooks for other tools. The names below are public; the modules are not."""

from typing import TYPE_CHECKING

import lazy_loader  # type: ignore[import-untyped]

if TYPE_CHECKING:
    from textgauge.integrations._promptfoo import get_assert
    from textgauge.integrations._reward import Reward
    from textgauge.integrations._trainer import TrainerMetrics

__all__ = ["Reward", "TrainerMetrics", "get_assert"]

# Each is imported on first use, since promptfoo starts a process for each assertion.
__getattr__, __dir__, _ = lazy_loader.attach(
    __name__, submod_attrs={"_promptfoo": ["get_assert"], "_reward": ["Reward"], "_trainer": ["TrainerMetrics"]}
)
