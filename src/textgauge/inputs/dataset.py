"""Rows that have been read and checked, ready to be iterated any number of times."""

import json
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import xxhash

from textgauge.core.rows import SYSTEM_COLUMN, Row
from textgauge.inputs import limits
from textgauge.inputs.origin import Origin
from textgauge.inputs.spool import Spool

REPAIRED = "half of a character (a lone surrogate) was replaced with U+FFFD, here and wherever else it occurs."

_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode
_from_json = json.JSONDecoder().raw_decode
_SURROGATE = re.compile("[\ud800-\udfff]")


class Dataset:
    """An input that was read once, to its end, so that a bad row fails before any model loads."""

    name: str
    """What messages call the input."""
    characters: int
    """The sum of the rows' `characters`."""
    fingerprint: str
    """A hash of the rows' ids, texts and other columns, whatever the path, encoding and line endings."""
    fields: frozenset[str]
    """Which of "references", "question" and "source" at least one row has."""
    columns: tuple[str, ...]
    """The names of the other columns, in the order first seen."""
    systems: tuple[str, ...]
    """The systems' names, where several candidate files were given."""
    warnings: tuple[str, ...]
    """What was assumed while reading, each said once."""
    missing: tuple[str, ...]
    """Those of the warnings that say that rows are absent, which a gate therefore has not checked."""

    def __init__(
        self, rows: Iterable[Row], origin: Origin, *, systems: Sequence[str] = (), parts: Sequence[Origin] = ()
    ) -> None:
        """Read `rows` to the end. `parts` are the files that they come from, where there are several."""
        tally = _Tally(origin)
        self._spool = Spool(map(tally.add, map(origin.to_score, rows)))
        self._length = len(tally.keys)
        if not self._length:
            raise origin.error(f"there are no rows. Give at least one text to score.{origin.assumed()}")
        if (repeat := tally.first_repeat()) is not None:
            repeated = next(row.id for index, row in enumerate(self) if index == repeat)
            origin.warn(f"ids repeat, such as {repeated!r}. Every row is kept, but an id no longer names one row.")
        self.name = origin.name
        self.characters = tally.characters
        self.fingerprint = tally.hash.hexdigest()
        self.fields = frozenset(tally.fields)
        self.columns = tuple(map(repaired, tally.columns))
        self.systems = tuple(systems)
        self.warnings = tuple(dict.fromkeys(text for part in (*parts, origin) for text in part.warnings.values()))
        self.missing = tuple(part.warnings[cause] for part in (*parts, origin) for cause in sorted(part.missing))

    @classmethod
    def from_rows(cls, rows: Iterable[Row], name: str, *, keep_reasoning: bool = False) -> "Dataset":
        """Hold rows that are already in shape, such as those of a stored run."""
        return cls(rows, Origin(name, keep_reasoning=keep_reasoning))

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Row]:
        for stored in self._spool:
            key, candidate, references, question, source, columns, *original = _from_json(stored)[0]
            yield Row(
                id=key,
                candidate=candidate,
                references=tuple(references),
                question=question,
                source=source,
                columns=columns,
                original=tuple(original),
            )

    def __repr__(self) -> str:
        return f"<Dataset {self.name!r}: {len(self)} rows>"


class _Tally:
    """What is learnt about the rows as they pass into the spool."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.characters = 0
        self.hash = xxhash.xxh3_128()
        self.fields: set[str] = set()
        self.columns: dict[str, object] = {}
        # Hashes cost 8 bytes a row, where a set of the ids would cost about 100.
        self.keys = array("q")

    def add(self, row: Row) -> tuple[str, int]:
        """Count a row, and return its stored form and that form's size."""
        self.keys.append(hash((row.id, str(row.columns.get(SYSTEM_COLUMN)))))
        self.characters += row.characters
        self.columns.update(row.columns)
        if row.references:
            self.fields.add("references")
        if row.question is not None:
            self.fields.add("question")
        if row.source is not None:
            self.fields.add("source")
        texts = row.id, row.candidate, row.references, row.question, row.source
        stored = _to_json((*texts, dict(row.columns), *row.original))
        if len(stored) > limits.MAX_ROW_CHARACTERS:
            raise self.origin.error(limits.ROW_TOO_LONG, f"row {len(self.keys)}")
        try:
            self.hash.update(stored.encode())
        except UnicodeEncodeError:
            self.origin.warn(REPAIRED, f"row {len(self.keys)}")
            stored = repaired(stored)
            self.hash.update(stored.encode())
        return stored, len(stored)

    def first_repeat(self) -> int | None:
        """The index of the first row whose id an earlier row of the same system has."""
        _, firsts = np.unique(self.keys, return_index=True)
        if len(firsts) == len(self.keys):
            return None
        return int(np.setdiff1d(np.arange(len(self.keys)), firsts, assume_unique=True)[0])


def repaired(text: str) -> str:
    """Without lone surrogates, which no tokenizer takes."""
    return _SURROGATE.sub("\ufffd", text)
