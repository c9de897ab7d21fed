from textgauge.jobs.train.labelled_rows import (
    flat,  # noqa: F401  MOVED
    linked,  # noqa: F401  MOVED
    split,  # noqa: F401  MOVED
)
