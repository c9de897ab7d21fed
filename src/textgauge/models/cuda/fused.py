"""Whether the Triton kernels can be used. They need Triton, a C compiler and a recent GPU."""

from functools import cache
from importlib import import_module
from types import ModuleType

import torch
from torch import Tensor
from torch.nn import functional

from textgauge.models.encoder.attention import PLAIN, padded_batch


def kernels_for(tensor: Tensor) -> ModuleType | None:
    """The module `kernels`, if it can work on that tensor. It gives no gradients."""
    return _checked(tensor.device) if tensor.is_cuda and not torch.is_grad_enabled() else None


@cache
def _checked(device: torch.device) -> ModuleType | None:
    if torch.cuda.get_device_capability(device) < (8, 0):
        return None
    generator = torch.Generator().manual_seed(0)
    x, y, qkv = (torch.randn(shape, generator=generator).to(device) for shape in ((2, 32), (2, 32), (16, 3, 2, 16)))
    bounds = torch.tensor([[0] * 9 + [9] * 7, [9] * 9 + [16] * 7], device=device)
    try:
        kernels = import_module("textgauge.models.cuda.kernels")
        normed, attended = kernels.add_norm(y, x, x[0], y[0], 1e-5), kernels.attention(bounds)(qkv)
    except Exception:  # A missing compiler or driver library can fail in any way.
        return None
    agrees = torch.allclose(normed, functional.layer_norm(x + y, [32], x[0], y[0], 1e-5), atol=1e-5)
    agrees &= torch.allclose(attended, padded_batch([9, 7], device)(qkv, PLAIN), atol=1e-5)
    return kernels if agrees and hasattr(kernels.tl, "gather") else None
