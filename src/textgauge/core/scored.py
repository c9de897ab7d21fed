"""Import these from `textgauge.core.result`."""

from textgauge.core.result import Result as Scored
from textgauge.core.result import Rows, definitions

__all__ = ["Rows", "Scored", "definitions"]
