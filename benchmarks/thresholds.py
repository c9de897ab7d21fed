"""How often the thresholds of `calibrate --max-error` break their limit, and how many rows they settle.

Each trial calibrates on clusters drawn from a population, and measures the result on the whole population.
With a folder of public data, the population is the judge's scores on EVOUNA's dev splits.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import print_table
from scipy.special import expit, ndtr
from workloads import records

import textgauge as tg
from textgauge.stats.accept_reject import widest_band

LIMIT = 0.05
CLUSTERS = 40_000
HEADINGS = ["population", "drawn", "over the limit", "no policy", "median settled", "median error"]


@dataclass(frozen=True)
class Population:
    scores: dict[str, np.ndarray]
    good: np.ndarray
    sizes: np.ndarray
    """Of the clusters, whose rows lie together."""


def trials(population: Population, drawn: int, count: int, replace: bool = True, clustered: bool = True) -> list[str]:
    scores, good, sizes = population.scores, population.good, population.sizes
    starts, settled, errors = sizes.cumsum() - sizes, np.zeros(count), np.zeros(count)
    for seed in range(count):
        chosen = np.random.default_rng(seed).choice(len(sizes), drawn, replace=replace)
        members = np.repeat(np.arange(drawn), sizes[chosen])
        rows = starts[chosen][members] + np.arange(len(members)) - np.searchsorted(members, members)
        clusters = members if clustered else np.arange(len(rows))
        if band := widest_band({name: values[rows] for name, values in scores.items()}, good[rows], clusters, LIMIT):
            accepted, rejected = band.decide(scores[band.score])
            settled[seed] = (accepted | rejected).mean()
            errors[seed] = np.where(good, rejected, accepted).mean() / settled[seed]
    shares = np.mean(errors > LIMIT), np.mean(settled == 0), np.median(settled)
    return [*(f"{share:.1%}" for share in shares), f"{np.median(errors[settled > 0]):.1%}" if settled.any() else ""]


def synthetic(count: int) -> Iterator[list[object]]:
    generator = np.random.default_rng(0)

    def shared(sizes: np.ndarray, part: float) -> np.ndarray:
        """Normal, with this part of the variance common to a cluster."""
        common = np.repeat(generator.normal(size=len(sizes)), sizes)
        return part**0.5 * common + (1 - part) ** 0.5 * generator.normal(size=sizes.sum())

    def graded(sizes: np.ndarray, rate: float, gap: float, part: float = 0.5, scores: int = 1) -> Population:
        good = ndtr(shared(sizes, part)) < rate
        return Population({str(i): gap * good + shared(sizes, part) for i in range(scores)}, good, sizes)

    def flat(sizes: np.ndarray, wrong: np.ndarray, scores: int = 1) -> Population:
        """Every band errs at about the same rate, so nearly any policy breaks the limit."""
        good = shared(sizes, 1) > 0
        values = [
            np.where(good ^ np.roll(wrong, 5 * i), 1, -1) * generator.uniform(1, 2, len(good)) for i in range(scores)
        ]
        return Population(dict(zip(map(str, range(scores)), values, strict=True)), good, sizes)

    def errs(sizes: np.ndarray, rate: float = 0.052) -> np.ndarray:
        """Whole clusters, which hold that share of the rows."""
        order = generator.permutation(len(sizes))
        return np.repeat(np.isin(np.arange(len(sizes)), order[sizes[order].cumsum() <= rate * sizes.sum()]), sizes)

    ones, fives = np.full(CLUSTERS, 1), np.full(CLUSTERS, 5)
    uneven = generator.geometric(0.25, CLUSTERS)
    lumpy, rare = (np.where(np.arange(CLUSTERS) % every, 1, size) for every, size in ((50, 30), (1000, 60)))
    usual, together = graded(fives, 0.75, 3), flat(fives, errs(fives))
    score = usual.scores["0"]
    families = [
        ("independent rows, 75% good", graded(ones, 0.75, 3), 1000),
        ("clusters of 5, 75% good", usual, 240),
        ("the same", usual, 2000),
        (
            "the same, as an overconfident probability",
            Population({"0": expit(20 * (score - 2.5))}, usual.good, fives),
            240,
        ),
        ("the same, in whole steps", Population({"0": score.round()}, usual.good, fives), 240),
        ("clusters of 5, 10% good", graded(fives, 0.1, 2), 240),
        ("clusters of 5 copies", graded(fives, 0.75, 3, part=1), 500),
        ("uneven clusters, mean 4", graded(uneven, 0.75, 3), 1000),
        ("10 equally good scores", graded(fives, 0.75, 3, scores=10), 240),
        ("5.2% wrong at any score; independent rows", flat(ones, errs(ones)), 1000),
        ("5.2% wrong; whole clusters of 5", together, 240),
        ("5.2% wrong; whole clusters of 5; 10 scores", flat(fives, errs(fives), scores=10), 240),
        ("5.2% wrong; whole uneven clusters", flat(uneven, errs(uneven)), 1000),
        ("5.2% wrong, all in clusters of 30 among single rows", flat(lumpy, _large(lumpy)), 1000),
    ]
    for name, population, drawn in families:
        yield [name, drawn, *trials(population, drawn, count)]
    yield ["*5.2% wrong; whole clusters of 5, not declared*", 240, *trials(together, 240, count, clustered=False)]
    yield [
        "*5.7% wrong, all in one cluster of 60 in 1,000*",
        240,
        *trials(flat(rare, np.repeat(rare > 1, rare)), 240, count),
    ]


def _large(sizes: np.ndarray, rate: float = 0.052) -> np.ndarray:
    """Whole clusters of the larger kind, which hold that share of the rows."""
    return np.repeat((sizes > 1) & (np.where(sizes > 1, sizes, 0).cumsum() <= rate * sizes.sum()), sizes)


def judged(data: Path, count: int, cache: str | None) -> Iterator[list[object]]:
    rows = sorted(records(data, "evouna_nq/dev") + records(data, "evouna_tq/dev"), key=lambda row: row["question"])
    candidates, references, questions, labels = (
        [row[key] for row in rows] for key in ("candidate", "references", "question", "human")
    )
    result = tg.score(candidates, references, ["judge"], questions=questions, precision="fast", cache=cache)
    sizes = np.unique(questions, return_counts=True)[1]
    population = Population({"judge": result["judge"]}, np.array(labels) == 1, sizes)
    for words, replace in (("without", False), ("with", True)):
        yield [f"{len(sizes)} questions, drawn {words} replacement", 240, *trials(population, 240, count, replace)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder that holds the sets")
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--cache", help="a folder to keep scores in")
    given = parser.parse_args()
    print_table(HEADINGS, judged(given.data, given.trials, given.cache) if given.data else synthetic(given.trials))


if __name__ == "__main__":
    main()
