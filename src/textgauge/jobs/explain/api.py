"""Moved to `job`."""

from textgauge.analysis.explanation import Explanation
from textgauge.jobs.explain.job import explain

__all__ = ["Explanation", "explain"]
