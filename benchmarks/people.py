"""Agreement with people on PAWS, STS-B and MQM."""

import argparse
import random
import warnings
from collections.abc import Iterator
from pathlib import Path

from harness import print_table
from workloads import records

import textgauge as tg

ENGLISH = {"chrf": "chrf", "bertscore": "bertscore.f1", "quality": "quality", "facts": "facts"}
SETS = {
    "paws/dev": ("en", "auc", ENGLISH),
    "stsb/dev": ("en", "spearman", ENGLISH),
    "mqm_ted21_ende/all": ("de", "kendall", {"chrf": "chrf", "bertscore": "bertscore.f1"}),
}


def measure(data: Path, rows: int, precision: str, cache: str | None) -> Iterator[list[object]]:
    for name, (lang, statistic, scores) in SETS.items():
        every = records(data, name)
        some = random.Random(0).sample(every, min(rows, len(every)))
        candidates, references, human = ([row[key] for row in some] for key in ("candidate", "references", "human"))
        for metric, score in scores.items():
            result = tg.score(candidates, references, metric, lang=lang, precision=precision, cache=cache)
            found = tg.calibrate(result, human, cluster=[texts[0] for texts in references]).summary["scores"][score][
                statistic
            ]
            yield [name, len(some), statistic, score, "{value:.3f} ({low:.3f} to {high:.3f})".format(**found)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--rows", type=int, default=1500, help="a seeded sample of each set")
    parser.add_argument("--precision", default="fast")
    parser.add_argument("--cache", help="a folder to keep scores in")
    flags = parser.parse_args()
    warnings.simplefilter("ignore", tg.TextgaugeWarning)
    rows = measure(flags.data, flags.rows, flags.precision, flags.cache)
    print_table(["set", "rows", "statistic", "score", "value (95% interval)"], rows)


if __name__ == "__main__":
    main()
