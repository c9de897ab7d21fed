"""The records to filter, in batches. A batch has those that have arrived, and never waits for more."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from textgauge.core.errors import InputError
from textgauge.core.rows import Row
from textgauge.jobs.options import ReadingOptions
from textgauge.rows.in_memory import as_table
from textgauge.rows.origin import Origin
from textgauge.rows.stream_records import Entry, EntryReader, EntryStream

_MOST_ROWS_AHEAD = 2048
_MOST_CHARACTERS_AHEAD = 4_000_000
ROWS_TO_SETTLE_BY = 10_000


class TableEntries:
    """A table in memory, read as an `EntryStream` reads a file."""

    is_pipe = False

    def __init__(self, data: Any, options: ReadingOptions) -> None:
        self._data, self._options = list(data) if isinstance(data, Iterator) else data, options
        self.origin = Origin("the data", keep_reasoning=options.get("keep_reasoning", False))

    def again(self) -> "TableEntries":
        return TableEntries(self._data, self._options)

    def __iter__(self) -> Iterator[Entry]:
        reader = EntryReader(self.origin, self._options.get("fields") or {})
        yield from reader.of_table(as_table(self._data, self.origin))


EntrySource = EntryStream | TableEntries


def first_rows(stream: EntrySource) -> Iterator[Row]:
    """The rows that show what metrics should compare with. A pipe can be read only once, so it gives none."""
    if stream.is_pipe:
        return
    # The pass that decides the rows meets the same fault, and reports it after the rows before it.
    with suppress(InputError):
        yield from (entry.row for entry in islice(stream.again(), ROWS_TO_SETTLE_BY) if entry.row and not entry.problem)


class ReadAhead:
    """Reads in the background, so that a slow pipe's rows are decided as they come and a file's in full batches."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._ready: deque[Entry] = deque()
        self._characters = 0
        """Of whole records, since a column such as an embedding can outweigh the texts."""
        self._changed = threading.Condition()
        self._ended = False
        self._error: Exception | None = None
        threading.Thread(target=self._read, args=(entries,), daemon=True).start()

    def wait(self) -> bool:
        """Whether there is another entry. A failure to read is raised after the entries before it."""
        with self._changed:
            self._changed.wait_for(lambda: self._ready or self._ended)
            if not self._ready and self._error:
                raise self._error
            return bool(self._ready)

    def batches(self, characters: int) -> Iterator[list[Entry]]:
        while self.wait():
            yield self.take(_MOST_ROWS_AHEAD, characters)

    def take(self, rows: int, characters: int = _MOST_CHARACTERS_AHEAD) -> list[Entry]:
        """`characters` bounds the rows' texts."""
        batch: list[Entry] = []
        with self._changed:
            while self._ready and len(batch) < rows and characters > 0:
                batch.append(entry := self._ready.popleft())
                characters -= entry.row.characters if entry.row else 0
                self._characters -= entry.size
            self._changed.notify_all()
        return batch

    def close(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _read(self, entries: Iterable[Entry]) -> None:
        try:
            for entry in entries:
                with self._changed:
                    self._changed.wait_for(self._has_room)
                    if self._ended:
                        return
                    self._ready.append(entry)
                    self._characters += entry.size
                    self._changed.notify_all()
        except Exception as error:
            self._error = error
        finally:
            self.close()

    def _has_room(self) -> bool:
        return self._ended or (len(self._ready) < _MOST_ROWS_AHEAD and self._characters < _MOST_CHARACTERS_AHEAD)
