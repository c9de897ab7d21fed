"""The layers that turn the first token's state into logits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
import xxhash
from torch import Tensor
from torch.nn import functional

from textgauge.core.errors import ModelError
from textgauge.models.loading.errors import unfit
from textgauge.models.loading.model import Model
from textgauge.models.loading.weights import Weights

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"tanh": torch.tanh, "relu": torch.relu, "gelu": functional.gelu}
# How each family's checkpoints name the hidden layer and the output, and what lies between them.
_ROBERTA = ("classifier.dense", "tanh", "classifier.out_proj")
_LAYOUTS = {
    "bert": ("pooler.dense", "tanh", "classifier"),
    "bleurt": ("pooler.dense", "tanh", "classifier"),
    "distilbert": ("pre_classifier", "relu", "classifier"),
    "deberta-v2": ("pooler.dense", "gelu", "classifier"),
    **dict.fromkeys(("roberta", "xlm-roberta", "camembert"), _ROBERTA),
}


@dataclass(frozen=True)
class Head:
    """A hidden layer and an output. Both may read signals, numbers worked out without the model, after their input."""

    tensors: Mapping[str, Tensor]
    """`hidden.weight`, `hidden.bias`, `out.weight` and `out.bias`.

    A BLEURT trained with more layers has `inner.0.weight` and so on between the two, each with ReLU and no signals.
    """
    activation: str

    def __post_init__(self) -> None:
        if self.activation not in _ACTIVATIONS:
            raise ValueError(f"its activation is {self.activation!r}")

    def __call__(self, states: Tensor, signals: Tensor | None = None) -> Tensor:
        def layer(name: str, x: Tensor, signals: Tensor | None = None) -> Tensor:
            x = x if signals is None else torch.cat([x, signals.to(x)], dim=1)
            return functional.linear(x, self.tensors[f"{name}.weight"].to(x), self.tensors[f"{name}.bias"].to(x))

        x = _ACTIVATIONS[self.activation](layer("hidden", states, signals))
        for i in range(sum(name.startswith("inner.") for name in self.tensors) // 2):
            x = layer(f"inner.{i}", x).relu()
        return layer("out", x, signals)


def saved_head(model: Model) -> Head | None:
    """The head of a classifier that our encoder runs. None where the checkpoint has none that we know."""
    layout = _LAYOUTS.get(str(model.config.get("model_type")))
    if not (model.bert and layout) or model.config.get("pooler_hidden_act", "gelu") != "gelu":
        return None
    hidden, activation, out = layout
    weights, tensors = Weights(model.folder), {}
    for ours, theirs in (("hidden", hidden), ("out", out)):
        for part in ("weight", "bias"):
            name = next((name for name in weights.names if f".{name}".endswith(f".{theirs}.{part}")), None)
            if name is None:
                return None
            tensors[f"{ours}.{part}"] = weights[name].float().clone()
    inner = [name for name in weights.names if name.startswith("classifier.inner.")]
    tensors |= {name.removeprefix("classifier."): weights[name].clone() for name in inner}
    width = model.config.get("dim") or model.config.get("hidden_size", 768)
    for layer in ("hidden", *(f"inner.{i}" for i in range(len(inner) // 2)), "out"):
        weight, bias = (tensors.get(f"{layer}.{part}", torch.empty(())) for part in ("weight", "bias"))
        if bias.ndim != 1 or weight.shape != (len(bias), width):
            raise unfit(model.folder, f"the {layer} layer of its head does not take {width} values")
        width = len(bias)
    return Head(tensors, activation)


def label_names(model: Model) -> list[str]:
    """The name of each logit."""
    names = model.config.get("id2label") or {}
    try:
        return [str(names[key]) for key in sorted(names, key=int)]
    except (TypeError, ValueError):
        raise ModelError(f"{model.folder / 'config.json'} has a damaged id2label. Save the model again.") from None


def head_hash(model: Model) -> str:
    """Of the weights that `weights_hash` leaves out."""
    weights, digest = Weights(model.folder), xxhash.xxh3_64()
    for name in sorted(weights.names):
        if {"pooler", "classifier", "pre_classifier"} & set(name.split(".")):
            digest.update(weights[name].detach().float().contiguous().numpy().data)
    return digest.hexdigest()[:8]
