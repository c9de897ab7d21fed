"""Fit the weights with which `facts` joins its signals, and print them for src/textgauge/metrics/facts/support.py.

It reads summeval, paws and wmt16_da, and plants errors in their good texts. It never reads qags_cnndm or demetr.
"""

import argparse
import gzip
import json
import pickle
import random
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.stats import mannwhitneyu, spearmanr

from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.core.segments import sentences
from textgauge.jobs.train.judge.variants import altered, negated
from textgauge.metrics.facts.inference import Inference
from textgauge.metrics.facts.metric import Facts
from textgauge.metrics.facts.scorer import hearings
from textgauge.metrics.facts.support import COVER_WEIGHTS, WEIGHTS, Trial
from textgauge.models.loading.pool import get_model

CHANCE = random.Random(0)
FOR_COVER = torch.tensor([COVER_WEIGHTS[name] - WEIGHTS[name] for name in WEIGHTS]).double()
Item = tuple[str, Row, float]
"""A set's name, a row and its label. In a set of planted errors, each good row is followed by its damaged copy."""


def read(data: Path, name: str) -> list[dict[str, Any]]:
    with gzip.open(next((data / name).glob("*.jsonl.gz")), "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    CHANCE.shuffle(rows)
    return rows


def damaged(text: str, other: str, kinds: list[str]) -> str:
    """The text with one error. `other` is an unrelated text to borrow from."""
    words, loans = text.split(), other.split()
    long = [i for i, word in enumerate(words) if len(word) > 4 and word.isalpha()] or [0]
    names = [i for i in long if i and words[i].istitle()]
    at, loan = CHANCE.choice(long), CHANCE.choice([word for word in loans if len(word) > 4] or loans)
    phrase = re.search(r" (in|after|with|for|on|at) \w+ \w+", other)
    edits = {
        "drop": [*words[:at], *words[at + 1 :]],
        "add": [*words[:at], loan, *words[at:]],
        "swap": [*words[:at], loan, *words[at + 1 :]],
        "shuffle": CHANCE.sample(words, len(words)),
        "negate": (negated(text, CHANCE) or text).split(),
        "number": altered(text, text, CHANCE).split(),
        "name": [loan.title() if names and i == names[-1] else word for i, word in enumerate(words)],
        "phrase": f"{text.rstrip(' .')}{phrase[0]} .".split() if phrase else words,
    }
    return " ".join(CHANCE.choice([edits[kind] for kind in kinds if edits[kind] != words] or [edits["swap"]]))


def items(data: Path) -> Iterator[Item]:
    summaries = read(data, "summeval")
    faulty = [row for row in summaries if row["human_consistency"] < 4.5][:130]
    for row in faulty + [row for row in summaries if row["human_consistency"] == 5][:130]:
        yield (
            "summeval",
            Row(id="", candidate=row["candidate"], source=row["source"]),
            (row["human_consistency"] - 1) / 4,
        )
    for row, other in zip(summaries[:110], summaries[110:], strict=False):
        # The references after the first are in their writers' own words.
        text = sentences(CHANCE.choice(row["references"][1:]))[0]
        for candidate, label in (
            (text, 1),
            (damaged(text, other["candidate"], ["swap", "negate", "number", "name", "phrase"]), 0),
        ):
            yield "abstractive", Row(id="", candidate=candidate, source=row["source"]), label
    for row in read(data, "paws")[:200]:
        yield "paws", Row(id="", candidate=row["candidate"], references=tuple(row["references"])), row["human"]
    good = [row for row in read(data, "wmt16_da") if row["human"] > 0.7 and len(row["candidate"].split()) > 7]
    for row, other in pairwise(good):
        kinds = ["drop", "drop", "drop", "add", "swap", "shuffle", "negate", "number", "name"]
        for candidate, label in ((row["candidate"], 1), (damaged(row["candidate"], other["candidate"], kinds), 0)):
            yield "translations", Row(id="", candidate=candidate, references=tuple(row["references"])), label


def measure(data: Path, kept: Path) -> list[tuple[str, float, list[np.ndarray]]]:
    """For each row, the inputs of each of its sentences: the candidate's, then those of any reference."""
    heard: list[tuple[str, float, list[list[Trial]]]] = []
    for name, row, label in items(data):
        (hearing,) = hearings(Facts(), row)
        heard.append((name, label, [list(hearing.stated), *([list(hearing.wanted)] if row.references else [])]))
    known = pickle.loads(kept.read_bytes()) if kept.exists() else {}
    pairs = list({t.pair: None for *_, sides in heard for side in sides for t in side}.keys() - known.keys())
    inference = Inference(get_model(Facts.model), None, Runtime(precision="fast"))
    known |= {pair: found.entailment for pair, found in zip(pairs, inference.start(pairs)(), strict=True)}
    inference.classifier.close()
    kept.write_bytes(pickle.dumps(known))
    return [
        (name, label, [np.array([t.inputs(known[t.pair]) for t in side]) for side in sides])
        for name, label, sides in heard
    ]


def scores(sides: list[list[np.ndarray]], weights: torch.Tensor) -> torch.Tensor:
    """The rows' `facts`, as the scorer works it out, in a form that has a gradient."""
    found = []
    for stated, *wanted in sides:
        supports = torch.sigmoid(torch.from_numpy(stated) @ weights)
        supported = (supports.mean() + supports.min()) / 2
        found.append(
            (supported * torch.sigmoid(torch.from_numpy(wanted[0]) @ (weights + FOR_COVER)).mean()).sqrt()
            if wanted
            else supported
        )
    return torch.stack(found).clamp(1e-9, 1 - 1e-9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("kept", type=Path, help="a file to keep the model's outputs in, for the next run")
    given = parser.parse_args()
    rows = measure(given.data, given.kept)
    sets = {
        name: (
            torch.tensor([label for n, label, _ in rows if n == name]).double(),
            [s for n, _, s in rows if n == name],
        )
        for name in dict.fromkeys(name for name, *_ in rows)
    }
    weights = torch.tensor([0.5] + [0.0] * (len(WEIGHTS) - 1), dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.LBFGS([weights], max_iter=40, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        total = 0.002 * weights.square().sum()
        for name, (labels, sides) in sets.items():
            found = scores(sides, weights)
            total = total + torch.nn.functional.binary_cross_entropy(found, labels)
            if name in ("abstractive", "translations"):
                total = total + torch.nn.functional.softplus(found[1::2].logit() - found[::2].logit()).mean()
        total.backward()
        return total

    optimiser.step(loss)
    print(json.dumps(dict(zip(WEIGHTS, weights.detach().numpy().round(2).tolist(), strict=True)), indent=4))
    alone = torch.eye(len(WEIGHTS)).double()[0]
    for title, tried in (
        ("model alone", alone),
        ("shipped", torch.tensor([*WEIGHTS.values()]).double()),
        ("fitted", weights),
    ):
        for name, (labels, sides) in sets.items():
            found, truth = scores(sides, tried).detach().numpy(), labels.numpy()
            good, bad = found[truth == 1], found[truth < 1]
            auc = mannwhitneyu(good, bad).statistic / len(good) / len(bad)
            paired = f", good one wins {np.mean(good > bad):.3f}" if name in ("abstractive", "translations") else ""
            medians = f"medians {np.median(good):.2f} and {np.median(bad):.2f}"
            print(f"{title}, {name}: Spearman {spearmanr(found, truth)[0]:.3f}, AUC {auc:.3f}{paired}, {medians}")


if __name__ == "__main__":
    main()
