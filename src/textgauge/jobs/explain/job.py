from textgauge.jobs.explain import (
    explain,  # noqa: F401  MOVED
    explain_pair,  # noqa: F401  MOVED
    explain_prepared,  # noqa: F401  MOVED
)
