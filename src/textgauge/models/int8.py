"""Matrix products in 8-bit integers.

A few channels of a transformer's activations are huge, and would leave the rest no resolution. Three changes of
basis, each undone in the weights, even them out: each channel's mean is taken away, part of its spread moves into
the weights (SmoothQuant; Xiao et al., 2023), and blocks of channels are mixed by a Hadamard matrix (QuaRot;
Ashkboos et al., 2024). Each token then gets its own scale, so nothing is clipped and no text affects another.
"""

import math
import time
from collections.abc import Mapping
from functools import cache

import torch
from torch import Tensor

from textgauge.models.hardware import cpu
from textgauge.models.kernels import FloatKernel, Kernel, Parameters

_BLOCK = 32
_CPU = torch.device("cpu")
# Adding this to a float rounds it, and leaves it in the lowest byte, offset by 128. A cast is several times slower.
_ROUNDING = 1.5 * 2**23 + 128


def weight_levels() -> int:
    """The largest weight. Without VNNI, two products are summed in 16 bits, which 8-bit weights could saturate."""
    return 127 if cpu().vnni else 63


def quantise(parameters: Parameters, mean: Tensor, deviation: Tensor) -> dict[str, Tensor]:
    """What an `Int8Kernel` needs, from a layer and the mean and standard deviation of each of its inputs."""
    weight, bias = parameters
    usual = deviation.median().clamp_min(1e-6)
    column = weight.square().mean(0).sqrt()
    # The floors keep a channel that was quiet in the sample from being magnified.
    smoothing = (deviation.clamp_min(usual / 2) / column.clamp_min(column.mean() / 10 + 1e-12)).sqrt()
    block = math.gcd(weight.shape[1], _BLOCK)
    mixed = _mixer(block)((weight * smoothing).reshape(-1, block)).view(weight.shape)
    scale = mixed.abs().amax(1).clamp_min(1e-20) / weight_levels()
    return {
        "weight": mixed.div_(scale[:, None]).round_().to(torch.int8),
        "scale": scale,
        "bias": weight @ mean + (0 if bias is None else bias),
        "gain": 1 / smoothing,
        "shift": -mean / smoothing,
    }


class Int8Kernel:
    """A linear layer, from what `quantise` made of it."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        outputs, inputs = tensors["weight"].shape
        self._weight = torch.ops.onednn.qlinear_prepack(tensors["weight"], [512, inputs])
        self._scale, self._bias, self._gain, self._shift = (
            tensors[k].clone() for k in ("scale", "bias", "gain", "shift")
        )
        self._zeros = torch.zeros(outputs, dtype=torch.int64)
        self._rounding = torch.full((inputs,), _ROUNDING, dtype=torch.float32)
        self._block = math.gcd(inputs, _BLOCK)
        self._mix = _mixer(self._block)

    def __call__(self, x: Tensor) -> Tensor:
        x = self._mix(torch.addcmul(self._shift, x, self._gain).view(-1, self._block)).view(x.shape)
        step = torch.maximum(x.amax(1, keepdim=True), x.amin(1, keepdim=True).neg_()).clamp_min_(1e-20).div_(127)
        # Unsigned, because oneDNN has packed the weights for that: signed input runs a thousand times slower.
        levels = torch.addcmul(self._rounding, x, step.reciprocal(), out=x).view(torch.int32).to(torch.uint8)
        y: Tensor = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 128, self._weight, self._scale, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self._bias, y, step, out=y)


@cache
def _mixer(size: int) -> Kernel:
    matrix = torch.ones(1, 1, dtype=torch.float32)
    while len(matrix) < size:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]], dtype=torch.float32), matrix)
    return FloatKernel((matrix / math.sqrt(size), None), torch.float32, _CPU)


@cache
def int8_works() -> bool:
    """Whether PyTorch's private calls into oneDNN give the right answer, from a kernel that is not a slow stand-in."""
    generator = torch.Generator().manual_seed(0)
    x, weight = (torch.randn(rows, 256, generator=generator, dtype=torch.float32) for rows in (64, 256))
    exact = FloatKernel((weight, None), torch.float32, _CPU)
    try:
        kernel = Int8Kernel(quantise((weight, None), x.mean(0), x.std(0)))
        right = (kernel(x) - exact(x)).norm() < 0.05 * exact(x).norm()
    except (AttributeError, RuntimeError, TypeError):
        return False
    # A stand-in is hundreds of times slower, so that even a busy machine cannot blur this.
    return bool(right) and _seconds(kernel, x) < 20 * _seconds(exact, x)


def _seconds(kernel: Kernel, x: Tensor) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        kernel(x)
        times.append(time.perf_counter() - start)
    return min(times)
