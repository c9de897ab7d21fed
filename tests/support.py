"""Texts, models and an independent BERTScore that several test files use."""

import json
import random
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch

import textgauge as tg
from textgauge.core.metric import Metric, Outcome, Scorer
from textgauge.core.settings import setting

DATA = Path(__file__).parent / "data"
ROOT = Path(__file__).parent.parent
TINY = "google/bert_uncased_L-2_H-128_A-2"
PARTS = ("precision", "recall", "f1")
GOLDENS = json.loads((DATA / "bertscore.json").read_text(encoding="utf-8"))
SHORT_PAIRS = [(row["candidate"], row["references"][0]) for row in GOLDENS["pairs"][:28]]
SIZES = {
    "vocab_size": 30522,
    "hidden_size": 48,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "initializer_range": 0.2,
}
# Few buckets, so that short texts reach those that far distances share.
DEBERTA_V3 = {
    "relative_attention": True,
    "share_att_key": True,
    "pos_att_type": ["p2c", "c2p"],
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
    "position_buckets": 16,
    "max_relative_positions": 32,
}
_WORDS = sorted(
    {word for pair in SHORT_PAIRS[:4] + SHORT_PAIRS[17:20] + SHORT_PAIRS[26:] for word in " ".join(pair).split()}
)


def sentences(count, seed=0, words=(3, 25)):
    generator = random.Random(seed)
    return [" ".join(generator.choices(_WORDS, k=generator.randint(*words))) for _ in range(count)]


def random_model(kind, head=None, **more):
    import transformers

    torch.manual_seed(0)
    wide = {"hidden_dim": 72} if kind == "distilbert" else {"intermediate_size": 72}
    model = (
        (head or transformers.AutoModel)
        .from_config(transformers.AutoConfig.for_model(kind, **SIZES | wide | more))
        .eval()
    )
    for name, parameter in model.named_parameters():
        if "norm" in name.lower() or "bias" in name:
            parameter.data += 0.2 * torch.randn_like(parameter)
    return model


def scored(candidates, references, model=TINY, *, run=None, **settings):
    return tg.score(candidates, references, tg.BERTScore(model=model, **settings), **(run or {}))


def table(result):
    """Precision, recall and F1, by row."""
    return np.array([result[f"bertscore.{part}"] for part in PARTS])


def signature(result):
    return next(iter(result.summary["scores"].values()))["signature"]


def write_rows(path, candidates, references, **columns):
    rows = zip(candidates, references, *columns.values(), strict=True)
    lines = [json.dumps(dict(zip(["candidate", "reference", *columns], row, strict=True))) for row in rows]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


@torch.inference_mode()
def plain_states(model, ids, layer):
    """One text's unit vectors from transformers, with no batch and no padding."""
    states = model(torch.tensor([list(ids)]), output_hidden_states=True).hidden_states[layer][0]
    return torch.nn.functional.normalize(states, dim=1).numpy()


def plain_score(candidate, reference, weights=(None, None)):
    """The paper's formula, over unit vectors whose first and last are special tokens."""
    similarity = candidate @ reference.T
    precision = np.average(similarity.max(1)[1:-1], weights=weights[0])
    recall = np.average(similarity.max(0)[1:-1], weights=weights[1])
    return [precision, recall, 2 * precision * recall / (precision + recall)]


@dataclass(frozen=True, kw_only=True)
class Length(Metric):
    """Candidate characters per reference character, pooled: a metric that needs no model."""

    kind: ClassVar[str] = "length"
    seen: ClassVar[list] = []
    extra: int = setting(0, "Added to each candidate's length.")

    @property
    def width(self):
        return 2

    def aggregate(self, sums, rows):
        return sums[..., :1] / sums[..., 1:]

    def prepare(self, corpus, runtime):
        return _LengthScorer(self)


class _LengthScorer(Scorer):
    chunk_characters = 2000

    def start(self, rows):
        Length.seen.extend(row.id for row in rows)
        return lambda: [Outcome((len(row.candidate) + self.metric.extra, len(row.references[0]))) for row in rows]
