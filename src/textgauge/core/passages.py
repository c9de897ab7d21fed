from textgauge.core.rows import (
    JoinedPassages,  # noqa: F401  MOVED
    source_as_given,  # noqa: F401  MOVED
)
