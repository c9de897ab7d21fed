"""Measure scores against what people said of the same rows."""
