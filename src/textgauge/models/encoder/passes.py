"""The steps of a transformer block in plain PyTorch. `cuda/fused.py` has quicker forms of the same steps."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from textgauge.models.encoder.attention import Attend, bf16_runs, plan_attention
from textgauge.models.encoder.base import Linear
from textgauge.models.loading.tokenizer import Ids

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": lambda x: torch.ops.aten.gelu_(x),
    "gelu_tanh": lambda x: torch.ops.aten.gelu_(x, approximate="tanh"),
    "relu": torch.relu_,
}


class LayerNorm(NamedTuple):
    weight: Tensor
    bias: Tensor
    epsilon: float

    def __call__(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, self.weight.shape, self.weight, self.bias, self.epsilon)


class Passes:
    """They run on any device, and give gradients."""

    def attention(self, lengths: Ids, bounds: Tensor) -> Attend:
        """For texts of those lengths. `bounds` [2, row] has the first row of each row's text, and its end."""
        return plan_attention(lengths.tolist(), bounds.device)

    def linear(self, layer: Linear, x: Tensor, activation: str | None = None) -> Tensor:
        """The layer's result, after an activation that may overwrite `x`."""
        return layer(_ACTIVATIONS[activation](x) if activation else x)

    def add_norm(self, norm: LayerNorm, y: Tensor, residual: Tensor) -> Tensor:
        """The norm of their sum, in fp32. It may overwrite `y`."""
        return norm(y.float().add_(residual))


class _Bf16Attention(Passes):
    """The same steps with attention in bf16, for a CPU that has that type."""

    def attention(self, lengths: Ids, bounds: Tensor) -> Attend:
        return bf16_runs(lengths.tolist())


PLAIN_PASSES, BF16_ATTENTION = Passes(), _Bf16Attention()
