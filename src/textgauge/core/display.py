from textgauge.core.result import (
    Displayed,  # noqa: F401  MOVED
    Plotted,  # noqa: F401  MOVED
)
