"""COMET's head: the vectors of a source, a translation and perhaps a reference to a score."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import torch
import xxhash
from torch import Tensor
from torch.nn import functional

from textgauge.models.device.hardware import working_on

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "identity": lambda x: x,
    **{name: getattr(functional, name) for name in ("softplus", "softsign", "mish", "hardtanh", "relu", "gelu")},
}
_ROWS_AT_ONCE = 512


class Estimator:
    """ValueError or KeyError where the tensors are not the head that the settings describe."""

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
        """Each input gives the places in `vectors` of its source, its translation and any reference."""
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
