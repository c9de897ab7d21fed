"""Scores for answers that were written from retrieved passages, and the cause of each failure."""
