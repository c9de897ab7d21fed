# ruff: noqa: I001
from textgauge.analysis.policy import kept_part  # noqa: F401  MOVED
from textgauge.analysis.policy import write_policy  # noqa: F401  MOVED
