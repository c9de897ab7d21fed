"""Consensus among the nine German-to-English systems of WMT22, judged against references that it never saw."""

import argparse
import random
import statistics
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

from harness import print_table
from workloads import wmt22

import textgauge as tg

JUDGES = {"bleu": "bleu", "chrf": "chrf", "rouge.l": "rouge"}
BERTSCORE = "bertscore:model=distilbert-base-uncased"


def judged(texts: Sequence[str], references: Sequence[str], scores: Sequence[str], threads: int) -> tg.Result:
    return tg.score(texts, references, [JUDGES[name] for name in scores], threads=threads)


def report(
    metric: str, systems: dict[str, list[str]], references: list[str], scores: Sequence[str], **options: object
) -> None:
    pools = list(zip(*systems.values(), strict=True))
    began = time.process_time()
    reranking = tg.rerank(pools, metric=metric, threads=1, **options)
    seconds, summary = time.process_time() - began, reranking.summary
    print(
        f"{metric}: {len(pools):,} rows, {summary['candidates']:,} candidates, "
        f"{len({text for pool in pools for text in pool}):,} distinct, {summary['comparisons']:,} pairs, "
        f"{seconds:.0f} s of CPU"
    )
    chosen = judged(reranking.texts, references, scores, 1)
    results = [judged(texts, references, scores, 1) for texts in systems.values()]
    rows = []
    for name in scores:
        values = [result.summary["scores"][name]["value"] for result in results]
        median, ours = statistics.median_low(values), chosen.summary["scores"][name]["value"]
        change = next(
            c for c in tg.compare(results[values.index(median)], chosen).summary["comparisons"] if c["score"] == name
        )
        lead = f"{change['delta']:+.4g} ({change['low']:+.3g} to {change['high']:+.3g})"
        rows.append([name, *(f"{value:.4g}" for value in (median, max(values), ours)), lead])
    print_table(["judged by", "median system", "best system", "consensus", "lead over the median"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sample", type=int, default=500, help="rows for BERTScore")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", tg.TextgaugeWarning)
    names = sorted(path.stem for path in (arguments.data / "wmt22_text/de-en/systems").glob("*.txt"))
    systems = {name: [text for text, _ in wmt22(arguments.data, name)] for name in names}
    references = [reference for _, reference in wmt22(arguments.data)]
    report("chrf", systems, references, ["bleu", "rouge.l"])

    from textgauge.models.encoder.bert import Bert

    # The first use of a cheap precision checks it on texts of its own, which are not the run's.
    tg.score("A warm-up.", "Warming up.", BERTSCORE, precision="fast", threads=1)
    rows = sorted(random.Random(0).sample(range(len(references)), arguments.sample))
    sample = {name: [texts[row] for row in rows] for name, texts in systems.items()}
    with patch.object(Bert, "__call__", autospec=True, side_effect=Bert.__call__) as encoder:
        report(BERTSCORE, sample, [references[row] for row in rows], list(JUDGES), precision="fast")
    print(f"The encoder read {sum(len(call.args[1]) for call in encoder.call_args_list):,} texts.")


if __name__ == "__main__":
    main()
