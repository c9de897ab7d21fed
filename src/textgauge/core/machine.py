from textgauge.core.runtime import (
    available_cores,  # noqa: F401  MOVED
    home,  # noqa: F401  MOVED
)
