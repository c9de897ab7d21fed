from textgauge.metrics.judge.rules import same_answers  # noqa: F401  MOVED
