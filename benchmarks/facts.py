"""How far `facts` agrees with people on qags_cnndm, and how often it prefers the better candidate on demetr."""

import argparse
from pathlib import Path

import numpy as np
from workloads import records

import textgauge as tg


def qags_cnndm(data: Path, options: dict) -> None:
    rows = records(data, "qags_cnndm/all")
    result = tg.score([row["candidate"] for row in rows], sources=[row["source"] for row in rows], **options)
    agreement = tg.calibrate(result, [row["human"] for row in rows]).summary["scores"][result.names[0]]
    for measure in ("spearman", "pearson"):
        print("qags_cnndm, {}: {value:.3f} ({low:.3f} to {high:.3f})".format(measure, **agreement[measure]), flush=True)


def demetr(data: Path, options: dict) -> None:
    rows = [row for row in records(data, "demetr/all") if row["severity"] == "critical"]
    rows.sort(key=lambda row: row["references"])
    candidates = [row[side] for row in rows for side in ("candidate_better", "candidate_worse")]
    result = tg.score(candidates, [row["references"] for row in rows for _ in range(2)], **options)
    better, worse = result[result.names[0]].reshape(-1, 2).T
    kinds = np.array([row["perturbation"] for row in rows])
    print(f"demetr, critical: the better candidate wins {np.mean(better > worse):.1%} of {len(rows):,}")
    for kind in sorted(set(kinds)):
        print(f"  {kind}: {np.mean((better > worse)[kinds == kind]):.0%}")


SETS = {"qags_cnndm": qags_cnndm, "demetr": demetr}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("-m", "--metric", default="facts")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--cache", help="a folder to keep scores in")
    given = parser.parse_args()
    options = {"metrics": given.metric, "precision": given.precision, "cache": given.cache}

    for name in given.sets:
        SETS[name](given.data, options)


if __name__ == "__main__":
    main()
