"""The Parquet files of a run or of a monitor's store. Each holds a chunk: rows, and each metric's outcomes for them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from textgauge.core.metric import Floats, Outcome
from textgauge.core.passages import JoinedPassages
from textgauge.core.rows import Row

if TYPE_CHECKING:
    import pyarrow as pa

_TEXTS = ("id", "candidate", "question", "source")
ANSWERS = "reasoning:answers"
"""The column of what was scored where reasoning was set aside: the candidate's answer, and then the references'."""
PASSAGE_LENGTHS = "source:passage_lengths"
"""The column that cuts a source back into the list of passages that it was given as."""


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows, scored."""

    rows: Sequence[Row]
    outcomes: Mapping[str, Sequence[Outcome]]
    """By the metric's label."""


def chunk_file(folder: Path, start: int) -> Path:
    """The file of the chunk that has `start` rows before it."""
    return folder / "rows" / f"{start:012d}.parquet"


def chunk_starts(folder: Path) -> list[int]:
    """For each of the folder's chunk files, in order, the number of rows before it."""
    return sorted(int(file.stem) for file in folder.glob(f"rows/{'[0-9]' * 12}.parquet"))


def chunk_table(chunk: Chunk, values: Mapping[str, Floats]) -> "pa.Table":
    """The columns to store, given each score's value for each row."""
    import pyarrow as pa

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
    lengths = [row.source.lengths if isinstance(row.source, JoinedPassages) else None for row in chunk.rows]
    columns[PASSAGE_LENGTHS] = pa.array(lengths, pa.list_(pa.int32()))
    return pa.table(columns)


def write_table(path: Path, table: "pa.Table") -> None:
    import pyarrow.parquet as pq

    with path.open("wb") as file:
        pq.write_table(table, file, compression="zstd", write_page_checksum=True)


def read_table(path: Path, names: Sequence[str] | None = None) -> "pa.Table | None":
    """Those of these columns that the file has, or all. None if the file is absent or damaged."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as file:
            wanted = None if names is None else list(names)
            return pq.ParquetFile(file, page_checksum_verification=True).read(wanted, use_threads=False)
    except (pa.ArrowException, OSError, ValueError):
        return None
