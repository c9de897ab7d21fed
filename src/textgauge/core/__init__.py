"""Rows, results, the metric protocol, signatures and errors. Imports nothing else of textgauge."""
