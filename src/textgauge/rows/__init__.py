"""Readers that turn files, tables in memory and Python sequences into checked rows."""

from textgauge.rows.column_names import column_value, find_column
from textgauge.rows.data_files import read_data, read_file
from textgauge.rows.dataset import Dataset
from textgauge.rows.in_memory import is_table
from textgauge.rows.separate_files import read_aligned, read_lines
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
