"""What COMET adds to its encoder: hidden states to one vector for each text, and those vectors to a score."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
import torch
import xxhash
from torch import Tensor
from torch.nn import functional

from textgauge.core.runtime import Runtime
from textgauge.models.device.hardware import working_on
from textgauge.models.device.transfer import to_device
from textgauge.models.embedder import Embedder
from textgauge.models.encoder.base import Encoder
from textgauge.models.encoder.packed import Packed
from textgauge.models.loading.model import Model
from textgauge.models.loading.tokenizer import Ids

_EPSILON = 1e-12

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "identity": lambda x: x,
    **{name: getattr(functional, name) for name in ("softplus", "softsign", "mish", "hardtanh", "relu", "gelu")},
}
_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Pooling:
    """A weighted sum of the layers, then a reduction over the tokens."""

    weights: tuple[float, ...]
    """The weights of the embeddings and of each block, up to the last that counts."""
    standardise: bool
    pool: str
    identity: str
    """The stored values that decide all this. The weights themselves depend on the machine's `exp`."""

    @classmethod
    def of(cls, settings: Mapping[str, Any], tensors: Mapping[str, Tensor], layers: int) -> Self:
        layer, pool = settings["layer"], settings["pool"]
        if pool == "default":
            layer, pool = layers, "cls"
        if pool not in ("avg", "max", "cls"):
            raise ValueError(f"its pool is {pool!r}")
        if layer != "mix":
            if not isinstance(layer, int) or not 0 <= layer <= layers:
                raise ValueError(f"its layer is {layer!r}")
            return cls((0.0,) * layer + (1.0,), False, pool, repr([layer, pool]))
        names = ["gamma", *(f"scalar_parameters.{k}" for k in range(layers + 1))]
        gamma, *scalars = (float(tensors[f"layerwise_attention.{name}"]) for name in names)
        sparse, standardise = settings["layer_transformation"] == "sparsemax", bool(settings["layer_norm"])
        shares = _sparsemax(np.array(scalars)) if sparse else torch.tensor(scalars).double().softmax(0).numpy()
        weights = tuple((gamma * np.trim_zeros(shares, "b")).tolist())
        return cls(weights, standardise, pool, repr([gamma, scalars, sparse, standardise, pool]))

    def __call__(self, encoder: Encoder, texts: Packed, padding: Collection[int]) -> Tensor:
        """One vector for each text: [text, width]. Only one layer is held at a time."""
        lengths = texts.lengths.tolist()
        mixed = torch.zeros(sum(lengths), encoder.width, dtype=torch.float32, device=encoder.device)
        for weight, states in zip(self.weights, encoder.layer_by_layer(texts), strict=True):
            if weight:
                mixed += weight * (torch.cat([*map(_standard, states.split(lengths))]) if self.standardise else states)
        if self.pool == "cls":
            return mixed[to_device(texts.starts, mixed.device)]
        # A padding token that a text spells out is passed over, though the mean still divides by it.
        spelt = to_device(np.isin(texts.ids, list(padding)), mixed.device)
        own = mixed.masked_fill_(spelt[:, None], -torch.inf if self.pool == "max" else 0).split(lengths)
        return torch.stack([states.amax(0) if self.pool == "max" else states.mean(0) for states in own])


def _standard(states: Tensor) -> Tensor:
    """The states, standardised by one mean and one variance for the whole text."""
    variance, mean = torch.var_mean(states, correction=0)
    return (states - mean) / (variance + _EPSILON).sqrt()


def _sparsemax(scalars: Any) -> Any:
    """The nearest point whose parts sum to 1 and are not negative (Martins and Astudillo, 2016)."""
    thresholds = (np.sort(scalars)[::-1].cumsum() - 1) / np.arange(1, len(scalars) + 1)
    return np.maximum(scalars - thresholds.max(), 0)


class Pooler(Embedder):
    """Gives one row [1, width] for each text, which must be within the model's limit."""

    def __init__(self, model: Model, pooling: Pooling, runtime: Runtime) -> None:
        self._pooling = pooling
        self._padding = [i for i, text in model.tokenizer.reserved.items() if text in ("<pad>", "[PAD]")]
        super().__init__(model, len(pooling.weights) - 1, runtime)

    def _rows_for(self, texts: Packed) -> Ids:
        return np.ones_like(texts.lengths)

    def _encode(self, encoder: Encoder, inputs: Packed, rows: Ids, vectors: Tensor) -> None:
        pooled = self._pooling(encoder, inputs, self._padding)
        vectors.index_copy_(0, to_device(rows[inputs.starts], self._device), pooled[:, None])


class Estimator:
    """The network from vectors to a score. Raises ValueError or KeyError if the tensors do not fit the settings."""

    def __init__(self, settings: Mapping[str, Any], tensors: Mapping[str, Tensor], width: int, reference: bool) -> None:
        self.reads_reference = reference
        names = [str(settings[key] or "identity").lower() for key in ("activations", "final_activation")]
        if unknown := [name for name in names if name not in _ACTIVATIONS]:
            raise ValueError(f"its activation {unknown[0]} is not one of {', '.join(_ACTIVATIONS)}")
        self._between, self._last = (_ACTIVATIONS[name] for name in names)

        count = max(1, sum(name.startswith("estimator.ff.") and name.endswith(".weight") for name in tensors))
        # An activation and a dropout lie between each two, and are counted too.
        layers = [
            [tensors[f"estimator.ff.{3 * i}.{part}"].detach() for part in ("weight", "bias")] for i in range(count)
        ]
        inputs, digest = width * (6 if reference else 4), xxhash.xxh3_64(repr(names).encode())
        for weight, bias in layers:
            if weight.shape != (len(bias), inputs):
                raise ValueError(f"its head has a layer of shape {tuple(weight.shape)} where {inputs} values come in")
            inputs = len(bias)
            for tensor in (weight, bias):
                digest.update(tensor.float().contiguous().numpy().data)
        if inputs != 1:
            raise ValueError(f"its head gives {inputs} numbers, not one")
        self.identity = digest.hexdigest()
        self._layers_on = cache(lambda device: [[t.to(device, torch.float32) for t in layer] for layer in layers])

    @torch.inference_mode()
    def __call__(self, vectors: Tensor, inputs: Sequence[Sequence[int]]) -> list[float]:
        """A score for each input, which gives the places in `vectors` of a source, a translation and any reference."""
        with working_on(vectors.device):
            blocks = torch.tensor(inputs, device=vectors.device).split(_ROWS_AT_ONCE)
            return torch.cat([self._scores(*vectors[block].unbind(1)) for block in blocks]).tolist()

    def _scores(self, source: Tensor, translation: Tensor, reference: Tensor | None = None) -> Tensor:
        others = [source] if reference is None else [reference, source]
        compared = [part for other in others for part in (translation * other, (translation - other).abs())]
        x = torch.cat([translation, others[0], *compared], dim=1)
        *hidden, last = self._layers_on(x.device)
        for layer in hidden:
            x = self._between(functional.linear(x, *layer))
        return self._last(functional.linear(x, *last))[:, 0]
