"""The page that `textgauge report` writes. `run`, `comparison` and `calibration` each fill in the same `Page`."""
