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

from textgauge.models.device.hardware import cpu
from textgauge.models.encoder.float_kernels import FloatKernel, Kernel, Parameters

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
    outputs, inputs = weight.shape
    tensors = {"bias": torch.zeros(outputs, dtype=torch.float32) if bias is None else bias.clone()}
    # The wide side of a feed-forward layer has no channel that is always huge, and a pass over it is dear.
    if inputs <= outputs:
        column = torch.linalg.vector_norm(weight, dim=0)
        # The floors keep a channel that was quiet in the sample from being magnified.
        spread = deviation.clamp_min(deviation.median() / 2 + 1e-12) / column.clamp_min(column.mean() / 10 + 1e-12)
        tensors |= {"bias": tensors["bias"] + weight @ mean, "gain": spread.rsqrt(), "shift": -mean * spread.rsqrt()}
        weight = weight * spread.sqrt()
    block = math.gcd(inputs, _BLOCK)
    mixed = _mixer(block)(weight.reshape(-1, block)).view(outputs, inputs)
    scale = _largest(mixed) / weight_levels()
    levels = mixed.div_(scale).round_()
    offset = -128 * levels.sum(1, keepdim=True) * scale
    return tensors | {"weight": levels.to(torch.int8), "scale": scale.flatten(), "offset": offset.flatten()}


class Int8Kernel:
    """A linear layer, from what `quantise` made of it."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        outputs, inputs = tensors["weight"].shape
        self._weight = torch.ops.onednn.qlinear_prepack(tensors["weight"], [256, inputs])
        self._scale, self._offset, self._bias = (tensors[key].clone() for key in ("scale", "offset", "bias"))
        self._smoothing = (tensors["shift"].clone(), tensors["gain"].clone()) if "gain" in tensors else None
        self._zeros = torch.zeros(outputs, dtype=torch.int64)
        self._rounding = torch.full((inputs,), _ROUNDING, dtype=torch.float32)
        self._block = math.gcd(inputs, _BLOCK)
        self._mix = _mixer(self._block)

    def __call__(self, x: Tensor) -> Tensor:
        if self._smoothing:
            x = torch.addcmul(self._smoothing[0], x, self._smoothing[1])
        x = self._mix(x.view(-1, self._block)).view(x.shape)
        step = _largest(x).div_(127)
        # Unsigned, because oneDNN has packed the weights for that: signed input runs a thousand times slower.
        levels = torch.addcmul(self._rounding, x, step.reciprocal(), out=x).view(torch.int32).to(torch.uint8)
        y: Tensor = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self._weight, self._scale, self._zeros, self._offset, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self._bias, y, step, out=y)


def _largest(x: Tensor) -> Tensor:
    """Each row's largest magnitude. These two passes are much quicker than `aminmax` or a norm."""
    return torch.maximum(x.amax(1, keepdim=True), x.amin(1, keepdim=True).neg_()).clamp_min_(1e-20)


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
    """On one thread, since on a busy machine threads that share a product can wait far longer than it takes."""
    times, threads = [], torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        for _ in range(5):
            start = time.perf_counter()
            kernel(x)
            times.append(time.perf_counter() - start)
    finally:
        torch.set_num_threads(threads)
    return min(times)
