"""The largest input that is accepted, and what is said of a larger one."""

MAX_TEXT_CHARACTERS = 1_000_000
MAX_ROW_CHARACTERS = 16_000_000
MAX_NESTING = 64
MAX_CANDIDATES = 1024
MAX_DOCUMENT_BYTES = 500_000_000
"""For the formats that can only be read whole: a JSON document, an unpacked workbook, a sample in an archive."""
MAX_SHEET_CELLS = 50_000_000
"""Counted from A1 to the last row and column that hold a value, since the empty cells between take memory too."""

ROW_TOO_LONG = f"the row is longer than the limit of {MAX_ROW_CHARACTERS:,} characters. Split or shorten it."
TOO_DEEP = f"values are nested deeper than the limit of {MAX_NESTING} levels. Flatten them."
SAMPLE_TOO_LARGE = f"the sample unpacks to more than the limit of {MAX_DOCUMENT_BYTES // 10**6} MB. Leave it out."
DOCUMENT_TOO_LARGE = (
    f"this format is read whole, and the file exceeds the limit of {MAX_DOCUMENT_BYTES // 10**6} MB. "
    "Save it as JSONL, one row on each line, which has no size limit."
)
