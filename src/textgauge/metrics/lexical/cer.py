from textgauge.metrics.lexical.error_rates import CER  # noqa: F401  MOVED
