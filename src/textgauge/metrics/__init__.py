"""The metrics: texts in, statistics for each row out."""
