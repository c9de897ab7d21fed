"""Moved to `analysis.policy`."""

from textgauge.analysis.policy import FORMAT_VERSION, Policy, Rule, policy_of, read_policy

__all__ = ["FORMAT_VERSION", "Policy", "Rule", "policy_of", "read_policy"]
