"""Statistics over per-row numbers, in NumPy and SciPy alone."""
