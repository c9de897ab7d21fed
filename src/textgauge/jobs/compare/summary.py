from textgauge.jobs.compare.job import compare_inputs  # noqa: F401  MOVED
