"""The reasons that a run stored for a few of its rows."""

from textgauge.storage.stored_rows import StoredRows

read_details = StoredRows.details
