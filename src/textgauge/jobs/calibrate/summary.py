from textgauge.jobs.calibrate.job import calibrate_scores  # noqa: F401  MOVED
