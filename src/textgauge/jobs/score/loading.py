from textgauge.jobs.load_run import load_run  # noqa: F401  MOVED
