"""How often the 95% intervals hold the truth, and how often p < 0.05 with no true change.

python benchmarks/coverage.py [TRIALS]
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from textgauge.stats.interval import ALPHA, changes, jackknife, levels

Generator = np.random.Generator


@dataclass(frozen=True)
class Scores:
    """A kind of score. Two systems' values come from correlated normal numbers, through `shape`."""

    name: str
    shape: Callable[[np.ndarray, float], np.ndarray]
    """A system's values, given the normal numbers and how much worse it is (0 or 1)."""
    differing: float = 1.0
    """The share of units in which the two systems may differ."""
    pooled: bool = False


KINDS = [
    Scores("normal", lambda z, worse: z - 0.2 * worse),
    Scores("lognormal", lambda z, worse: np.exp(z - 0.2 * worse)),
    Scores("like BERTScore, 3% empty", lambda z, worse: np.where(z < -1.88 + 0.1 * worse, 0, 0.9 + 0.03 * z)),
    Scores("pass rate 0.5", lambda z, worse: 1.0 * (z > 0.2 * worse)),
    Scores("pass rate 0.95", lambda z, worse: 1.0 * (z > -1.645 + 0.2 * worse)),
    Scores("pass rate 0.8, 5% of pairs differ", lambda z, worse: 1.0 * (z > -0.84 + 0.3 * worse), differing=0.25),
    Scores("normal, 90% of pairs tied", lambda z, worse: z - 0.3 * worse, differing=0.1),
    Scores("pooled, like WER", lambda z, worse: 0.15 * np.maximum(z + 0.3 + 0.2 * worse, 0), pooled=True),
]


def singly(generator: Generator, rows: int = 200) -> np.ndarray:
    return np.arange(rows)


def equal_clusters(generator: Generator) -> np.ndarray:
    return np.arange(300) // 10


def unequal_clusters(generator: Generator) -> np.ndarray:
    """30 clusters with lognormal sizes: in the median trial, the largest has 20 times the rows of the smallest."""
    return np.repeat(np.arange(30), np.ceil(generator.lognormal(2, 0.8, 30)).astype(int))


DESIGNS = {"200 rows": singly, "30 clusters of 10": equal_clusters, "30 unequal clusters": unequal_clusters}


def draw(kind: Scores, units: np.ndarray, generator: Generator) -> list[np.ndarray]:
    """The statistics of a base, an equal system and a worse one. Half of the variance is the cluster's."""

    def normal() -> np.ndarray:
        return (generator.normal(size=units[-1] + 1)[units] + generator.normal(size=len(units))) / np.sqrt(2)

    first = normal()
    second = 0.6 * first + 0.8 * normal()
    differs = generator.random(len(units)) < kind.differing
    base = kind.shape(first, 0)
    weights = np.ceil(generator.lognormal(2.5, 0.7, len(units))) if kind.pooled else np.ones(len(units))
    systems = [base, *(np.where(differs, kind.shape(second, worse), base) for worse in (0, 1))]
    return [np.column_stack([values * weights, weights]) for values in systems]


def ratio(sums: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return sums[..., :1] / sums[..., 1:]


def truths(kind: Scores) -> tuple[float, float]:
    """The base's value and the worse system's change, by integration."""
    z = np.linspace(-9, 9, 400_001)
    base, worse = (np.average(kind.shape(z, worse), weights=np.exp(-z * z / 2)) for worse in (0, 1))
    return base, kind.differing * (worse - base)


def trials(kind: Scores, design: Callable[[Generator], np.ndarray], count: int) -> Iterator[list[bool]]:
    generator = np.random.default_rng(KINDS.index(kind))
    level, change = truths(kind)
    for _ in range(count):
        units, others = design(generator), design(generator)
        base, equal, worse = map(partial(jackknife, aggregate=ratio, units=units), draw(kind, units, generator))
        equal_apart, worse_apart = (jackknife(s, ratio, -1 - others) for s in draw(kind, others, generator)[1:])
        estimates = [levels(base)[0], changes(base, worse)[0], changes(base, worse_apart)[0]]
        intervals = [estimate.interval() or (-np.inf, np.inf) for estimate in estimates]
        covered = [low <= truth <= high for (low, high), truth in zip(intervals, (level, change, change), strict=True)]
        yield [*covered, *(changes(base, other)[0].p() < ALPHA for other in (equal, equal_apart))]


def rates(kind: Scores, design: Callable[[Generator], np.ndarray], count: int) -> np.ndarray:
    """In percent: the coverage of a level, a paired and an unpaired change; then false alarms, paired and unpaired."""
    return 100 * np.mean(list(trials(kind, design, count)), axis=0)


def any_false_alarm(kind: Scores, systems: int, count: int) -> float:
    """In percent: how often any of several systems that equal the base gets a corrected p below 0.05."""
    generator, alarms = np.random.default_rng(2024), 0
    for _ in range(count):
        base, *others = (
            jackknife(kind.shape(generator.normal(size=(200, 1)), 0), np.divide) for _ in range(systems + 1)
        )
        alarms += any(changes(base, other)[0].p(systems) < ALPHA for other in others)
    return 100 * alarms / count


def main(count: int = 5000) -> None:
    from harness import print_table

    print_table(
        ["data", "scores", "level", "paired", "unpaired", "false alarms, paired", "unpaired"],
        (
            [name, kind.name, *(f"{rate:.1f}" for rate in rates(kind, design, count))]
            for name, design in DESIGNS.items()
            for kind in KINDS
        ),
    )
    print_table(
        ["scores", "any false alarm in 5 systems"],
        ([kind.name, f"{any_false_alarm(kind, 5, count):.1f}"] for kind in (KINDS[0], KINDS[1], KINDS[4])),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
