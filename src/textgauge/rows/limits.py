"""The limits on an input's size, and `Limit`, by which the server and the MCP tools set lower ones for a request.

A reader stops as soon as it passes a limit, so its message gives a place. A request is known whole, so it gets a count.
"""

from dataclasses import dataclass

from textgauge.core.errors import InputError

MAX_TEXT_CHARACTERS = 1_000_000
MAX_ROW_CHARACTERS = 16_000_000
MAX_NESTING = 64
MAX_CANDIDATES = 1024
MAX_DOCUMENT_BYTES = 500_000_000
"""For the formats that can only be read whole: a JSON document, an unpacked workbook, a sample in an archive."""
MAX_DOCUMENT_VALUES = 5_000_000
"""In a JSON document, where a value of three bytes can take a hundred in memory."""
MAX_SHEET_CELLS = 50_000_000
"""Counted from A1 to the last row and column that hold a value, since the empty cells between take memory too."""
MAX_SPARSE_SHEET_CELLS = 1_000_000
MAX_CELLS_PER_VALUE = 20
"""In a sheet that spans more than `MAX_SPARSE_SHEET_CELLS`."""

ROW_TOO_LONG = f"the row is longer than the limit of {MAX_ROW_CHARACTERS:,} characters. Split or shorten it."
TOO_DEEP = f"values are nested deeper than the limit of {MAX_NESTING} levels. Flatten them."
SHEET_TOO_LARGE = (
    f"a sheet spans more than the limit of {MAX_SHEET_CELLS:,} cells, or of {MAX_SPARSE_SHEET_CELLS:,} where nearly "
    "all are empty. Delete any stray value far from the table (Ctrl+End finds it), or save the sheet as CSV."
)
SAMPLE_TOO_LARGE = (
    f"the sample unpacks to more than the limit of {MAX_DOCUMENT_BYTES // 10**6} MB or {MAX_DOCUMENT_VALUES:,} values. "
    "Leave it out."
)
TOO_MANY_VALUES = (
    f"a JSON document is read whole, and this exceeds the limit of {MAX_DOCUMENT_VALUES:,} values, counted by its "
    "commas and opening brackets. Save it as JSONL, one row on each line, which has no such limit."
)
DOCUMENT_TOO_LARGE = (
    f"this format is read whole, and the file exceeds the limit of {MAX_DOCUMENT_BYTES // 10**6} MB. "
    "Save it as JSONL, one row on each line, which has no size limit."
)


class TooLarge(InputError):
    """A request is past a `Limit`. The message quotes none of its texts."""


@dataclass(frozen=True)
class Limit:
    """The most of something that a request may hold, and what to do about more."""

    most: int
    unit: str
    remedy: str

    def check(self, count: int, subject: str) -> None:
        """Refuse a count that is too high. `subject` starts the sentence that it ends, as in "The request has"."""
        if count > self.most:
            raise TooLarge(f"{subject} {count:,} {self.unit}, and the limit is {self.most:,}. {self.remedy}")
