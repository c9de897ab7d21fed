"""The weights that training starts from."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from textgauge.core.errors import ModelError
from textgauge.jobs.train.learner import Learner
from textgauge.models.head import label_names, saved_head
from textgauge.models.loading.model import Model
from textgauge.models.loading.tuned import Tuned

_PLAIN_ACTIVATION = "tanh"


def new_head(
    base: Model, width: int, linear: Sequence[float], trust: float, seed: int
) -> tuple[dict[str, Tensor], str]:
    """A head that gives a linear function of the signals, plus `trust` times what the base's own head says.

    `linear` is each signal's weight and then the intercept. Gives the tensors and the activation between them.
    """
    generator = torch.Generator().manual_seed(seed)
    weight, bias = torch.randn(width, width, generator=generator).float() / math.sqrt(width), torch.zeros(width).float()
    out, activation = torch.randn(1, width, generator=generator).float() / width, _PLAIN_ACTIVATION
    if head := saved_head(base):
        weight, bias, activation = head.tensors["hidden.weight"], head.tensors["hidden.bias"], head.activation
        rows = head.tensors["out.weight"]
        names = [name.lower() for name in label_names(base)]
        if len(rows) == 1:
            out = trust * rows
        elif "entailment" in names:
            entailed = rows[names.index("entailment")]
            out = trust * (entailed - (rows.sum(0) - entailed) / (len(rows) - 1))[None]
    *slopes, intercept = linear
    inner = (
        {f"head.{name}": tensor for name, tensor in head.tensors.items() if name.startswith("inner.")} if head else {}
    )
    return inner | {
        "head.hidden.weight": functional.pad(weight, (0, len(slopes))),
        "head.hidden.bias": bias,
        "head.out.weight": torch.cat([out, torch.tensor([slopes], dtype=torch.float32)], dim=1),
        "head.out.bias": torch.tensor([intercept], dtype=torch.float32),
    }, activation


def rescaled(tensors: dict[str, Tensor], slope: float, intercept: float) -> dict[str, Tensor]:
    """The same model with its output on another scale."""
    weight, bias = tensors["head.out.weight"], tensors["head.out.bias"]
    return tensors | {"head.out.weight": weight * slope, "head.out.bias": bias * slope + intercept}


def mark_embeddings(learner: Learner, in_second_text: Sequence[bool]) -> dict[str, Tensor]:
    """Each mark starts as the base's type for its half of the pair."""
    assert learner.types is not None
    return {"types": learner.types.cpu()[torch.tensor(in_second_text).long().clamp_max(len(learner.types) - 1)]}


def trainable_base(start: Model, what: str) -> Model:
    """The public model under `start`, which our own encoder must be able to run. `what` names what is trained."""
    base = start.base if isinstance(start, Tuned) else start
    if not base.bert:
        raise ModelError(f"{what} cannot be trained on {base.name}. Name a BERT, RoBERTa or DeBERTa-v3 model.")
    return base
