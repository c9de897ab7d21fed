"""How often `tg.compare` finds a change between equal systems, where each question is sampled several times.

    python benchmarks/samples.py [TRIALS]

Each system's chance of answering a question rightly is drawn anew, from the same distribution for both. The rows have
no ids. The first figure is with the default clusters, and the second with every row taken to be independent.
"""

import sys
import warnings
from collections.abc import Sequence

import numpy as np

import textgauge as tg

DESIGNS = {
    "10 questions, 30 samples each": [30] * 10,
    "30 questions, 10 samples each": [10] * 30,
    "100 questions, 3 samples each": [3] * 100,
    "60 questions, 1 to 9 samples": [1, 2, 3, 6, 9] * 12,
}


def false_alarms(samples: Sequence[int], trials: int) -> list[float]:
    """In percent."""
    generator, alarms = np.random.default_rng(len(samples)), []
    asked = np.repeat(np.arange(len(samples)), samples)
    questions = [f"Question {number}?" for number in asked]
    for _ in range(trials):
        right = generator.random((2, len(asked))) < generator.beta(2, 1, (2, len(samples)))[:, asked]
        base, new = (
            tg.score(np.where(some, "yes", "no").tolist(), ["yes"] * len(asked), "exact", questions=questions)
            for some in right
        )
        found = (tg.compare(base, new, cluster=cluster, top=0).summary["comparisons"][0] for cluster in (None, "id"))
        alarms.append([entry["change"] is not None for entry in found])
    return (100 * np.mean(alarms, axis=0)).tolist()


def main(trials: int = 2000) -> None:
    from harness import print_table

    warnings.simplefilter("ignore", tg.TextgaugeWarning)
    print_table(
        ["data", "false alarms, by default", "with --cluster id"],
        ([name, *(f"{rate:.1f}" for rate in false_alarms(samples, trials))] for name, samples in DESIGNS.items()),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
