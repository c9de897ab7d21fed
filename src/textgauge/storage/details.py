"""The reasons that a run stored for a few of its rows."""

import json
from collections.abc import Iterable

from textgauge.core.metric import Details
from textgauge.storage.run import chunk_file
from textgauge.storage.stored_rows import StoredRows


def read_details(rows: StoredRows, places: Iterable[int]) -> dict[int, dict[str, Details]]:
    """For each place, counted from 0, by the label of each metric that gave any."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    found: dict[int, dict[str, Details]] = {place: {} for place in places}
    start, last = 0, max(found, default=-1)
    while start <= last:
        try:
            with chunk_file(rows.path, start).open("rb") as file:
                chunk = pq.ParquetFile(file, page_checksum_verification=True)
                count = chunk.metadata.num_rows
                here = [place for place in found if start <= place < start + count]
                # The first runs had no such columns.
                names = [name for name in chunk.schema_arrow.names if here and name.startswith("details:")]
                table = chunk.read(names, use_threads=False)
            for name in names:
                for place, text in zip(here, table[name].take([p - start for p in here]).to_pylist(), strict=True):
                    if text:
                        found[place][name.removeprefix("details:")] = json.loads(text)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise rows.unreadable(start) from error
        if not count:
            raise rows.unreadable(start)
        start += count
    return found
