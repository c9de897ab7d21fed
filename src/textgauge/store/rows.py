"""A stored run's rows, read from its folder whenever they are wanted."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from textgauge.core.rows import Row
from textgauge.store.run import read_chunks


class StoredRows:
    def __init__(self, path: Path, manifest: Mapping[str, Any]) -> None:
        self.path, self.manifest = path, manifest
        self.name = str(path)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple({column: None for row in self for column in row.columns})

    def __iter__(self) -> Iterator[Row]:
        for chunk in read_chunks(self.path, self.manifest):
            yield from chunk.rows
