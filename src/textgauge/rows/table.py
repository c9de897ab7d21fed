from textgauge.rows.records import RecordTable  # noqa: F401  MOVED
