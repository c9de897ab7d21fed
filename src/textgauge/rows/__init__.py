"""Readers that turn files, tables in memory and Python sequences into checked rows."""

from textgauge.rows.aligned import read_aligned, read_lines
from textgauge.rows.column_names import column_value, find_column
from textgauge.rows.dataset import Dataset
from textgauge.rows.files import read_file
from textgauge.rows.in_memory import is_table
from textgauge.rows.multiple_files import read_data
from textgauge.rows.sequences import from_sequences

__all__ = [
    "Dataset",
    "column_value",
    "find_column",
    "from_sequences",
    "is_table",
    "read_aligned",
    "read_data",
    "read_file",
    "read_lines",
]
