"""A learned metric: how people would rate a candidate."""
