"""Read a text that is longer than the model's limit, in overlapping windows."""

from collections.abc import Iterator
from dataclasses import dataclass

from textgauge.models.tokenizer import Ids, Tokenizer

_OVERLAP = 1 / 4


@dataclass(frozen=True, slots=True)
class Window:
    """One input to the model, and the part of its states that stands for the text."""

    ids: Ids
    keep: slice
    to: int
    """Where the first kept state goes, in the whole text."""


def windows(wrapped: Ids, tokenizer: Tokenizer) -> Iterator[Window]:
    """Cover a text, given with its special tokens, so that each token is kept exactly once.

    Neighbours split their overlap in the middle, which leaves each token context on both sides. The opening
    special tokens come from the first window and the closing ones from the last.
    """
    before, room = len(tokenizer.prefix), tokenizer.room
    ids = wrapped[before : len(wrapped) - len(tokenizer.suffix)]
    margin = int(room * _OVERLAP / 2)
    for start in range(0, max(1, len(ids) - 2 * margin), room - 2 * margin):
        window = tokenizer.wrap(ids[start : start + room])
        first = before + margin if start else 0
        last = before + room - margin if start + room < len(ids) else len(window)
        yield Window(window, slice(first, last), start + first)
