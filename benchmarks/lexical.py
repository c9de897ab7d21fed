"""The lexical metrics against their peers: the largest difference in a value, and speed on one core."""

import argparse
import csv
import gc
import logging
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest.mock import patch

import jiwer
import numpy as np
import sacrebleu
from harness import print_table
from nltk.translate.meteor_score import meteor_score
from pycocoevalcap.cider.cider import Cider
from rouge_score.rouge_scorer import RougeScorer
from workloads import records, wmt22

import textgauge as tg
from textgauge.analysis.accumulator import Accumulator
from textgauge.core.segments import sentences
from textgauge.metrics.lexical import porter

Texts, References = list[str], list[list[str]]
Peer = Callable[[Texts, References], object]
"""Gives the corpus value, or each row's values."""


def pooled(metric: type, **settings: int) -> Peer:
    return lambda texts, references: metric(**settings).corpus_score(texts, list(zip(*references, strict=True))).score


def rouge(*, stem: bool = False) -> Peer:
    def rows(texts: Texts, references: References) -> object:
        scorer = RougeScorer(["rouge1", "rouge2", "rougeL", "rougeLsum"], use_stemmer=stem)
        return [[part.fmeasure for part in found.values()] for found in map(scorer.score_multi, references, texts)]

    return rows


def meteor(texts: Texts, references: References) -> object:
    return [[meteor_score(map(str.split, some), text.split())] for text, some in zip(texts, references, strict=True)]


def cider(texts: Texts, references: References) -> object:
    return Cider().compute_score(dict(enumerate(references)), {i: [text] for i, text in enumerate(texts)})[1][:, None]


def error_rate(rate: Callable[[Texts, Texts], float]) -> Peer:
    return lambda texts, references: rate([first for first, *_ in references], texts)


def by_line(text: str) -> str:
    return "\n".join(sentences(text))


def timed(call: Callable[[], object]) -> tuple[float, object]:
    """The CPU time and the result. No word is remembered from an earlier call, and intervals are left out."""
    apart, summarise = [], Accumulator.result

    def summarise_apart(*arguments: object, **keywords: object) -> object:
        began = time.process_time()
        result = summarise(*arguments, **keywords)
        apart.append(time.process_time() - began)
        return result

    porter._stem.cache_clear()
    gc.collect()
    with patch.object(Accumulator, "result", summarise_apart):
        began = time.process_time()
        found = call()
        return time.process_time() - began - sum(apart), found


def contest(spec: str, peer: Peer, texts: Texts, references: References, repeats: int) -> list[object]:
    tg.score(texts[:2], references[:2], spec)
    peer(texts[:2], references[:2])
    ours = theirs = float("inf")
    for _ in range(repeats):
        seconds, result = timed(lambda: tg.score(texts, references, spec, threads=1))
        peer_seconds, expected = timed(lambda: peer(texts, references))
        ours, theirs = min(ours, seconds), min(theirs, peer_seconds)
    scores = result.summary["scores"]
    found = np.array([result[name] for name in scores]).T if np.ndim(expected) else scores[spec.split(":")[0]]["value"]
    difference = np.abs(found - np.array(expected)).max()
    return [f"{len(texts):,}", f"{len(texts) / ours:,.0f}", f"{theirs / ours:.1f}x", f"{difference:.0e}"]


def contests(data: Path, only: list[str]) -> Iterator[list[object]]:
    pairs, summeval = wmt22(data), records(data, "summeval/all")
    news = [text for text, _ in pairs], [[reference] for _, reference in pairs]
    summaries, all_references = ([row[key] for row in summeval] for key in ("candidate", "references"))
    workloads = {
        "wmt22": news,
        "summeval, 1 reference": (summaries, [references[:1] for references in all_references]),
        "summeval, 11 references": (summaries[::7], all_references[::7]),
        "summeval, a sentence a line": (
            list(map(by_line, summaries)),
            [[by_line(references[0])] for references in all_references],
        ),
    }
    wmt, first, every, lines = workloads
    for spec, name, peer, workload, repeats in [
        ("bleu", "sacrebleu", pooled(sacrebleu.BLEU), wmt, 5),
        ("chrf", "sacrebleu", pooled(sacrebleu.CHRF), wmt, 3),
        ("chrf:word_order=2", "sacrebleu", pooled(sacrebleu.CHRF, word_order=2), wmt, 3),
        ("ter", "sacrebleu", pooled(sacrebleu.TER), wmt, 1),
        # The default differs on the few rows with accented letters, which rouge-score discards.
        ("rouge", "rouge-score", rouge(), first, 2),
        ("rouge:tokenize=ascii", "rouge-score", rouge(), every, 1),
        ("rouge:tokenize=ascii", "rouge-score", rouge(), lines, 2),
        ("rouge:stem=true,tokenize=ascii", "rouge-score", rouge(stem=True), first, 1),
        ("meteor:synonyms=true,tokenize=none", "NLTK", meteor, wmt, 1),
        ("cider:tokenize=none,lowercase=false", "pycocoevalcap", cider, wmt, 3),
        ("cider:tokenize=none,lowercase=false", "pycocoevalcap", cider, every, 1),
        ("wer:raw=true", "jiwer", error_rate(jiwer.wer), wmt, 9),
        ("cer:raw=true", "jiwer", error_rate(jiwer.cer), wmt, 9),
    ]:
        if not only or spec.split(":")[0] in only:
            yield [f"`{spec}`", name, workload, *contest(spec, peer, *workloads[workload], repeats)]


def official_differences(folder: Path) -> Iterator[float]:
    """How far each BLEU and chrF value is from the one that WMT22 published."""

    def lines(path: Path) -> Texts:
        return path.read_text(encoding="utf-8").removesuffix("\n").split("\n")

    for row in csv.DictReader(lines(folder / "official_scores.tsv"), delimiter="\t"):
        metric, reference = row["metric"].split("-")
        if metric != "COMET":
            pair = folder / row["pair"]
            files = sorted(pair.glob(f"ref.{reference.replace('all', '*')}.txt"))
            references = list(zip(*map(lines, files), strict=True))
            result = tg.score(lines(pair / f"systems/{row['system']}.txt"), references, metric)
            yield abs(result.summary["scores"][metric]["value"] - float(row["score"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="METEOR needs WordNet where NLTK finds it.")
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--only", nargs="+", default=[], help="metrics to time")
    parser.add_argument("--official", action="store_true", help="check WMT22's published scores instead")
    flags = parser.parse_args()
    warnings.simplefilter("ignore", tg.TextgaugeWarning)
    logging.disable()
    if flags.official:
        found = list(official_differences(flags.data / "wmt22_text"))
        print(f"{found.count(0)} of {len(found)} values are equal. The largest difference is {max(found):.0e}.")
    else:
        headings = ["metric", "peer", "texts", "rows", "rows a second", "against the peer", "largest difference"]
        print_table(headings, contests(flags.data, flags.only))


if __name__ == "__main__":
    main()
