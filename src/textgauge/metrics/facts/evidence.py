"""Choosing the parts of a source that bear on some claims."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from textgauge.core.metric import Floats
from textgauge.core.segments import Span
from textgauge.metrics.facts.sources import Unit
from textgauge.metrics.facts.tokens import Keys, Tokens, among, bigrams, concatenated

BREAK = "|"
"""Stands between passages, and where text was left out."""

_LONGEST_HEADER, _LONGEST_WHOLE = 32, 8192
_ROUNDS = 4
_WEIGHT_ONCE_FOUND, _WEIGHT_OF_BIGRAMS = 0.25, 0.5
_SHARE_FOR_PREVIOUS, _SHARE_FOR_NEXT = 0.25, 0.15


class Excerpt(NamedTuple):
    """What a model is shown of a source."""

    tokens: Tokens
    units: list[tuple[int, int, int]]
    """Each unit's number, and where its tokens start and end."""

    @property
    def numbers(self) -> list[int]:
        return list(dict.fromkeys(unit for unit, _, _ in self.units))


def texts_of(units: Sequence[Unit]) -> Iterator[str]:
    """All that `Source` needs tokenised."""
    yield BREAK
    for unit in units:
        yield ended(unit.text)
        yield from unit.headers


def ended(text: str) -> str:
    """Line breaks are lost in tokenising, so a full stop takes their place."""
    return f"{text}." if text[-1:].isalnum() or text.endswith((")", "%")) else text


class Source:
    """A source's units, indexed by their tokens. A long unit is cut into pieces, so that any part can be shown."""

    def __init__(self, units: Sequence[Unit], encoded: Mapping[str, Tokens], longest: int) -> None:
        self.units, self._break = units, encoded[BREAK]
        self._headers = {text: encoded[text].cut(0, _LONGEST_HEADER) for unit in units for text in unit.headers}
        self._owners: list[int] = []
        self._pieces: list[Tokens] = []
        searched: list[list[Keys]] = []
        for number, unit in enumerate(units):
            tokens = encoded[ended(unit.text)]
            # A header that is shown only in part still counts as being in the source.
            headers = [encoded[text].keys for text in unit.headers]
            for piece in split_evenly(tokens, longest):
                self._owners.append(number)
                self._pieces.append(piece)
                searched.append([*headers, piece.keys])
        keys = np.concatenate([np.zeros(0, np.int64), *(keys for some in searched for keys in some)])
        sizes = np.array([sum(map(len, some)) for some in searched], dtype=np.intp)
        self._terms = np.concatenate([keys, bigrams(keys)])
        self._term_pieces = np.tile(np.repeat(np.arange(len(sizes)), sizes), 2)
        self._length_discount = (sizes + 20.0) ** -0.25 * 45**0.25
        self.keys = np.unique(keys)
        self._length = sum(len(piece.ids) for piece in self._pieces)
        self._whole = self._excerpt(range(len(self._pieces))) if self._length < _LONGEST_WHOLE else None

    def keys_of(self, unit: int) -> Keys:
        return concatenated(self._pieces[bisect_left(self._owners, unit) : bisect_right(self._owners, unit)]).keys

    def share_outside(self, excerpt: Excerpt) -> float:
        """The share of the source's tokens that an excerpt leaves out."""
        return (self._length - sum(end - start for _, start, end in excerpt.units)) / max(self._length, 1)

    def fits(self, room: int) -> bool:
        """Whether all of the source can be shown in that many tokens."""
        return self._whole is not None and len(self._whole.tokens.ids) <= room

    def excerpt(self, queries: Sequence[Keys], room: int) -> Excerpt:
        """All of the source if it fits in `room` tokens, and otherwise what best matches the queries, in order."""
        if self._whole is not None and self.fits(room):
            return self._whole
        chosen: list[int] = []
        headers: set[str] = set()
        left = room
        for piece in np.argsort(-self._priorities(queries), kind="stable")[:room].tolist():
            new = set(self.units[self._owners[piece]].headers) - headers
            cost = len(self._pieces[piece].ids) + sum(len(self._headers[text].ids) for text in new)
            if cost <= left:
                chosen.append(piece)
                headers |= new
                left -= cost
        # Breaks, and headers that come again, were not counted.
        while len((found := self._excerpt(sorted(chosen))).tokens.ids) > room:
            excess = len(found.tokens.ids) - room
            while excess > 0 and chosen:
                excess -= len(self._pieces[chosen.pop()].ids) + 2
        return found

    def best_span(self, query: Keys, shown: Sequence[int]) -> Span | None:
        """Of the units that a model was shown, the one that shares most with the query. None if none shares any."""
        if not len(shown):
            return None
        weights, present = self._weighted([query])
        scores = (weights @ present)[0] * self._length_discount * np.isin(self._owners, shown)
        return self.units[self._owners[int(scores.argmax())]].span if scores.any() else None

    def text_of(self, numbers: Sequence[int]) -> str:
        """Those units as one text, each header once."""
        parts: list[str] = []
        last: tuple[str, ...] = ()
        for unit in (self.units[number] for number in numbers):
            parts += [*_new_headers(unit, last), ended(unit.text)]
            last = unit.headers
        return " ".join(filter(None, parts))

    def _weighted(self, queries: Sequence[Keys]) -> tuple[Floats, Floats]:
        """Each query's share of weight for each term, by its rarity, and which terms each piece has."""
        asked = [np.concatenate([keys, bigrams(keys)]) for keys in queries]
        terms = np.unique(np.concatenate(asked))
        found = among(self._terms, terms)
        terms, rows = np.unique(self._terms[found], return_inverse=True)
        present = np.zeros((len(terms), len(self._pieces)))
        present[rows, self._term_pieces[found]] = 1
        rarity = np.log((len(self._pieces) + 1) / (present.sum(1) + 0.5))
        rarity *= np.where(terms >> 31, _WEIGHT_OF_BIGRAMS, 1)
        weights = np.array([among(terms, np.sort(some)) for some in asked]) * rarity
        return weights / weights.sum(1, keepdims=True).clip(1e-9), present

    def _priorities(self, queries: Sequence[Keys]) -> Floats:
        """In each round, a query takes the piece with most of its terms that it has not found yet."""
        weights, present = self._weighted(queries)
        each, priorities = np.arange(len(queries)), np.zeros(len(self._pieces))
        open_to = np.tile(self._length_discount, (len(queries), 1))
        overall = (weights @ present * open_to).max(0)
        for turn in range(_ROUNDS):
            gains = weights @ present * open_to
            best, gain = gains.argmax(1), gains.max(1)
            np.maximum.at(priorities, best, np.where(gain > 0, gain + 0.5 / (1 + 2 * turn), 0))
            weights = weights * np.where(present[:, best].T, _WEIGHT_ONCE_FOUND, 1)
            open_to[each, best] = 0
        priorities = np.maximum(priorities, overall / 2)
        # The sentences beside a match say what its pronouns mean, and often hold its exceptions.
        beside = np.pad(priorities, 1)
        return np.asarray(priorities + np.maximum(_SHARE_FOR_PREVIOUS * beside[2:], _SHARE_FOR_NEXT * beside[:-2]))

    def _excerpt(self, pieces: Sequence[int]) -> Excerpt:
        parts: list[Tokens] = []
        places, length = [], 0
        last: tuple[int, Unit] | None = None
        for piece in pieces:
            unit = self.units[self._owners[piece]]
            added = [self._break] if last and (last[0] != piece - 1 or last[1].passage != unit.passage) else []
            added += (self._headers[text] for text in _new_headers(unit, last[1].headers if last else ()))
            start = length + sum(len(part.ids) for part in added)
            length = start + len(self._pieces[piece].ids)
            parts += [*added, self._pieces[piece]]
            places.append((self._owners[piece], start, length))
            last = piece, unit
        return Excerpt(concatenated(parts), places)


def _new_headers(unit: Unit, shown: tuple[str, ...]) -> list[str]:
    return [text for i, text in enumerate(unit.headers) if unit.headers[: i + 1] != shown[: i + 1]]


def split_evenly(tokens: Tokens, longest: int) -> list[Tokens]:
    if len(tokens.ids) <= longest:
        return [tokens]
    count = -(-len(tokens.ids) // longest)
    return [tokens.cut(*ends) for ends in pairwise(len(tokens.ids) * i // count for i in range(count + 1))]
