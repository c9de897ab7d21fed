from textgauge.metrics.lexical.short_answers import TokenF1  # noqa: F401  MOVED
