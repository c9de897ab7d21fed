"""Sentence-level checks of a text against its source or reference."""
