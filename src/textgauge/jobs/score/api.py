"""Import this from `textgauge.jobs.score.job`."""

from textgauge.jobs.score.job import score

__all__ = ["score"]
