"""Telling a trained model which words were found in the other text, through the types of their tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textgauge.models.loading.tokenizer import Ids, Tokenizer, with_types
from textgauge.models.pair_inputs import Plain

Marked = Sequence[tuple[int, int, int]]
"""Spans of a text with their types. A later span overrides an earlier."""


@dataclass(frozen=True)
class MarkedPair:
    """All that a model with a head is given for one pair of texts."""

    ids: Ids
    signals: Sequence[float]
    notes: tuple[str, ...]


Input = MarkedPair  # RENAMED


def marked_tokens(tokenizer: Tokenizer, text: str, usual: int, marked: Marked = ()) -> Plain:
    """The text's tokens, each with the type of the span that it ends in, or else the `usual` type."""
    plain = Plain.of(tokenizer.encode([text])[0], tokenizer)
    characters = np.full(len(text) + 1, usual, dtype=np.int64)
    for start, end, mark in marked:
        characters[start:end] = mark
    # By a token's last character, since its first may be the space before a word.
    last = np.array([end - 1 for _, end in tokenizer.offsets(text)], dtype=np.int64)[plain.origins] if marked else -1
    return Plain(with_types(plain.ids, characters[last]), plain.origins)


def join_marked(tokenizer: Tokenizer, first: Ids, second: Ids, types: tuple[int, int]) -> Ids:
    """A pair whose tokens keep their types. `types` are for the special tokens of each half."""
    before, between, after = tokenizer.pair_layout.around
    one, two = types
    return np.concatenate([with_types(before, one), first, with_types(between, one), second, with_types(after, two)])
