"""Find a model, read its files, and tell which one it is."""
