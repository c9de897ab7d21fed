"""Measure how well scores agree with people's ratings, and choose thresholds."""
