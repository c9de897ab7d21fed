# ruff: noqa: I001
from textgauge.jobs.compare.pairing import MOST_SLICES  # noqa: F401  MOVED
from textgauge.jobs.compare.pairing import sides_of  # noqa: F401  MOVED
from textgauge.jobs.compare.pairing import slice_labels  # noqa: F401  MOVED
