"""The one shape that every input takes before a metric sees it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import islice
from operator import attrgetter
from typing import Any, Protocol, Self

SYSTEM_COLUMN = "system"
"""The column that tells rows apart when several systems are scored against the same references."""
_SEPARATOR = "\n\n"


class JoinedPassages(str):
    """A source that was given as a list of passages: their text joined by blank lines, which remembers the list."""

    lengths: tuple[int | None, ...]
    """Each passage's length. A null in the list adds no text and has None, so later passages keep their numbers."""

    @classmethod
    def of(cls, passages: Sequence[str | None]) -> Self:
        text = _SEPARATOR.join(passage for passage in passages if passage is not None)
        return cls.restored(text, (None if passage is None else len(passage) for passage in passages))

    @classmethod
    def restored(cls, text: str, lengths: Iterable[int | None]) -> Self:
        """Rebuild it from the joined text and its `lengths`, as a run stores them."""
        joined = cls(text)
        joined.lengths = tuple(lengths)
        return joined

    @property
    def passages(self) -> list[str | None]:
        found: list[str | None] = []
        start = 0
        for length in self.lengths:
            found.append(None if length is None else self[start : start + length])
            start += 0 if length is None else length + len(_SEPARATOR)
        return found


def source_as_given(source: str | None) -> str | list[str | None] | None:
    """The source for writing a row out again: a list, if it came as one."""
    return source.passages if isinstance(source, JoinedPassages) else source


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    """One generated text, and what it is judged against.

    A missing candidate is the empty text. Missing references are an empty tuple, which differs from one
    empty reference: the first cannot be scored, the second can.
    """

    id: str
    candidate: str
    references: tuple[str, ...] = ()
    question: str | None = None
    source: str | None = None
    columns: Mapping[str, Any] = field(default_factory=dict)
    """The input's other columns, as values that JSON can hold."""
    original: tuple[str, ...] = ()
    """Where a model's reasoning was set aside: the candidate and then the references, as they came."""

    @property
    def passages(self) -> tuple[str, ...]:
        """The source as the list that it was given as, in order. A source that was one text is one passage."""
        if isinstance(self.source, JoinedPassages):
            return tuple(passage or "" for passage in self.source.passages)
        return (self.source,) if self.source else ()

    def __reduce__(self) -> tuple[Any, ...]:
        # Rows go to other processes in their thousands, and a frozen dataclass's own way is several times as slow.
        return _row_of, _row_values(self)

    def as_given(self) -> "Row":
        """The row with its texts as they came, reasoning included."""
        if not self.original:
            return self
        return replace(self, candidate=self.original[0], references=self.original[1:], original=())

    @property
    def characters(self) -> int:
        """How much text the row holds, as a measure of work and memory."""
        return len(self.candidate) + sum(map(len, self.references)) + len(self.question or "") + len(self.source or "")


_ROW_FIELDS = tuple(one.name for one in fields(Row))
_row_values = attrgetter(*_ROW_FIELDS)


def _row_of(*values: Any) -> Row:
    return Row(**dict(zip(_ROW_FIELDS, values, strict=True)))


class Corpus(Protocol):
    """All the rows of a run, which can be read any number of times."""

    @property
    def systems(self) -> tuple[str, ...]:
        """Where several systems answer the same references, their names. Their rows are interleaved."""

    def __iter__(self) -> Iterator[Row]: ...


class _Streaming(tuple[Row, ...]):
    systems = ()


STREAMING: Corpus = _Streaming()
"""The corpus of a stream or a server, whose rows come after its metrics are prepared."""


def none_has(corpus: Corpus, find: Callable[[Row], object]) -> bool:
    """Whether it is known that no row has what `find` looks for."""
    return corpus is not STREAMING and not any(map(find, corpus))


def one_system(corpus: Corpus) -> Iterator[Row]:
    """Each set of references once, so that corpus weights do not depend on how many systems are scored."""
    return islice(corpus, 0, None, len(corpus.systems) or 1)
