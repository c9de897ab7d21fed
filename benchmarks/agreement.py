"""Agreement with people on WMT16 against speed, and the error of cheap arithmetic, for several models."""

import argparse
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import print_table
from workloads import Pairs, pairs_of, records, wmt22

import textgauge as tg
from textgauge.core.spec import parse_spec

MODELS = ["roberta-large", "roberta-base", "distilbert-base-uncased"]


def other_texts(data: Path) -> Pairs:
    """Short answers, captions, paragraphs and German: where rounding errors would behave otherwise than in news."""
    steps = {"evouna_nq/dev": 4, "evouna_tq/dev": 4, "stsb/dev": 3, "summeval/all": 31, "mqm_ted21_ende/all": 70}
    return [pair for name, step in steps.items() for pair in pairs_of(records(data, name)[::step])]


def f1(pairs: Pairs, model: str, precision: str) -> tuple[np.ndarray, str]:
    result = tg.score(*zip(*pairs, strict=True), f"bertscore:model={model}", precision=precision)
    return result["bertscore.f1"], parse_spec(result.summary["scores"]["bertscore.f1"]["signature"])[1]["precision"]


def measure(data: Path, model: str, precisions: list[str]) -> Iterator[list[object]]:
    rated, others = records(data, "wmt16_da/all"), other_texts(data)
    human, langs = (np.array([row[key] for row in rated]) for key in ("human", "lang"))
    exact = None
    for precision in ["fp32", *precisions]:
        f1(wmt22(data)[:20], model, precision)
        began = time.perf_counter()
        scores, used = f1(pairs_of(rated), model, precision)
        rate = len(rated) / (time.perf_counter() - began)
        pearson = np.mean([np.corrcoef(scores[langs == lang], human[langs == lang])[0, 1] for lang in set(langs)])
        scores = np.concatenate([scores, f1(others, model, precision)[0]])
        exact = scores if exact is None else exact
        errors = np.abs(scores - exact)
        shown = [f"{errors.mean():.1e}", f"{errors.max():.1e}"] if precision != "fp32" else ["", ""]
        yield [model, precision, used, f"{pearson:.4f}", f"{rate:.0f}", *shown]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--models", nargs="+", default=MODELS, help="names, with ,layer=N where none is tuned")
    parser.add_argument("--precisions", nargs="*", default=["fast"], help="to compare with fp32")
    flags = parser.parse_args()
    warnings.simplefilter("ignore", tg.TextgaugeWarning)
    print(f"Errors are over {len(records(flags.data, 'wmt16_da/all')) + len(other_texts(flags.data)):,} rows.\n")
    rows = (row for model in flags.models for row in measure(flags.data, model, flags.precisions))
    print_table(["model", "precision", "used", "Pearson", "rows a second", "mean F1 error", "largest"], rows)


if __name__ == "__main__":
    main()
