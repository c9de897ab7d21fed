"""`quality` beside BERTScore: agreement with people, preference for the better of two candidates, and cost."""

import argparse
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from workloads import pairs_of, records, wmt22

import textgauge as tg

Score = Callable[..., tg.Result]


def wmt16_da(flags: argparse.Namespace, score: Score) -> None:
    rows = records(flags.data, "wmt16_da/all")[:: flags.every]
    result = score(*zip(*pairs_of(rows), strict=True), [flags.metric, "bertscore"])
    human, langs = (np.array([row[key] for row in rows]) for key in ("human", "lang"))
    for name in (result.names[0], "bertscore.f1"):
        each = [np.corrcoef(result[name][langs == lang], human[langs == lang])[0, 1] for lang in sorted(set(langs))]
        print(f"{name}: mean Pearson {np.mean(each):.4f} over {len(rows):,} rows, by language {np.round(each, 3)}")


def demetr(flags: argparse.Namespace, score: Score) -> None:
    rows = records(flags.data, "demetr/all")[:: flags.every]
    pairs = [(row[side], row["references"]) for row in rows for side in ("candidate_better", "candidate_worse")]
    result = score(*zip(*pairs, strict=True), [flags.metric, "bertscore"])
    for name in (result.names[0], "bertscore.f1"):
        wins = defaultdict(list)
        for row, (better, worse) in zip(rows, result[name].reshape(-1, 2), strict=True):
            for severity in ("all", row["severity"]):
                wins[severity].append(better > worse)
        print(name, *(f"{severity} {np.mean(won):.1%} of {len(won)};" for severity, won in sorted(wins.items())))


def cost(flags: argparse.Namespace, score: Score) -> None:
    pairs = wmt22(flags.data)
    score(*zip(*pairs[-40:], strict=True), flags.metric)
    for metric in ("bertscore", flags.metric):
        began = time.perf_counter()
        score(*zip(*pairs[:120], strict=True), metric)
        print(f"{metric}: {time.perf_counter() - began:.1f} s for 120 sentences")


def main() -> None:
    measures = {measure.__name__: measure for measure in (wmt16_da, demetr, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("measure", choices=measures)
    parser.add_argument("-m", "--metric", default="quality")
    parser.add_argument("--every", type=int, default=1, help="take every Nth row")
    parser.add_argument("--precision", default="fp32")
    flags = parser.parse_args()
    warnings.simplefilter("ignore", tg.TextgaugeWarning)
    measures[flags.measure](flags, partial(tg.score, precision=flags.precision))


if __name__ == "__main__":
    main()
