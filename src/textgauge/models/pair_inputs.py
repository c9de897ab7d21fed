"""A model's inputs as tokens: two texts as one input, in which no text can spell a separator."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from textgauge.models.loading.tokenizer import Ids, Tokenizer, with_types

TypedSpans = Sequence[tuple[int, int, int]]
"""The start, end and token type of spans of a text. A later span overrides an earlier."""


class MarkedText(NamedTuple):
    """A text whose tokens are to tell a trained model, by their types, what was found in the other text."""

    text: str
    usual: int
    """The type of the tokens outside the spans."""
    spans: TypedSpans = ()


class PairInput(NamedTuple):
    """All that a model with a head is given for one pair of texts, and the notes on what was done to them."""

    ids: Ids
    signals: Sequence[float]
    notes: tuple[str, ...]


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


def marked_tokens(tokenizer: Tokenizer, texts: Sequence[MarkedText]) -> list[Plain]:
    """Each text's tokens with their types. Every distinct text is tokenised once, all in one call."""
    distinct = list(dict.fromkeys(one.text for one in texts))
    encoded = {}
    for text, (ids, ends) in zip(distinct, tokenizer.encode_with_ends(distinct), strict=True):
        plain = Plain.of(ids, tokenizer)
        # A token's type is that of its last character, since its first may be the space before a word.
        encoded[text] = plain, ends[plain.origins] - 1

    def typed(text: str, usual: int, spans: TypedSpans) -> Plain:
        plain, last_characters = encoded[text]
        types = np.full(len(text) + 1, int(usual), dtype=np.int64)
        for start, end, mark in spans:
            types[start:end] = int(mark)
        return Plain(with_types(plain.ids, types[last_characters]), plain.origins)

    return [typed(*one) for one in texts]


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


def join_marked(tokenizer: Tokenizer, pairs: Iterable[tuple[Ids, Ids]], types: tuple[int, int]) -> list[Ids]:
    """Each pair as one input whose tokens keep their types. `types` are for the special tokens of each half."""
    before, between, after = tokenizer.pair_layout.around
    before, between, after = with_types(before, types[0]), with_types(between, types[0]), with_types(after, types[1])
    return [np.concatenate([before, first, between, second, after]) for first, second in pairs]


def cut_pair(first: Ids, second: Ids, room: int) -> tuple[Ids, Ids]:
    """Both within `room`, by taking tokens from the end of whichever is longer; of the second when they are equal."""
    kept = min(len(first), max(room - len(second), room - room // 2))
    return first[:kept], second[: room - kept]
