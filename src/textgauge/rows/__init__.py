"""Readers that turn files, tables in memory and Python sequences into checked rows.

`formats/`, `logs/` and `in_memory.py` give records, `column_roles.py` finds their fields, `row_builder.py`
makes each a `Row`, and `dataset.py` checks and keeps them. The ways in are `data_files.py`, `separate_files.py`,
`sequences.py`, `candidate_pools.py` and, where a bad record must cost only itself, `stream_records.py`.
"""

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
