from textgauge.render.progress import Observer  # noqa: F401  MOVED
