"""`python -m textgauge`."""

from textgauge.cli.main import launch

launch()
