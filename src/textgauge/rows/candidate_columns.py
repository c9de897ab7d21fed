from textgauge.rows.candidate_pools import split_candidates  # noqa: F401  MOVED
from textgauge.rows.candidate_pools import table_pools  # noqa: F401  MOVED
