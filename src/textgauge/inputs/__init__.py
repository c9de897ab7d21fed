"""Readers that turn files and Python sequences into checked rows."""

from textgauge.inputs.aligned import read_aligned, read_lines
from textgauge.inputs.dataset import Dataset
from textgauge.inputs.files import read_file
from textgauge.inputs.names import column_value, find_column
from textgauge.inputs.sequences import from_sequences

__all__ = ["Dataset", "column_value", "find_column", "from_sequences", "read_aligned", "read_file", "read_lines"]
