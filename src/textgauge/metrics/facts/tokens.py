"""Texts as tokens, each with a key that is the same for forms of one word."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from textgauge.models.loading.tokenizer import Ids, Tokenizer
from textgauge.models.pair_inputs import plain_ids

Keys = NDArray[np.int64]

_STEM = 5


class Tokens(NamedTuple):
    ids: Ids
    keys: Keys

    def cut(self, start: int | None, end: int | None) -> "Tokens":
        return Tokens(self.ids[start:end], self.keys[start:end])


NO_TOKENS = Tokens(np.zeros(0, np.int64), np.zeros(0, np.int64))


def concatenated(parts: Iterable[Tokens]) -> Tokens:
    ids, keys = zip(NO_TOKENS, *parts, strict=True)
    return Tokens(np.concatenate(ids), np.concatenate(keys))


def bigrams(keys: Keys) -> Keys:
    """A key for each token together with the one before it. None equals a single token's key."""
    before = np.concatenate([[1], keys[:-1]])[: len(keys)]
    return np.asarray(before << 31 | keys)


def among(keys: Keys, others: Keys) -> NDArray[np.bool_]:
    """`np.isin`, for `others` that are already sorted."""
    if not len(others):
        return np.zeros(len(keys), np.bool_)
    return np.asarray(others.take(others.searchsorted(keys), mode="clip") == keys)


class Vocabulary:
    """Works out a token's key when it first meets it."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self._keys = np.zeros(0, np.int64)

    def encode(self, texts: Iterable[str]) -> dict[str, Tokens]:
        """Each distinct text, in one batch."""
        distinct = list(dict.fromkeys(texts))
        encoded = plain_ids(self.tokenizer, [self.spaced(text) for text in distinct])
        keys = self._keys_with(np.concatenate([NO_TOKENS.ids, *encoded]))
        return {text: Tokens(ids, keys[ids]) for text, ids in zip(distinct, encoded, strict=True)}

    def keys_of(self, ids: Ids) -> Keys:
        return self._keys_with(ids)[ids]

    def _keys_with(self, ids: Ids) -> Keys:
        """The table of keys by id, with those ids filled in."""
        keys = self._keys
        if (missing := int(ids.max(initial=0)) + 1 - len(keys)) > 0:
            keys = self._keys = np.pad(keys, (0, missing))
        new = np.unique(ids[keys[ids] == 0])
        keys[new] = [_key(spelling) for spelling in self.tokenizer.decode(new)]
        return keys

    def spaced(self, text: str) -> str:
        """As it is tokenised: every piece of an input follows another."""
        return f" {text}" if text and self.tokenizer.wants_leading_space else text


def _key(spelling: str) -> int:
    word = spelling.strip().removeprefix("##").casefold()
    stem = word if word.isdigit() else (word.removesuffix("s") if len(word) > 3 else word)[:_STEM]
    return xxhash.xxh32_intdigest(stem.encode(errors="replace")) >> 2 | 1 << 30
