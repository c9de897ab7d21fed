"""Readers that turn files and Python sequences into checked rows."""

from textgauge.rows.aligned import read_aligned, read_lines
from textgauge.rows.column_names import column_value, find_column
from textgauge.rows.dataset import Dataset
from textgauge.rows.files import read_file
from textgauge.rows.sequences import from_sequences

__all__ = ["Dataset", "column_value", "find_column", "from_sequences", "read_aligned", "read_file", "read_lines"]
