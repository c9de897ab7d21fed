from textgauge.metrics.registry import BUILT_IN  # noqa: F401  MOVED
