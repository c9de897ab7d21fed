"""Another tool's records as rows, with the column names that a data file may have."""

from collections.abc import Mapping, Sequence
from typing import Any

from textgauge.rows import Dataset
from textgauge.rows.column_names import ANSWER, field_of, find_column
from textgauge.rows.column_roles import Roles, assign_roles, requested_columns
from textgauge.rows.origin import Origin, Table
from textgauge.rows.records import table_rows


class Records:
    """`fields` maps a field to a key or a dotted path. `name` is what messages call the records."""

    def __init__(
        self, records: Sequence[dict[str, Any]], fields: Mapping[str, str], name: str, keep_reasoning: bool = False
    ) -> None:
        self._origin = Origin(name, keep_reasoning=keep_reasoning)
        self._requested = requested_columns(fields, self._origin)
        keys = list({key: None for record in records for key in record})
        self._table = Table(keys, [(f"row {number}", record) for number, record in enumerate(records, 1)])

    def roles(self) -> Roles:
        return assign_roles(self._table.columns, self._requested, self._origin)

    def dataset(self) -> Dataset:
        return Dataset(table_rows(self._table, self._requested, self._origin), self._origin)


def answered(
    columns: Sequence[Mapping[str, Any]],
    prompts: Sequence[object],
    candidates: Sequence[object],
    fields: Mapping[str, str],
    name: str,
    keep_reasoning: bool = False,
) -> Records:
    """For a tool that keeps prompts and outputs apart from a test's columns, which may have the same names."""
    own = {"candidate": "[output]"}
    if "question" not in map(field_of, fields):
        # A prompt wraps the question in instructions, which a judge is better without.
        own["question"] = find_column("question", list(columns[0])) or "[prompt]"
    # Beside a known output, an `answer` is not ambiguous.
    if "references" not in map(field_of, [*fields, *columns[0]]) and (answer := find_column(ANSWER, list(columns[0]))):
        own |= {} if answer in fields.values() else {"references": answer}
    records = [
        {**record, "[output]": candidate} | ({"[prompt]": prompt} if "[prompt]" in own.values() else {})
        for record, prompt, candidate in zip(columns, prompts, candidates, strict=True)
    ]
    return Records(records, {**own, **fields}, name, keep_reasoning)
