"""Rated candidates with something spoilt, and the ratings that they would get (after Sellam et al., 2020)."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, pstdev, quantiles

from textgauge.jobs.train.synthetic.variants import altered, negated

_Edit = Callable[[list[str], list[str], random.Random], list[str]]


@dataclass(frozen=True, slots=True)
class Rated:
    """A candidate and its reference, with every rating that the pair was given."""

    candidate: str
    reference: str
    ratings: tuple[float, ...]

    @property
    def mean(self) -> float:
        return fmean(self.ratings)


def _place(words: list[str], chance: random.Random) -> int:
    """A random word's place. Long words, which carry the meaning, are likelier."""
    return chance.choices(range(len(words)), [min(len(word), 7) ** 2 for word in words])[0]


def _spliced(new: Callable[[str, str], list[str]]) -> _Edit:
    """An edit that puts `new(word, loan)` in place of one word."""

    def edit(words: list[str], loans: list[str], chance: random.Random) -> list[str]:
        at = _place(words, chance)
        return [*words[:at], *new(words[at], loans[_place(loans, chance)]), *words[at + 1 :]]

    return edit


def _neighbours_swapped(words: list[str], _: list[str], chance: random.Random) -> list[str]:
    at = chance.randrange(len(words) - 1)
    return [*words[:at], words[at + 1], words[at], *words[at + 2 :]]


# Each edit, with what it costs in standard deviations of the ratings.
_EDITS: list[tuple[_Edit, float]] = [
    (_spliced(lambda word, loan: []), 0.6),
    (_spliced(lambda word, loan: []), 0.6),
    (_spliced(lambda word, loan: [loan]), 0.9),
    (_spliced(lambda word, loan: [loan, word]), 0.5),
    (_spliced(lambda word, loan: [word, word]), 0.3),
    (_spliced(lambda word, loan: [word[: len(word) // 2] + word[len(word) // 2 + 1 :]]), 0.25),
    (_neighbours_swapped, 0.4),
    (lambda words, _, chance: words[: chance.randint(len(words) // 3, 2 * len(words) // 3)], 1.5),
    (lambda words, _, chance: chance.sample(words, len(words)), 2.5),
    (lambda words, _, chance: (negated(" ".join(words), chance) or " ".join(words)).split(), 1.3),
    (lambda words, _, chance: altered(" ".join(words), " ".join(words), chance).split(), 0.9),
]
_LEAST_WORDS = 4
_SHARE_AT_THE_ENDS = 0.15


def degraded(rows: Sequence[Rated], count: int, seed: int) -> Iterator[Rated]:
    """Mostly edits of good candidates. The rest pin the scale's ends: a copy, and an unrelated or empty text."""
    chance, means = random.Random(seed), [row.mean for row in rows]
    cuts, spread = quantiles(means, n=50), pstdev(means)
    worst, best = cuts[0], cuts[-1]
    good = [row for row in rows if row.mean >= fmean(means) and len(row.candidate.split()) >= _LEAST_WORDS]
    for _ in range(count if good else 0):
        row, other = chance.choice(good), chance.choice(good)
        if chance.random() < _SHARE_AT_THE_ENDS and other.reference != row.reference:
            ends = [(row.reference, best), (other.candidate, worst), (chance.choice(["", "."]), worst)]
            candidate, rating = chance.choices(ends, [2, 2, 1])[0]
            yield replace(row, candidate=candidate, ratings=(rating,))
            continue
        words = row.candidate.split()
        edits = [(edit(words, other.candidate.split(), chance), cost) for edit, cost in _EDITS]
        edited, cost = chance.choice([(edited, cost) for edited, cost in edits if edited != words])
        yield replace(row, candidate=" ".join(edited), ratings=(max(worst, row.mean - cost * spread),))
