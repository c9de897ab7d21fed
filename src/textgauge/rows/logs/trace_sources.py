from textgauge.rows.logs.opentelemetry import MOST_TRACES  # noqa: F401  MOVED
