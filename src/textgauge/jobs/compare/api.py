"""The former home of `tg.compare`."""

from textgauge.jobs.compare.job import assert_no_regression as assert_no_regression
from textgauge.jobs.compare.job import compare as compare
