"""What a reply may quote of the files under the root: only those that are plainly rows to evaluate.

A stored run is, and so is a file whose own columns name the generated text. With `columns` or `references_file`, any
file can be read as rows, a file of passwords too, and so can one JSON object of settings. Those get numbers alone.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePath

from textgauge.core.errors import InputError, SettingsError
from textgauge.core.metric import Metric
from textgauge.rows import Dataset
from textgauge.rows.limits import TooLarge

_ASK = "The operator can allow it, by starting the server with --quote-files."
_WHY = (
    f"A file is quoted only if it is plainly rows to evaluate, and is read without columns or references_file. {_ASK}"
)
WITHHELD = f"Texts, ids and warnings are left out. {_WHY}"
# With these, the numbers would tell what the file says.
_REVEALING_METRICS = ("regex", "terms", "column")
_TABLES = {".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx", ".parquet"}
_PLACE = re.compile(r", ((?:line|row|item) [0-9,]+):")


def is_plainly_rows(name: str, data: Dataset) -> bool:
    """For a file that was read unaided. One object of settings can pass for a row, or for texts by id."""
    return bool(_TABLES.intersection(PurePath(name.lower()).suffixes)) or (len(data) > 1 and bool(data.fields))


def require_numbers_only(metrics: Sequence[Metric], offered: Sequence[Metric], by: str | None) -> None:
    asked = [metric.kind for metric in metrics if metric.kind in _REVEALING_METRICS and metric not in offered]
    if by or asked:
        raise SettingsError(f"{'by' if by else asked[0]} would show what a file holds. Leave it out. {_WHY}")


@contextmanager
def errors_withheld(names: Sequence[str], withhold: bool) -> Iterator[None]:
    """Replace a reader's message, which quotes what it could not read, with one that gives only the place."""
    try:
        yield
    except InputError as error:
        if not withhold or isinstance(error, TooLarge):
            raise
        place = f" at {found[1]}" if (found := _PLACE.search(str(error))) else ""
        raise InputError(
            f"{' or '.join(names)} cannot be used as rows{place}. A data file needs columns such as candidate and "
            "reference, or their names in columns. A text file needs a references_file with as many lines. The full "
            f"message may quote the file, so only the command `textgauge score` gives it. {_ASK}"
        ) from None
