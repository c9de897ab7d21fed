from textgauge.metrics.lexical.short_answers import Contains  # noqa: F401  MOVED
