"""Metrics that compare the wording of two texts, and need no model."""
