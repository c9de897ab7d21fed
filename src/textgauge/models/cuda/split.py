"""Matrix products as accurate as fp32, on the tensor cores, which take only fp16.

An fp32 number is nearly the sum of a high and a low fp16 one. Of the four products of two such sums three matter,
and they are one fp16 product over a tripled inner dimension, summed in fp32.
"""

import torch
from torch import Tensor

from textgauge.models.encoder.float_kernels import Parameters

BALANCE = 32.0
"""Each low half is multiplied by this and its partner divided, so that neither falls among fp16's subnormal numbers."""
TAIL = 64
"""Columns after the three parts. Two of them add the bias, and the rest keep the rows aligned."""


def split_pays(device: torch.device) -> bool:
    """Only on data-centre GPUs are three fp16 products quicker than one in fp32. Older PyTorch cannot sum in fp32."""
    if device.type != "cuda" or not hasattr(torch.ops.aten.mm, "dtype"):
        return False
    major, minor = torch.cuda.get_device_capability(device)
    return (major, minor) == (8, 0) or major in (9, 10)


def split_rows(x: Tensor) -> Tensor:
    """A product's input [row, in] as fp16 [row, 3 * in + TAIL]. The small parts come first, so they round least."""
    high, low = _halves(x)
    tail = x.new_zeros(len(x), TAIL)
    tail[:, 0], tail[:, 1] = 1, 1 / BALANCE
    return torch.cat([low * BALANCE, high / BALANCE, high, tail], dim=1).half()


class SplitKernel:
    """A linear layer from fp32 to fp32."""

    def __init__(self, parameters: Parameters, device: torch.device) -> None:
        weight, bias = parameters
        high, low = _halves(weight.to(device))
        tail = high.new_zeros(len(weight), TAIL)
        if bias is not None:
            bias_high, bias_low = _halves(bias.to(device))
            tail[:, 0], tail[:, 1] = bias_high, bias_low * BALANCE
        self._weight = torch.cat([high / BALANCE, low * BALANCE, high, tail], dim=1).half().T

    def __call__(self, x: Tensor) -> Tensor:
        return self.product(split_rows(x.float()))

    def product(self, rows: Tensor) -> Tensor:
        """The layer's result, from an input that is already split."""
        if not rows.is_cuda:
            return rows.float() @ self._weight.float()
        return torch.mm(rows, self._weight, out_dtype=torch.float32)


def _halves(x: Tensor) -> tuple[Tensor, Tensor]:
    high = x.half().float()
    return high, x - high
