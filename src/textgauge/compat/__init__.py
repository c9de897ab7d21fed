"""Stand-ins for other tools, with their arguments and their results."""

from textgauge.compat.bleurt import BleurtScorer, LengthBatchingBleurtScorer

__all__ = ["BleurtScorer", "LengthBatchingBleurtScorer"]
