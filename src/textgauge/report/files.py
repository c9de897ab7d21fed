"""Where a report goes, and what the user is told when it cannot be written there."""

from textgauge.core.outputs import require_writable, writing

__all__ = ["require_writable", "writing"]
