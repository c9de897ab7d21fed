"""A frozen encoder with small changes that learn, on the same kernels and streams that scoring uses."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from textgauge.core.metric import Floats
from textgauge.core.runtime import Runtime
from textgauge.models.device.hardware import choose_device, cpu
from textgauge.models.encoder.base import Linear
from textgauge.models.encoder.float_kernels import FloatKernel, Kernel
from textgauge.models.encoder.scheduler import Scheduler, plan_batches
from textgauge.models.head import Head
from textgauge.models.loading.model import Model
from textgauge.models.loading.tokenizer import Ids
from textgauge.models.loading.tuned import head_of
from textgauge.models.precision.selection import build_encoder

Loss = Callable[[Tensor, Tensor], Tensor]
"""Outputs and targets to the loss of each."""

_RANK = 16
_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 1024, 12_288


@dataclass(frozen=True, slots=True)
class Example:
    ids: Ids
    signals: Sequence[float]
    target: float
    weight: float = 1.0


class Learner:
    """`tensors` holds all that learns, by the names that `models/tuned.py` stores."""

    def __init__(self, base: Model, runtime: Runtime) -> None:
        self._device = device = choose_device(runtime.device)
        self._encoder = build_encoder(base, base.layers, device)
        self._scheduler = Scheduler(device, runtime)
        halved = cpu().bf16 if device.type == "cpu" else device.type == "cuda" and torch.cuda.is_bf16_supported()
        self._dtype = torch.bfloat16 if halved else torch.float32
        self.tensors: dict[str, Tensor] = {}

    @property
    def width(self) -> int:
        return self._encoder.width

    @property
    def types(self) -> Tensor | None:
        return self._encoder.types

    def no_change(self, seed: int) -> dict[str, Tensor]:
        """Changes that leave the base as it is, to start from."""
        generator, tensors = torch.Generator().manual_seed(seed), {}
        for i, product in enumerate(self._encoder.tunable):
            outputs, inputs = product.read()[0].shape
            tensors[f"{i}.down"] = torch.randn(_RANK, inputs, generator=generator).float() / math.sqrt(inputs)
            tensors[f"{i}.up"] = torch.zeros(outputs, _RANK).float()
        return tensors

    def begin(self, tensors: Mapping[str, Tensor], activation: str) -> None:
        self.tensors = {name: t.detach().to(self._device, copy=True).requires_grad_() for name, t in tensors.items()}
        self._head: Head = head_of(self.tensors, activation)
        self._encoder.types = self.tensors.get("types", self._encoder.types)
        for product in self._encoder.products:
            product.use(partial(self._kernel, product, None))
        for i, product in enumerate(self._encoder.tunable):
            product.use(partial(self._kernel, product, (self.tensors[f"{i}.down"], self.tensors[f"{i}.up"])))

    @torch.no_grad()
    def assign(self, values: Mapping[str, Tensor]) -> None:
        for name, tensor in self.tensors.items():
            tensor.copy_(values[name])

    def predict(self, examples: Sequence[Example]) -> Floats:
        outputs, batches = np.zeros(len(examples)), self._batches([len(example.ids) for example in examples])
        work = torch.no_grad()(lambda batch: self._outputs([examples[i] for i in batch]))
        for batch, found in zip(batches, self._scheduler.map(work, batches, gradients=True), strict=True):
            outputs[batch] = found.cpu().numpy()
        return outputs

    def find_gradients(self, examples: Sequence[Example], loss: Loss) -> float:
        """Set each tensor's gradient of the mean loss, and give that loss."""
        tensors = list(self.tensors.values())

        @torch.enable_grad()
        def work(batch: list[int]) -> tuple[float, Sequence[Tensor]]:
            share = self._summed_loss([examples[i] for i in batch], loss) / len(examples)
            return share.item(), torch.autograd.grad(share, tensors, materialize_grads=True)

        batches = self._batches([len(example.ids) for example in examples])
        losses, gradients = zip(*self._scheduler.map(work, batches, gradients=True), strict=True)
        for tensor, first, *rest in zip(tensors, *gradients, strict=True):
            tensor.grad = sum(rest, first)
        return float(sum(losses))

    def close(self) -> None:
        self._scheduler.close()

    def _batches(self, lengths: Sequence[int]) -> list[list[int]]:
        streams = self._scheduler.streams
        most = _CPU_BATCH_TOKENS if self._device.type == "cpu" else _GPU_BATCH_TOKENS
        share = math.ceil(sum(lengths) / (streams * math.ceil(sum(lengths) / streams / most)))
        batches = plan_batches(lengths, share + min(lengths) + 16, 1)
        return [sorted(batch, key=lambda i: -lengths[i]) for batch in batches]

    def _summed_loss(self, examples: Sequence[Example], loss: Loss) -> Tensor:
        targets, weights = torch.tensor([(e.target, e.weight) for e in examples]).to(self._device, torch.float32).T
        return torch.dot(loss(self._outputs(examples), targets), weights)

    def _outputs(self, examples: Sequence[Example]) -> Tensor:
        signals = torch.tensor([example.signals for example in examples], dtype=torch.float32, device=self._device)
        return self._head(self._encoder.read_out([example.ids for example in examples]), signals)[:, 0]

    def _kernel(self, product: Linear, change: tuple[Tensor, Tensor] | None) -> Kernel:
        weight, bias = product.read()
        kernels = [FloatKernel(layer, self._dtype, self._device) for layer in ((weight, bias), (weight.T, None))]

        def kernel(x: Tensor) -> Tensor:
            x = x.to(self._dtype)
            y: Tensor = _Frozen.apply(x, *kernels)  # type: ignore[no-untyped-call]
            if change is None:
                return y
            down, up = (tensor.to(self._dtype) for tensor in change)
            return y.addmm_(x @ down.T, up.T)

        return kernel


class _Frozen(torch.autograd.Function):
    """A product whose weights need no gradient, so that both directions can use packed weights."""

    @staticmethod
    def forward(context: Any, x: Tensor, forward: Kernel, backward: Kernel) -> Tensor:
        context.kernel = backward
        return forward(x)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return context.kernel(gradients[0].contiguous()), None, None
