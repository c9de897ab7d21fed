"""Moved to `analysis.policy`."""

from textgauge.analysis.policy import _KEYS, FORMAT_VERSION, Policy, Rule, policy_of, read_policy

__all__ = ["FORMAT_VERSION", "_KEYS", "Policy", "Rule", "policy_of", "read_policy"]
