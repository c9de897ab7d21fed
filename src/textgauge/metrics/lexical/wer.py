from textgauge.metrics.lexical.error_rates import WER  # noqa: F401  MOVED
