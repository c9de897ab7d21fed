from textgauge.rows.values import as_number  # noqa: F401  MOVED
