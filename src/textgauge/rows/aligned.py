from textgauge.rows.separate_files import system_names  # noqa: F401  MOVED
