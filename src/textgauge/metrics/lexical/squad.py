from textgauge.metrics.text.characters import squad_normalised as normalise  # noqa: F401  MOVED
