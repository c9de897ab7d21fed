"""The Python edge: each function turns its arguments into one call of a workflow."""
