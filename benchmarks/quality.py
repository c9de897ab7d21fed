"""A metric beside BERTScore: agreement with people on wmt16_da, or how often the better candidate wins on demetr."""

import argparse
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
from workloads import pairs_of, records

import textgauge as tg


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("set", choices=["wmt16_da", "demetr"])
    parser.add_argument("-m", "--metric", default="quality")
    parser.add_argument("--every", type=int, default=1, help="take every Nth row")
    parser.add_argument("--precision", default="fp32")
    flags = parser.parse_args()
    warnings.simplefilter("ignore", tg.TextgaugeWarning)
    rows = sorted(records(flags.data, f"{flags.set}/all")[:: flags.every], key=lambda row: row["references"])
    options = {"metrics": [flags.metric, "bertscore"], "precision": flags.precision}
    if flags.set == "wmt16_da":
        result = tg.score(*zip(*pairs_of(rows), strict=True), **options)
        human, langs = (np.array([row[key] for row in rows]) for key in ("human", "lang"))
        for name in (result.names[0], "bertscore.f1"):
            each = [np.corrcoef(result[name][langs == lang], human[langs == lang])[0, 1] for lang in sorted(set(langs))]
            print(f"{name}: mean Pearson {np.mean(each):.4f} over {len(rows):,} rows, by language {np.round(each, 3)}")
        return
    pairs = [(row[side], row["references"]) for row in rows for side in ("candidate_better", "candidate_worse")]
    result = tg.score(*zip(*pairs, strict=True), **options)
    for name in (result.names[0], "bertscore.f1"):
        wins = defaultdict(list)
        for row, (better, worse) in zip(rows, result[name].reshape(-1, 2), strict=True):
            for severity in ("all", row["severity"]):
                wins[severity].append(better > worse)
        print(name, *(f"{severity} {np.mean(won):.1%} of {len(won)};" for severity, won in sorted(wins.items())))


if __name__ == "__main__":
    main()
