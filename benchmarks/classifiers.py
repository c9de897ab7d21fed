"""`judge` and `facts` against a padded transformers loop on the same models and the same inputs."""

import argparse
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from harness import print_table
from workloads import records

import textgauge as tg
from textgauge.core.rows import Row
from textgauge.metrics.facts import layout as facts_layout
from textgauge.metrics.facts.calibration import ClaimCalibration, claim_features
from textgauge.metrics.facts.metric import DEFAULT_FACTS
from textgauge.metrics.facts.tokens import Vocabulary
from textgauge.metrics.facts.trained import TASK as FACTS_TASK
from textgauge.metrics.judge.layout import TASK, lay_out
from textgauge.metrics.judge.marks import mark_answer, preselect
from textgauge.metrics.judge.matching import Context
from textgauge.metrics.judge.metric import DEFAULT_JUDGE
from textgauge.metrics.judge.rules import Text, decide
from textgauge.models.claim_reader import Heads, by_input
from textgauge.models.loading.tokenizer import split_types
from textgauge.models.loading.tuned import Tuned, open_model

BATCH = 16
Peer = Callable[[Sequence[Row]], np.ndarray]


@torch.inference_mode()
def in_batches(
    items: Sequence[Any], length: Callable[[Any], int], run: Callable[[list[Any]], torch.Tensor]
) -> np.ndarray:
    """Sorted by length, which spares the peer most of its padding."""
    order = sorted(range(len(items)), key=lambda i: length(items[i]))
    found = torch.cat([run([items[i] for i in order[at : at + BATCH]]) for at in range(0, len(order), BATCH)])
    return found.double().numpy()[np.argsort(order)]


def plain_encoder(tuned: Tuned) -> Callable[[Sequence[np.ndarray]], torch.Tensor]:
    model = transformers.AutoModel.from_pretrained(tuned.folder, dtype=torch.float32).eval().requires_grad_(False)
    if "types" in tuned.tensors:
        model.embeddings.token_type_embeddings = torch.nn.Embedding.from_pretrained(tuned.tensors["types"])
    layers = [part.dense for at in model.encoder.layer for part in (at.attention.output, at.intermediate, at.output)]
    for i, layer in enumerate(layers):
        if f"{i}.up" in tuned.tensors:
            layer.weight += tuned.tensors[f"{i}.up"] @ tuned.tensors[f"{i}.down"]

    def states_of(texts: Sequence[np.ndarray]) -> torch.Tensor:
        padded = torch.nn.utils.rnn.pad_sequence([torch.from_numpy(ids) for ids in texts], batch_first=True)
        ids, types = map(torch.from_numpy, split_types(padded.numpy()))
        return model(ids, attention_mask=(ids != 0).long(), token_type_ids=types)[0]

    return states_of


def plain_judge() -> Peer:
    tuned = open_model(str(DEFAULT_JUDGE), TASK)
    states_of = plain_encoder(tuned)

    def run(inputs: list[Any]) -> torch.Tensor:
        states = states_of([one.ids for one in inputs])[:, 0]
        return tuned.head(states, torch.tensor([one.signals for one in inputs]))[:, 0].sigmoid()

    def score(rows: Sequence[Row]) -> np.ndarray:
        inputs = []
        for row in rows:
            answer = Text(row.candidate, row.question).shown
            references = [Text(text, row.question, is_reference=True) for text in preselect(answer, row.references, 2)]
            marked = [mark_answer(row.question, answer, text.shown, TASK.inputs) for text in references]
            inputs.append(lay_out(tuned.tokenizer, marked, TASK.inputs))
        chances = in_batches([one for some in inputs for one in some], lambda one: len(one.ids), run)
        return np.maximum.reduceat(chances, np.cumsum([0, *map(len, inputs[:-1])]))

    return score


def for_the_model(rows: list[dict]) -> list[dict]:
    """The rows on which every rule abstains."""

    def is_decided(row: dict, reference: str) -> bool:
        texts = Text(row["candidate"], row["question"]), Text(reference, row["question"], is_reference=True)
        return decide(*texts, Context(row["question"])) is not None

    return [row for row in rows if not any(is_decided(row, text) for text in row["references"])]


def plain_facts() -> Peer:
    tuned = open_model(str(DEFAULT_FACTS), FACTS_TASK)
    states_of, vocabulary = plain_encoder(tuned), Vocabulary(tuned.tokenizer)
    heads, calibration = Heads.of(tuned.tensors, tuned.head), ClaimCalibration.of(tuned.manifest)

    def run(windows: list[facts_layout.Window]) -> torch.Tensor:
        found = []
        for window, states in zip(windows, states_of([window.ids for window in windows]), strict=True):
            (logits,) = by_input(*heads(states[: len(window.ids)], [window.input]), [window.input])
            found.append(calibration.log_support(claim_features(window, logits)).sum())
        return torch.tensor(found)

    def score(rows: Sequence[Row]) -> np.ndarray:
        pairs = facts_layout.prepare([facts_layout.Pair(row.candidate, row.source) for row in rows], vocabulary)
        windows = [facts_layout.windows(pair, vocabulary) for pair in pairs]
        supports = in_batches([window for some in windows for window in some], lambda window: len(window.ids), run)
        return np.exp(np.add.reduceat(supports, np.cumsum([0, *map(len, windows[:-1])])))

    return score


def measure(metric: str, peer: Peer, found: list[dict[str, Any]], precisions: Sequence[str]) -> list[list[object]]:
    rows = [
        Row(
            id="",
            candidate=r["candidate"],
            references=tuple(r["references"]),
            question=r.get("question"),
            source=r.get("source"),
        )
        for r in found
    ]

    def ours(precision: str) -> Peer:
        def score(some: Sequence[Row]) -> np.ndarray:
            texts = [[getattr(row, name) for row in some] for name in ("candidate", "references", "question", "source")]
            return tg.score(*texts[:2], metric, questions=texts[2], sources=texts[3], precision=precision)[metric]

        return score

    table, expected, slowest = [], None, 0.0
    for name, score in {"transformers": peer, **{precision: ours(precision) for precision in precisions}}.items():
        score(rows[:: len(rows) // 4])
        began = time.perf_counter()
        values = score(rows)
        seconds = time.perf_counter() - began
        if expected is None:
            expected, slowest = values, seconds
        errors = np.abs(values - expected)
        table.append(
            [
                metric,
                name,
                f"{len(rows) / seconds:.1f}",
                f"{slowest / seconds:.1f}x",
                f"{errors.mean():.0e}",
                f"{errors.max():.0e}",
            ]
        )
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--precisions", nargs="+", default=["fp32", "fast"])
    flags = parser.parse_args()
    warnings.simplefilter("ignore", tg.TextgaugeWarning)
    table = measure("judge", plain_judge(), for_the_model(records(flags.data, "evouna_nq/dev")[::9]), flags.precisions)
    table += measure("facts", plain_facts(), records(flags.data, "summeval/all")[::67], flags.precisions)
    print_table(["metric", "run by", "rows a second", "speed", "mean difference", "largest"], table)


if __name__ == "__main__":
    main()
