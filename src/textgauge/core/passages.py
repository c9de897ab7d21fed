"""A source that was given as a list of passages, such as those that a retriever returned."""

from collections.abc import Iterable, Sequence
from typing import Self

_SEPARATOR = "\n\n"


class JoinedPassages(str):
    """The passages joined by blank lines, which is the text that most metrics read. It remembers the list."""

    lengths: tuple[int | None, ...]
    """Of each passage. A null in the list adds no text and has None, so that later passages keep their numbers."""

    @classmethod
    def of(cls, passages: Sequence[str | None]) -> Self:
        text = _SEPARATOR.join(passage for passage in passages if passage is not None)
        return cls.restored(text, (None if passage is None else len(passage) for passage in passages))

    @classmethod
    def restored(cls, text: str, lengths: Iterable[int | None]) -> Self:
        """From the joined text and its `lengths`, as a run stores them."""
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
    """For writing a row out again: a list, if it came as one."""
    return source.passages if isinstance(source, JoinedPassages) else source
