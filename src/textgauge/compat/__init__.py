"""Stand-ins for other tools, with their arguments and their results: `bert_score`, `evaluate` and BLEURT's."""

from textgauge.compat.bleurt import BleurtScorer, LengthBatchingBleurtScorer

__all__ = ["BleurtScorer", "LengthBatchingBleurtScorer"]
