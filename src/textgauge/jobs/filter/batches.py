"""The records to filter, in batches. A batch has those that have arrived, and never waits for more."""

import math
import threading
from collections import deque
from collections.abc import Iterable

from textgauge.rows.stream_records import Entry

_MOST_ROWS_AHEAD = 2048
_MOST_CHARACTERS_AHEAD = 4_000_000


class ReadAhead:
    """Reads in the background, so that a slow pipe's rows are decided as they come and a file's in full batches."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._ready: deque[Entry] = deque()
        self._characters = 0
        """The size of the whole records that are ready, since a column such as an embedding can outweigh the texts."""
        self._changed = threading.Condition()
        self._ended = False
        self._error: Exception | None = None
        threading.Thread(target=self._read, args=(entries,), daemon=True).start()

    def wait(self) -> bool:
        """Wait for an entry, and return whether one came. A failure to read is raised after the entries before it."""
        with self._changed:
            self._changed.wait_for(lambda: self._ready or self._ended)
            if not self._ready and self._error:
                raise self._error
            return bool(self._ready)

    def take(self, *, rows: float = math.inf, characters: float = math.inf) -> list[Entry]:
        """Take the entries that are ready, up to so many rows or so many characters of their texts."""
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
