"""Runs as a star of flat tables. `star.py` has the tables, and `columns.py` the types of the user's own columns."""
