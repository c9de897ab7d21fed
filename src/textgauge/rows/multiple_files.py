from textgauge.rows.data_files import FILE_COLUMN  # noqa: F401  MOVED
