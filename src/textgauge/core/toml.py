from textgauge.core.decoding import read_toml  # noqa: F401  MOVED
