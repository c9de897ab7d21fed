"""Statistics over additive per-row numbers, in NumPy alone."""
