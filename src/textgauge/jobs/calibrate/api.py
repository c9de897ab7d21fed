"""The former home of `tg.calibrate`."""

from textgauge.analysis.calibration import Calibration as Calibration
from textgauge.jobs.calibrate.job import calibrate as calibrate
