"""Rows a second of the other neural metrics on a GPU, and how far their scores are from the CPU's."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from harness import print_table
from workloads import records

import textgauge as tg

_SETS = {"judge": "evouna_nq/train", "facts": "ragtruth/dev", "perplexity": "summeval/all"}
_ROWS_ON_THE_CPU = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("metrics", nargs="*", default=list(_SETS), help="specs")
    parser.add_argument("--device", default="cuda")
    flags = parser.parse_args()
    warnings.simplefilter("ignore", tg.TextgaugeWarning)

    def measure(spec: str, precision: str) -> list[str]:
        rows, seconds = records(flags.data, _SETS[spec.partition(":")[0]]), []
        for _ in range(3):
            began = time.perf_counter()
            result = tg.score(rows, metrics=spec, device=flags.device, precision=precision)
            seconds.append(time.perf_counter() - began)
        exact = tg.score(rows[:_ROWS_ON_THE_CPU], metrics=spec, device="cpu")
        difference = max(
            np.nanmax(np.abs(result[name][:_ROWS_ON_THE_CPU] - exact[name]) / np.maximum(exact[name], 1))
            for name in exact.names
        )
        return [spec, precision, f"{len(rows):,}", f"{len(rows) / min(seconds):,.0f}", f"{difference:.0e}"]

    lines = (measure(spec, precision) for spec in flags.metrics for precision in ("fp32", "fast"))
    print_table(["metric", "precision", "rows", "rows a second", "largest difference from the CPU"], lines)


if __name__ == "__main__":
    main()
