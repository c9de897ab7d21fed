"""Deciding rows by a policy: cheap metrics first, and an LLM for what they leave open."""
