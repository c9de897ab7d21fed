from textgauge.metrics.lexical.short_answers import Exact  # noqa: F401  MOVED
