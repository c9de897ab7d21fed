"""Matrix products in floating point, by the quickest kernel that the device has."""

import threading
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from textgauge.models.device.hardware import cpu

Parameters = tuple[Tensor, Tensor | None]
"""A linear layer's weight [out, in] and bias, in fp32 on the CPU."""

Kernel = Callable[[Tensor], Tensor]
"""Rows [n, in] to a new tensor [n, out], of any floating type."""

Product = Callable[[Tensor, Tensor], Tensor]
"""Two matrices x and y to `x @ y.T`."""

_ROWS_WORTH_PACKING = 640


class FloatKernel:
    """A linear layer in one floating type."""

    def __init__(self, parameters: Parameters, dtype: torch.dtype, device: torch.device) -> None:
        weight, bias = parameters
        self._dtype = dtype
        self._weight = weight.to(device, dtype).contiguous()
        self._bias = None if bias is None else bias.to(device, dtype, copy=True)
        self._onednn = device.type == "cpu" and _onednn_works(dtype)
        self._packing, self._rows = threading.Lock(), 0

    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self._dtype)
        if not self._onednn:
            return functional.linear(x, self._weight, self._bias)
        # Packing copies fp32 weights out of their mapped file, which a few texts do not repay. Rows are counted over
        # all calls, since a server's small batches gain most from it.
        self._rows += len(x)
        if self._rows >= _ROWS_WORTH_PACKING or self._dtype != torch.float32:
            with self._packing:
                self._weight = self._weight if self._weight.is_mkldnn else _onednn_pack(self._weight)
        return _onednn_linear(x, self._weight, self._bias)


def onednn_product(dtype: torch.dtype) -> Product | None:
    """The product in that type on the CPU, where oneDNN is quicker at it than PyTorch's own."""
    return (lambda x, y: _onednn_linear(x, y, None)) if _onednn_works(dtype) else None


def _onednn_pack(weight: Tensor) -> Tensor:
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight, _ROWS_WORTH_PACKING)
    return packed


def _onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return product


@cache
def _onednn_works(dtype: torch.dtype) -> bool:
    """Whether to use oneDNN, which reaches the AVX-512 that MKL leaves idle on AMD. With AVX2 alone MKL is as quick.

    PyTorch's calls into it are private, so they must first give the public call's answer.
    """
    if not {torch.float32: cpu().avx512, torch.bfloat16: cpu().bf16, torch.float16: cpu().fp16}[dtype]:
        return False
    generator = torch.Generator().manual_seed(0)
    x, weight = (torch.randint(-2, 3, (rows, 32), generator=generator).to(dtype) for rows in (16, 48))
    bias = torch.arange(48, dtype=dtype)
    # Small whole numbers are exact in every type.
    expected = functional.linear(x.float(), weight.float(), bias.float())
    try:
        return all(torch.equal(_onednn_linear(x, w, bias).float(), expected) for w in (weight, _onednn_pack(weight)))
    except (AttributeError, RuntimeError, TypeError):
        return False
