"""One Parquet file of a run: rows, and each metric's outcomes for them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from textgauge.core.metric import Floats, Outcome
from textgauge.core.rows import Row

_TEXTS = ("id", "candidate", "question", "source")
ANSWERS = "reasoning:answers"
"""The column of what was scored where reasoning was set aside: the candidate's answer, and then the references'."""


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows, scored."""

    rows: Sequence[Row]
    outcomes: Mapping[str, Sequence[Outcome]]
    """By the metric's label."""


def write_chunk(path: Path, chunk: Chunk, values: Mapping[str, Floats]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    given = [row.as_given() for row in chunk.rows]
    columns = {field: pa.array([getattr(row, field) for row in given], pa.string()) for field in _TEXTS}
    columns["references"] = pa.array([row.references for row in given], pa.list_(pa.string()))
    # As JSON, since a user's column may change its type from one row, or one chunk, to the next.
    columns["columns"] = pa.array([json.dumps(row.columns, ensure_ascii=False) for row in chunk.rows], pa.string())
    for name, scores in values.items():
        columns[name] = pa.array(scores, pa.float64(), from_pandas=True)
    for label, outcomes in chunk.outcomes.items():
        columns[f"statistics:{label}"] = pa.array([o.statistics for o in outcomes], pa.list_(pa.float64()))
        columns[f"notes:{label}"] = pa.array([o.notes for o in outcomes], pa.list_(pa.string()))
        # Present even where it is all null, so that every chunk has the same columns.
        details = [json.dumps(o.details(), ensure_ascii=False) if o.details else None for o in outcomes]
        columns[f"details:{label}"] = pa.array(details, pa.string())
    answers = [(row.candidate, *row.references) if row.original else None for row in chunk.rows]
    columns[ANSWERS] = pa.array(answers, pa.list_(pa.string()))
    with path.open("wb") as file:
        pq.write_table(pa.table(columns), file, compression="zstd", write_page_checksum=True)


def read_chunk(path: Path, labels: Sequence[str]) -> Chunk | None:
    """The chunk in a file, or None if the file is absent or damaged."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        content = pa.BufferReader(path.read_bytes())
        records = pq.ParquetFile(content, page_checksum_verification=True).read(use_threads=False).to_pylist()
        rows = list(map(_row, records))
        outcomes = {label: [_outcome(record, label) for record in records] for label in labels}
    except (pa.ArrowException, OSError, KeyError, ValueError):
        return None
    return Chunk(rows, outcomes) if rows else None


def _row(record: Mapping[str, Any]) -> Row:
    texts = {field: record[field] for field in _TEXTS}
    row = Row(**texts, references=tuple(record["references"]), columns=json.loads(record["columns"]))
    if not (answers := record.get(ANSWERS)):
        return row
    return replace(row, candidate=answers[0], references=tuple(answers[1:]), original=(row.candidate, *row.references))


def _outcome(record: Mapping[str, Any], label: str) -> Outcome:
    outcome = Outcome.of(record[f"statistics:{label}"], record[f"notes:{label}"])
    details = record.get(f"details:{label}")
    return replace(outcome, details=partial(json.loads, details)) if details else outcome
