"""A module for each kind of result.

Its `document` gives the tables for a terminal, Markdown and a notebook, `plots` what `plot()` draws, and `page` the
HTML report.
"""
