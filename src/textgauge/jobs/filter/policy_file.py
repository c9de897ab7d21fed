"""Moved to `analysis.policy_file`."""

from textgauge.analysis.policy_file import kept_part, write_policy

__all__ = ["kept_part", "write_policy"]
