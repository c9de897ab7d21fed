"""How often the intervals of `textgauge calibrate` cover the truth, and how often its tests find what is not there.

With a folder of public data, also its correlations beside SciPy's, and its time beside SciPy's.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from harness import print_table
from scipy import stats
from workloads import records

import textgauge as tg
from textgauge.stats.agreement import (
    CORRELATIONS,
    auc,
    best_threshold,
    held_out_passes,
    held_out_share,
    powered_mean,
    ranks,
    spearman,
    trait_bias,
)
from textgauge.stats.statistic import Interval, auc_interval, correlation_interval, mean_interval, weighted_sum

Shape = Callable[[np.ndarray], np.ndarray]
Table = Iterator[list[object]]
POPULATION = 2_000_000
SCIPY = {"pearson": stats.pearsonr, "spearman": stats.spearmanr, "kendall": stats.kendalltau}
DESIGNS = {"200 rows": (200, 1), "30 clusters": (30, 8)}
generator = np.random.default_rng(0)


def draw(clusters: int, size: int, *correlations: float) -> tuple[np.ndarray, ...]:
    """Clusters, normal quality, and a score for each correlation with it.

    Clusters have uneven sizes about `size`, and hold 40% of the variance of quality and of each score's error.
    """
    members = np.repeat(np.arange(clusters), 1 + generator.geometric(1 / (size - 1), clusters) if size > 1 else 1)
    own, shared = (generator.normal(size=(1 + len(correlations), count)) for count in (len(members), clusters))
    quality, *errors = 0.6**0.5 * own + 0.4**0.5 * shared[:, members]
    return members, quality, *(r * quality + (1 - r * r) ** 0.5 * e for r, e in zip(correlations, errors, strict=True))


def labels(rate: float) -> Shape:
    cut = stats.norm.isf(rate)
    return lambda quality: (quality > cut) * 1.0


def penalties(quality: np.ndarray) -> np.ndarray:
    """Like MQM: 59% are 0, and the rest have a long tail."""
    return -np.ceil(3 * np.maximum(-quality - 0.23, 0) ** 2)


def stars(quality: np.ndarray) -> np.ndarray:
    return np.clip(np.round(quality + 4), 1, 5)


def scipy_auc(scores: np.ndarray, good: np.ndarray) -> float:
    return stats.mannwhitneyu(scores[good == 1], scores[good == 0]).statistic / good.sum() / (1 - good).sum()


def covers(interval: Interval, truth: float) -> float:
    return np.nan if np.isnan(interval.low) else interval.low <= truth <= interval.high


def percents(outcomes: list[list[float]]) -> list[str]:
    return [f"{share:.1%}" for share in np.nanmean(np.array(outcomes, dtype=float), axis=0)]


def ratings(trials: int) -> Table:
    shapes: dict[str, tuple[Shape, Shape]] = {
        "normal": (np.array, np.array),
        "both log-normal": (np.exp, np.exp),
        "log-normal ratings": (np.array, np.exp),
        "1 to 5 stars": (np.array, stars),
        "penalties, 59% tied": (np.array, penalties),
    }
    for name, (scoring, rating) in shapes.items():
        _, quality, score = draw(POPULATION, 1, 0.6)
        truths = {key: measure(scoring(score), rating(quality)).statistic for key, measure in SCIPY.items()}
        for design, sizes in DESIGNS.items():
            outcomes = []
            for _ in range(trials):
                clusters, quality, a, b = draw(*sizes, 0.6, 0.6)
                a, b, human = scoring(a), scoring(b), rating(quality)
                found = {key: measure(a, human, clusters) for key, measure in CORRELATIONS.items()}
                difference = weighted_sum([found["spearman"], spearman(b, human, clusters)], [1, -1])
                length = ranks(quality + generator.normal(size=len(quality)))
                covered = [covers(correlation_interval(found[key]), truths[key]) for key in found]
                outcomes.append([*covered, difference.p < 0.05, trait_bias(a, human, length, clusters)[1] < 0.05])
            yield [name, design, *percents(outcomes)]


def yes_or_no(trials: int) -> Table:
    for correlation, rate in [(0, 0.5), (0.6, 0.5), (0.6, 0.8), (0.9, 0.5), (0.7, 0.95)]:
        label = labels(rate)
        _, quality, scores = draw(POPULATION, 1, correlation)
        scores, good = np.sort(scores), label(quality)[np.argsort(scores)]
        area = scipy_auc(scores, good)
        accuracies = (good.sum() + np.concatenate([[0], (1 - 2 * good).cumsum()])) / POPULATION
        for design, sizes in DESIGNS.items():
            outcomes = []
            for _ in range(trials):
                clusters, quality, a, b = draw(*sizes, correlation, correlation)
                good = label(quality)
                found, right = auc(a, good, clusters), held_out_passes(a, good, clusters) == good
                outcomes.append(
                    [
                        covers(auc_interval(found, int(min(good.sum(), (1 - good).sum()))), area),
                        covers(
                            held_out_share(right * 1.0, np.ones(right.shape), clusters),
                            accuracies[np.searchsorted(scores, best_threshold(a, good))],
                        ),
                        weighted_sum([found, auc(b, good, clusters)], [1, -1]).p < 0.05,
                    ]
                )
            yield [f"AUC {area:.2f}, {rate:.0%} yes", design, *percents(outcomes)]


def judge(right: float, wrong: float) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """One that passes these shares of the right and of the wrong answers."""
    return lambda _, good: (generator.random(len(good)) < np.where(good, right, wrong)) * 1.0


def partly_rated(trials: int) -> Table:
    def on_100(score: np.ndarray, _: np.ndarray) -> np.ndarray:
        return 100 / (1 + np.exp(-score))

    # A stream of its own, so that this table can be rerun without the slower two.
    generator.bit_generator.state = np.random.PCG64(1).state
    cases = {
        "70% yes; a judge passes 97% of yes, 20% of no": (labels(0.7), judge(0.97, 0.2)),
        "95% yes; the same judge": (labels(0.95), judge(0.97, 0.2)),
        "95% yes; a judge passes 99.5% of yes, 5% of no": (labels(0.95), judge(0.995, 0.05)),
        "95% yes; a score from 0 to 100": (labels(0.95), on_100),
        "1 to 5 stars; the same score": (stars, on_100),
        "penalties, 59% tied; the same score": (penalties, on_100),
    }
    for name, (rating, scoring) in cases.items():
        truth, cells = rating(generator.normal(size=POPULATION)).mean(), []
        for sizes, rated in [((2000, 1), 100), ((2000, 1), 300), ((250, 8), 30)]:
            outcomes = []
            for _ in range(trials):
                clusters, quality, score = draw(*sizes, 0.7)
                human = rating(quality)
                estimate = powered_mean(scoring(score, human), np.where(clusters < rated, human, np.nan), clusters)
                outcomes.append([covers(mean_interval(estimate, (clusters < rated).sum(), 1), truth)])
            cells += percents(outcomes)
        yield [name, *cells]


def row_scores(rows: list[dict], metric: str) -> np.ndarray:
    """As in the papers, the mean over a row's references, and the source where there is none. ROUGE is ROUGE-2."""
    targets = [row["references"] or [row["source"]] for row in rows]
    pairs = [(row["candidate"], target) for row, some in zip(rows, targets, strict=True) for target in some]
    result = tg.score(*zip(*pairs, strict=True), metric, threads=1)
    return result["rouge.2" if "rouge.2" in result else "chrf"].reshape(len(rows), -1).mean(axis=1)


def published(data: Path) -> Table:
    aspects = [f"human_{aspect}" for aspect in ("coherence", "consistency", "fluency", "relevance")]
    cases = [
        *((f"wmt{year}_da/all", m, ["human"], "lang") for year in (15, 16) for m in ("chrf", "chrf:word_order=2")),
        *((name, "chrf", ["human"], "") for name in ("mqm_ted21_ende/all", "stsb/dev", "paws/dev")),
        ("qags_cnndm/all", "rouge:stem=true,tokenize=ascii", ["human"], ""),
        ("summeval/all", "rouge:stem=true,tokenize=ascii", aspects, "doc"),
    ]
    for name, metric, columns, by in cases:
        rows = records(data, name)
        scores, slices = row_scores(rows, metric), np.array([row.get(by, "all") for row in rows])
        result = tg.score([row["candidate"] for row in rows], metrics="column:name=it", columns={"it": scores})
        for column in columns:
            human = np.array([row[column] for row in rows])
            ours = tg.calibrate(result, human, by={"slice": slices}).summary["mean_by"]["slice"]["it"]
            parts = [(scores[slices == one], human[slices == one]) for one in set(slices)]
            theirs = (
                {"auc": scipy_auc(scores, human)}
                if "auc" in ours
                else {key: np.nanmean([SCIPY[key](*part).statistic for part in parts]) for key in SCIPY}
            )
            gap = max(abs(ours[key]["value"] - value) for key, value in theirs.items())
            yield [name, column, metric, by, ", ".join(f"{ours[key]['value']:.4f}" for key in theirs), f"{gap:.0e}"]


def speed() -> Table:
    _, quality, score = draw(100_000, 1, 0.6)
    for key, measure in CORRELATIONS.items():
        began = time.process_time()
        correlation_interval(measure(score, quality))
        between = time.process_time()
        SCIPY[key](score, quality)
        yield [key, f"{between - began:.2f}", f"{(between - began) / (time.process_time() - between):.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder of public data sets")
    parser.add_argument("--trials", type=int, default=5000, help="for each cell; 0 skips the simulations")
    flags = parser.parse_args()
    warnings.simplefilter("ignore", tg.TextgaugeWarning)
    warnings.simplefilter("ignore", stats.ConstantInputWarning)
    if flags.trials:
        print_table(["ratings", "sample", *SCIPY, "false 'better'", "false bias"], ratings(flags.trials))
        print_table(["labels", "sample", "AUC", "accuracy", "false 'better'"], yes_or_no(flags.trials))
        print_table(["2,000 rows", "100 rated", "300 rated", "30 clusters rated"], partly_rated(flags.trials))
    if flags.data:
        print_table(
            ["data", "column", "metric", "mean over", "the three, or AUC", "gap to SciPy"], published(flags.data)
        )
        print_table(["100,000 rows", "CPU seconds", "times SciPy's value alone"], speed())


if __name__ == "__main__":
    main()
