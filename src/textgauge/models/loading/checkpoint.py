from textgauge.models.loading.weights import (
    WORDS,  # noqa: F401  MOVED
    Checkpoint,  # noqa: F401  MOVED
)
