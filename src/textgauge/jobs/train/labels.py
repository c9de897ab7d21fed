from textgauge.jobs.train.labelled_rows import (
    cluster_labels,  # noqa: F401  MOVED
    human_values,  # noqa: F401  MOVED
)
