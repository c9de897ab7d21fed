"""How many n-grams texts share, counted for a whole batch of rows at once in NumPy, for BLEU and chrF.

Each n-gram becomes one integer that holds its group of texts, its symbols and its text, so one sort brings equal
n-grams together. The integers are exact, and not hashes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import accumulate, chain, count
from operator import or_
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textgauge.core.metric import Floats, Outcome, PairMetric
from textgauge.core.rows import Row
from textgauge.metrics.lexical.tokenizing import script_notes
from textgauge.metrics.text.characters import composed

Integers = NDArray[np.int64]

_KEY_BITS = 63
# Texts that are compared in at least this share of their possible pairs are counted once, as one group.
_LEAST_SHARE_OF_PAIRS = 0.25
_LARGEST_GROUP = 1024
_LEAST_SYMBOLS_FOR_ARRAYS = 150


class PairBatch:
    """Each row's candidate paired with each of its references, with every distinct text held once."""

    def __init__(self, rows: Sequence[Row], metric: PairMetric, *, raw: bool, lowercase: bool) -> None:
        self._rows = rows
        targets = list(map(metric.targets, rows))
        self.sizes = np.fromiter(map(len, targets), np.int64, len(rows))
        """How many references each row has."""
        distinct, numbers = _numbered([*(row.candidate for row in rows), *chain.from_iterable(targets)])
        distinct = distinct if raw else list(map(composed, distinct))
        self.texts = [text.lower() for text in distinct] if lowercase else distinct
        self.pairs = np.column_stack([numbers[: len(rows)].repeat(self.sizes), numbers[len(rows) :]])
        """A candidate and a reference, as indices of `texts`, for each reference of each row."""

    def least(self, *keys: Integers | Floats) -> Integers:
        """Each row's pair with the least key. Later keys break ties, and then the order of the references."""
        if len(self.pairs) == len(self._rows):
            return np.arange(len(self._rows))
        ordered = np.lexsort((*reversed(keys), np.arange(len(self._rows)).repeat(self.sizes)))
        return np.asarray(ordered[self.sizes.cumsum() - self.sizes])

    def with_script_notes(self, outcomes: list[Outcome], words: Integers, remedy: str) -> list[Outcome]:
        """The outcomes, with a note for each row whose candidate's `words` are so few that they must be clauses."""
        for i, row in enumerate(self._rows):
            if not row.candidate.isascii() and (notes := script_notes(row.candidate, words[i], remedy)):
                outcomes[i] = replace(outcomes[i], notes=notes)
        return outcomes


def ratio(above: Floats, below: Floats) -> Floats:
    """The quotient, or 0 where `below` is 0. NaN, which marks an unscored row, stays NaN."""
    return above / np.where(below == 0, np.inf, below)


def outcomes_of(counts: Integers) -> list[Outcome]:
    """An outcome for each row of counts [row, statistic]."""
    return list(map(Outcome, map(tuple, counts.tolist())))


def _numbered(items: Iterable[str]) -> tuple[list[str], Integers]:
    """The distinct items, and each item's index among them."""
    numbers = defaultdict[str, int](count().__next__)
    indices = np.fromiter(map(numbers.__getitem__, items), np.int64)
    return list(numbers), indices


class SymbolTexts(NamedTuple):
    """Texts end to end, as small numbers that stand for their characters or words."""

    symbols: Integers
    lengths: Integers

    @classmethod
    def of_characters(cls, texts: Sequence[str]) -> "SymbolTexts":
        codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
        alphabet = np.flatnonzero(np.bincount(codes))
        numbers = np.empty(codes.max(initial=0) + 1, np.int64)
        numbers[alphabet] = np.arange(len(alphabet))
        return cls(numbers[codes], np.fromiter(map(len, texts), np.int64, len(texts)))

    @classmethod
    def of_words(cls, texts: Sequence[Sequence[str]]) -> "SymbolTexts":
        _, symbols = _numbered(chain.from_iterable(texts))
        return cls(symbols, np.fromiter(map(len, texts), np.int64, len(texts)))

    def take(self, chosen: Integers) -> "SymbolTexts":
        """The texts with these indices, in that order."""
        lengths = self.lengths[chosen]
        shifts = self.lengths.cumsum()[chosen] - lengths.cumsum()
        return SymbolTexts(self.symbols[np.arange(lengths.sum()) + shifts.repeat(lengths)], lengths)

    def ngrams(self, orders: int) -> Integers:
        """How many n-grams each text has: [text, order]."""
        return np.asarray(np.maximum(self.lengths[:, None] - np.arange(orders), 0))


class _Counts(NamedTuple):
    """An entry for each distinct n-gram of each text, sorted by group, then n-gram, then text."""

    ngram: Integers
    """Equal for the same n-gram in the same group."""
    group: Integers
    member: Integers
    """The text's place in its group."""
    times: Integers


def shared_ngrams(texts: SymbolTexts, pairs: Integers, orders: int) -> Integers:
    """For each pair of texts' indices, the n-grams of each order that both have: [pair, order]."""
    if len(pairs) > 1 and (pairs[1:, :, None] == pairs[:-1, None, :]).any():
        return _shared_in_groups(texts, pairs, orders)
    shared = np.empty((orders, len(pairs)), np.int64)
    for found, counts in zip(shared, _count(texts.take(pairs.ravel()), np.full(len(pairs), 2), orders), strict=True):
        (first,) = (counts.ngram[1:] == counts.ngram[:-1]).nonzero()
        found[:] = np.bincount(counts.group[first], np.minimum(counts.times[:-1], counts.times[1:])[first], len(pairs))
    return shared.T


def _shared_in_groups(texts: SymbolTexts, pairs: Integers, orders: int) -> Integers:
    """`shared_ngrams` where neighbouring pairs have texts in common, as in consensus or with several references."""
    members, sizes, places = _groups(pairs)
    # Each group has a square of cells, one for each two of its members.
    starts = (sizes**2).cumsum() - sizes**2
    cells = np.zeros((orders, int((sizes**2).sum())), np.int64)
    for found, counts in zip(cells, _count(texts.take(members), sizes, orders), strict=True):
        # Entries for one n-gram are neighbours, so each two of them are some small distance apart.
        first, distance = np.flatnonzero(counts.ngram[1:] == counts.ngram[:-1]), 1
        while len(first):
            group, second = counts.group[first], first + distance
            cell = starts[group] + counts.member[first] * sizes[group] + counts.member[second]
            both = np.minimum(counts.times[first], counts.times[second])
            found += np.bincount(cell, both, len(found)).astype(np.int64)
            first, distance = first[:-1][first[1:] == first[:-1] + 1], distance + 1
    group, one, other = places.T
    shared: Integers = cells.T[starts[group] + np.minimum(one, other) * sizes[group] + np.maximum(one, other)]
    same = one == other
    shared[same] = texts.ngrams(orders)[members[(sizes.cumsum() - sizes)[group[same]] + one[same]]]
    return shared


def clipped_ngrams(texts: SymbolTexts, pairs: Integers, references: Integers, orders: int) -> Integers:
    """The n-grams of each row's candidate that any of its references has: [row, order].

    `references` says how many of the pairs each row has. An n-gram counts at most as often as one reference has it.
    """
    if len(references) == 1 and len(texts.symbols) < _LEAST_SYMBOLS_FOR_ARRAYS:
        return np.array([_clipped_in_python(texts, pairs, orders)])
    if len(pairs) == len(references):
        return shared_ngrams(texts, pairs, orders)
    starts, sizes = references.cumsum() - references, references + 1
    members = np.insert(pairs[:, 1], starts, pairs[starts, 0])
    found = np.zeros((len(sizes), orders), np.int64)
    for order, counts in enumerate(_count(texts.take(members), sizes, orders)):
        first, own = _run_starts(counts.ngram), counts.member == 0
        most = np.maximum.reduceat(np.where(own, 0, counts.times), first)
        clipped = np.minimum(most, np.where(own, counts.times, 0)[first])
        found[:, order] = np.bincount(counts.group[first], clipped, len(sizes))
    return found


def _clipped_in_python(texts: SymbolTexts, pairs: Integers, orders: int) -> list[int]:
    """For one short row, where NumPy's calls would take longer than the counting."""
    symbols, ends = texts.symbols.tolist(), [0, *accumulate(texts.lengths.tolist())]
    each = [symbols[ends[text] : ends[text + 1]] for text in (pairs[0, 0], *pairs[:, 1].tolist())]
    found = []
    for order in range(1, orders + 1):
        ours, *theirs = [Counter(zip(*[text[i:] for i in range(order)], strict=False)) for text in each]
        most = reduce(or_, theirs)
        found.append(sum([min(ours[ngram], most[ngram]) for ngram in ours.keys() & most.keys()]))
    return found


def _groups(pairs: Integers) -> tuple[Integers, Integers, Integers]:
    """Every group's texts end to end, the groups' sizes, and each pair's group and two places in it."""
    members: list[int] = []
    sizes: list[int] = []
    places: list[int] = []
    for linked, texts in _linked(pairs.tolist()):
        if len(linked) < _LEAST_SHARE_OF_PAIRS * len(texts) * (len(texts) - 1) / 2:
            for pair in linked:
                places += len(sizes), 0, 1
                members += pair
                sizes.append(2)
        else:
            for one, other in linked:
                places += len(sizes), texts[one], texts[other]
            members += texts
            sizes.append(len(texts))
    return np.array(members, np.int64), np.array(sizes, np.int64), np.array(places, np.int64).reshape(-1, 3)


def _linked(pairs: Sequence[tuple[int, int]]) -> Iterator[tuple[Sequence[tuple[int, int]], dict[int, int]]]:
    """Runs of pairs that each share a text with an earlier one, with a number for each text of the run."""
    start, texts = 0, dict[int, int]()
    for index, (one, other) in enumerate(pairs):
        if texts and (len(texts) >= _LARGEST_GROUP or (one not in texts and other not in texts)):
            yield pairs[start:index], texts
            start, texts = index, {}
        texts.setdefault(one, len(texts))
        texts.setdefault(other, len(texts))
    if texts:
        yield pairs[start:], texts


def _count(texts: SymbolTexts, sizes: Integers, orders: int) -> Iterator[_Counts]:
    """For each order from 1, the counts of texts that lie in consecutive groups of these sizes."""
    symbols, lengths = texts
    member_bits, symbol_bits = (int(sizes.max(initial=1)) - 1).bit_length(), int(symbols.max(initial=0)).bit_length()
    groups = np.arange(len(sizes)).repeat(sizes)
    member = (np.arange(len(lengths)) - (sizes.cumsum() - sizes)[groups]).repeat(lengths)
    left = lengths.cumsum().repeat(lengths) - np.arange(len(symbols))
    # A key is a prefix and then `shift` bits of symbols. At first the prefix is the group.
    keys, group_of_prefix, shift = groups.repeat(lengths), np.arange(len(sizes)), 0
    for order in range(orders):
        if len(group_of_prefix).bit_length() + shift + symbol_bits + member_bits > _KEY_BITS:
            distinct, keys = np.unique(keys, return_inverse=True)
            group_of_prefix, shift = group_of_prefix[distinct >> shift], 0
        following = symbols[order:]
        keys, shift = keys[: len(following)] << symbol_bits | following, shift + symbol_bits
        entries = (keys << member_bits | member[: len(keys)])[left[: len(keys)] > order]
        entries.sort()
        first = _run_starts(entries)
        distinct, ends = entries[first], np.empty_like(first)
        ends[:-1], ends[-1:] = first[1:], len(entries)
        ngram = distinct >> member_bits
        yield _Counts(ngram, group_of_prefix[ngram >> shift], distinct & (1 << member_bits) - 1, ends - first)


def _run_starts(values: Integers) -> Integers:
    """Where each run of equal values begins."""
    begins = np.empty(len(values), bool)
    begins[:1] = True
    np.not_equal(values[1:], values[:-1], out=begins[1:])
    return begins.nonzero()[0]
