"""A model's inputs as tokens: two texts as one input, in which no text can spell a separator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from textgauge.models.loading.tokenizer import Ids, Tokenizer, with_types


class ClaimInput(NamedTuple):
    """An input that holds claims, each with a token at which the model gives its verdict."""

    ids: Ids
    starts: Sequence[int] = ()
    """Where each claim's verdict is read."""


@dataclass(frozen=True, slots=True)
class Plain:
    """A text's tokens, with those that the model reserves spelt out as ordinary characters."""

    ids: Ids
    origins: Ids
    """For each token, its place among the tokenizer's own."""

    @classmethod
    def of(cls, ids: Ids, tokenizer: Tokenizer) -> Self:
        reserved = tokenizer.reserved
        if reserved.keys().isdisjoint(ids.tolist()):
            return cls(ids, np.arange(len(ids)))
        parts = [
            np.concatenate(tokenizer.encode([reserved[i][:1], reserved[i][1:]])) if i in reserved else [i]
            for i in ids.tolist()
        ]
        return cls(np.concatenate(parts), np.repeat(np.arange(len(ids)), [len(part) for part in parts]))

    @property
    def defused(self) -> bool:
        """Whether the text spelt a reserved token."""
        return bool(len(self.ids)) and int(self.origins[-1]) + 1 < len(self.ids)


def plain_ids(tokenizer: Tokenizer, texts: list[str]) -> list[Ids]:
    """Each text's ids, with reserved tokens spelt out."""
    return [Plain.of(ids, tokenizer).ids for ids in tokenizer.encode(texts)]


def distinct_inputs(inputs: Sequence[Ids]) -> tuple[list[int], list[int]]:
    """An index of each distinct input, and for every input its place among those."""
    keys = [ids.tobytes() for ids in inputs]
    indices = {key: index for index, key in enumerate(keys)}
    places = {key: place for place, key in enumerate(indices)}
    return list(indices.values()), [places[key] for key in keys]


def pair_room(tokenizer: Tokenizer) -> int:
    """The most tokens that two texts may have together."""
    return tokenizer.limit - sum(map(len, tokenizer.pair_layout.around))


def join_pair(tokenizer: Tokenizer, first: Ids, second: Ids) -> Ids:
    """The model's own layout of a pair, token types included."""
    (before, between, after), (one, two) = tokenizer.pair_layout
    return np.concatenate([before, with_types(first, one), between, with_types(second, two), after])


def cut_pair(first: Ids, second: Ids, room: int) -> tuple[Ids, Ids]:
    """Both within `room`, by taking tokens from the end of whichever is longer; of the second when they are equal."""
    kept = min(len(first), max(room - len(second), room - room // 2))
    return first[:kept], second[: room - kept]
