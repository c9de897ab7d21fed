"""Read texts that are longer than the model's limit, in overlapping windows."""

from typing import NamedTuple

import numpy as np

from textgauge.models.encoder.packed import Packed, ranges
from textgauge.models.loading.tokenizer import Ids, Tokenizer

_OVERLAP = 1 / 4
DISCARDED = -1


class Windows(NamedTuple):
    """Inputs to the model, and the part of their states that stands for the texts."""

    inputs: Packed
    texts: Ids
    """For each input, the text that it is from."""
    places: Ids
    """For each token of the inputs, its place in its text, or `DISCARDED` where another window has more context."""


def windows(wrapped: Packed, tokenizer: Tokenizer) -> Windows:
    """Cover texts, given with their special tokens, so that each token is kept exactly once.

    Neighbours split their overlap in the middle, which leaves each token context on both sides. The opening
    special tokens come from the first window and the closing ones from the last.
    """
    if wrapped.lengths.max(initial=0) <= tokenizer.limit:
        return Windows(wrapped, np.arange(len(wrapped)), ranges(np.zeros_like(wrapped.lengths), wrapped.lengths))
    before, room = len(tokenizer.prefix), tokenizer.room
    margin = int(room * _OVERLAP / 2)
    step = room - 2 * margin
    counts = 1 + -(-np.maximum(wrapped.lengths - tokenizer.limit, 0) // step)
    texts, skipped = np.repeat(np.arange(len(wrapped)), counts), step * ranges(np.zeros_like(counts), counts)
    lengths = np.minimum(wrapped.lengths[texts] - skipped, tokenizer.limit)

    # From here on there is a value for each token of each window.
    at = ranges(np.zeros_like(lengths), lengths)
    start, whole, skip, length = np.repeat(
        [wrapped.starts[texts], wrapped.lengths[texts], skipped, lengths], lengths, 1
    )
    closing = at >= length - len(tokenizer.suffix)
    read = np.where(at < before, at, np.where(closing, whole - length + at, skip + at))
    kept = ((skip == 0) | (at >= before + margin)) & ((skip + length == whole) | (at < before + room - margin))
    return Windows(Packed(wrapped.ids[start + read], lengths), texts, np.where(kept, skip + at, DISCARDED))
