"""How often rerank's default picks the best of five replies to a source. Sources, replies and labels are model-written.

`fit` gives the exponents of jobs/rerank/reply.py, and `test` is never used to choose anything.
"""

import argparse
import random
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

import textgauge as tg
from textgauge.jobs.rerank.reply import EXPONENTS, ReplyMetric
from textgauge.jobs.rerank.reply_scorer import FLOOR
from textgauge.metrics.facts.sources import units_of


def read_rows(name: str, harder: bool) -> list[dict]:
    """Each row's replies are shuffled, and `kinds` says what each is.

    `harder` adds two long and faithful ones: a copy of the source, and all of it that the best reply leaves out.
    """
    rows, chance = [], random.Random(0)
    for block in Path(__file__).with_name(f"replies_{name}.txt").read_text(encoding="utf-8").strip().split("\n\n"):
        texts = dict(line.replace("\\n", "\n").split(": ", 1) for line in block.splitlines())
        row = {"source": texts.pop("source"), "question": texts.pop("question", None)}
        if harder:
            sentences = [unit.text for unit in units_of(row["source"])]
            used = tg.score([texts["best"]] * len(sentences), sentences, "rouge:measure=recall")["rouge.1"]
            texts |= {"copy": row["source"], "rest": " ".join(np.array(sentences)[used < 0.4])}
        kinds = chance.sample(list(texts), len(texts))
        rows.append(row | {"candidates": [texts[kind] for kind in kinds], "kinds": kinds})
    return rows


def fit(rows: list[dict], metric: ReplyMetric, cache: str | None) -> dict[str, float]:
    """A conditional logit with a ridge penalty, scaled so that the largest exponent is 1.

    The best reply should beat all others, and a partial one any that says something false.
    """
    parts = [tg.rerank(rows, metric=metric, score=f"reply.{part}", cache=cache).scores for part in EXPONENTS]
    logs = np.log(np.maximum(np.moveaxis(np.array(parts), 0, -1), FLOOR))
    contests = []
    for row, each in zip(rows, logs, strict=True):
        of_kind = dict(zip(row["kinds"], each, strict=True))
        contests.append(np.array([of_kind.pop("best"), *of_kind.values()]))
        if "partial" in of_kind:
            contests.append(np.array([of_kind[kind] for kind in ("partial", "wrong", "added") if kind in of_kind]))

    def loss(exponents: np.ndarray) -> float:
        return -sum(log_softmax(contest @ exponents)[0] for contest in contests) + 0.05 * exponents @ exponents

    found = minimize(loss, np.ones(len(EXPONENTS)), bounds=[(0, None)] * len(EXPONENTS)).x
    return dict(zip(EXPONENTS, (found / found.max()).round(2).tolist(), strict=True))


def report(label: str, rows: list[dict], **options: object) -> None:
    chosen = Counter(row["kinds"][i] for row, i in zip(rows, tg.rerank(rows, **options).indices, strict=True))
    print(f"{label}: the best in {chosen.pop('best', 0)} of {len(rows)}; otherwise {dict(chosen)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["fit", "test"])
    parser.add_argument("--cache", help="a folder, without which `fit` scores its rows once for each exponent")
    parser.add_argument("--facts-model")
    parser.add_argument("--others", nargs="*", default=[], metavar="SPEC", help="also rerank by these metrics")
    given = parser.parse_args()
    warnings.simplefilter("ignore", tg.TextgaugeWarning)
    metric = ReplyMetric(facts_model=given.facts_model)
    if given.part == "fit":
        print("exponents:", fit(read_rows("fit", True), metric, given.cache))
    report("reply", read_rows(given.part, False), metric=metric, cache=given.cache)
    report("reply, among seven", read_rows(given.part, True), metric=metric, cache=given.cache)
    for spec in given.others:
        report(spec, read_rows(given.part, False), metric=spec, cache=given.cache)


if __name__ == "__main__":
    main()
