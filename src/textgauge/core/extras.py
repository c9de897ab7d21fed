from textgauge.core.errors import (
    MissingExtraError,  # noqa: F401  MOVED
    require,  # noqa: F401  MOVED
)
