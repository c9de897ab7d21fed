"""A block's steps as Triton kernels. They need Triton, a C compiler and a recent GPU, and give no gradients."""

from collections.abc import Callable

import torch
from torch import Tensor

from textgauge.models.cuda.split import SplitKernel
from textgauge.models.encoder.attention import Attend
from textgauge.models.encoder.base import Linear
from textgauge.models.encoder.passes import PLAIN_PASSES, LayerNorm, Passes
from textgauge.models.loading.tokenizer import Ids


class FusedPasses(Passes):
    """Which kernels they launch depends on the number of rows alone, so a CUDA graph can record them."""

    def __init__(self) -> None:
        from textgauge.models.cuda import kernels

        self._kernels = kernels

    def attention(self, lengths: Ids, bounds: Tensor) -> Attend:
        return self._kernels.attention(bounds)

    def linear(self, layer: Linear, x: Tensor, activation: str | None = None) -> Tensor:
        kernel = layer.kernel()
        if isinstance(kernel, SplitKernel) and activation in (None, "gelu"):
            return kernel.product(self._kernels.split(x, gelu=activation == "gelu"))
        return super().linear(layer, x, activation)

    def add_norm(self, norm: LayerNorm, y: Tensor, residual: Tensor) -> Tensor:
        return self._kernels.add_norm(y, residual, *norm)


def checked_passes(encode: Callable[[Passes], Tensor], dtype: torch.dtype) -> Passes:
    """The fused passes if a model whose products are in that type gives the same states with them, else the plain."""
    expected = encode(PLAIN_PASSES)
    try:
        fused = FusedPasses()
        error = (encode(fused) - expected).norm() / expected.norm()
    except Exception:  # Without Triton or a compiler, or on a GPU that is too old, it can fail in any way.
        return PLAIN_PASSES
    return fused if error < max(1e-4, 16 * torch.finfo(dtype).eps) else PLAIN_PASSES
