# ruff: noqa: I001
from textgauge.analysis.summary import SummaryPlan  # noqa: F401  MOVED
from textgauge.analysis.summary import conclude  # noqa: F401  MOVED
