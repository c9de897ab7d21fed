from textgauge.storage.chunks import Numbers  # noqa: F401  MOVED
from textgauge.storage.chunks import StoredRows  # noqa: F401  MOVED
