"""A frozen encoder with small changes that learn, and the weights that they start from.

It runs on the same kernels and streams that scoring uses.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from textgauge.core.errors import ModelError
from textgauge.core.metric import Floats
from textgauge.core.runtime import Runtime
from textgauge.models.device.hardware import choose_device, cpu
from textgauge.models.encoder.base import Linear
from textgauge.models.encoder.float_kernels import FloatKernel, Kernel
from textgauge.models.encoder.scheduler import Scheduler, plan_batches
from textgauge.models.head import Head, label_names, saved_head
from textgauge.models.loading.model import Model
from textgauge.models.loading.tokenizer import Ids
from textgauge.models.loading.tuned import Tuned, head_of
from textgauge.models.precision.selection import build_encoder

Loss = Callable[[Tensor, Tensor], Tensor]
"""Takes outputs and their targets, and gives the loss of each."""
HeadWeights = tuple[dict[str, Tensor], str]
"""A head's tensors, and the activation between its layers."""

_RANK = 16
_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 1024, 12_288


@dataclass(frozen=True, slots=True)
class Example:
    """One input, and the output that the model should give for it."""

    ids: Ids
    signals: Sequence[float]
    target: float
    weight: float = 1.0


class Learner:
    """A model in training. `tensors` holds all that learns, by the names that `models/loading/tuned.py` stores."""

    def __init__(self, base: Model, runtime: Runtime) -> None:
        self._device = device = choose_device(runtime.device)
        self._encoder = build_encoder(base, base.layers, device)
        self._scheduler = Scheduler(device, runtime)
        has_bf16 = cpu().bf16 if device.type == "cpu" else (device.type == "cuda" and torch.cuda.is_bf16_supported())
        self._dtype = torch.bfloat16 if has_bf16 else torch.float32
        self.width = self._encoder.width
        self.tensors: dict[str, Tensor] = {}

    def no_change(self, seed: int) -> dict[str, Tensor]:
        """Changes that leave the base as it is, to start from."""
        generator, tensors = torch.Generator().manual_seed(seed), {}
        for i, product in enumerate(self._encoder.tunable):
            outputs, inputs = product.read()[0].shape
            tensors[f"{i}.down"] = torch.randn(_RANK, inputs, generator=generator).float() / math.sqrt(inputs)
            tensors[f"{i}.up"] = torch.zeros(outputs, _RANK).float()
        return tensors

    def mark_embeddings(self, in_second_text: Sequence[bool]) -> dict[str, Tensor]:
        """An embedding for each token type, to start from: the base's own for that type's half of the pair."""
        assert self._encoder.types is not None
        halves = torch.tensor(in_second_text).long().clamp_max(len(self._encoder.types) - 1)
        return {"types": self._encoder.types.cpu()[halves]}

    def begin_from(
        self, start: Model, new_heads: Callable[[], HeadWeights], in_second_text: Sequence[bool], seed: int
    ) -> None:
        """Go on from a trained model, or begin from a base as it is, with new heads and token types."""
        if isinstance(start, Tuned):
            self.begin(start.tensors, start.head.activation)
        else:
            heads, activation = new_heads()
            self.begin(self.no_change(seed) | heads | self.mark_embeddings(in_second_text), activation)

    def begin(self, tensors: Mapping[str, Tensor], activation: str) -> None:
        """Make copies of these tensors the ones that learn."""
        self.activation = activation
        self.tensors = {name: t.detach().to(self._device, copy=True).requires_grad_() for name, t in tensors.items()}
        self._head: Head = head_of(self.tensors, activation)
        self._encoder.types = self.tensors.get("types", self._encoder.types)
        for product in self._encoder.products:
            product.use(partial(self._kernel, product, None))
        for i, product in enumerate(self._encoder.tunable):
            product.use(partial(self._kernel, product, (self.tensors[f"{i}.down"], self.tensors[f"{i}.up"])))

    def freeze_lower_half(self) -> None:
        """Keep the embeddings and the lower half of the blocks as they are, so that no gradient passes through them."""
        each_block = len(self._encoder.tunable) // self._encoder.depth
        lower = {"types", *map(str, range(self._encoder.depth // 2 * each_block))}
        for name, tensor in self.tensors.items():
            tensor.requires_grad_(name.partition(".")[0] not in lower)

    @torch.no_grad()
    def assign(self, values: Mapping[str, Tensor]) -> None:
        """Overwrite the tensors that learn, in place."""
        for name, tensor in self.tensors.items():
            tensor.copy_(values[name])

    def predict(self, examples: Sequence[Example]) -> Floats:
        """The model's one output for each example."""
        outputs, batches = np.zeros(len(examples)), self._batches([len(example.ids) for example in examples])
        work = torch.no_grad()(lambda batch: self._outputs([examples[i] for i in batch]))
        for batch, found in zip(batches, self._scheduler.map(work, batches, gradients=True), strict=True):
            outputs[batch] = found.cpu().numpy()
        return outputs

    def find_gradients(self, examples: Sequence[Example], loss: Loss) -> float:
        """Set each tensor's gradient of the mean loss, and give that loss."""
        tensors = [tensor for tensor in self.tensors.values() if tensor.requires_grad]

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


def trainable_base(start: Model, what: str) -> Model:
    """The public model under `start`, which our own encoder must be able to run. `what` names what is trained."""
    base = start.base if isinstance(start, Tuned) else start
    if not base.bert:
        raise ModelError(f"{what} cannot be trained on {base.name}. Name a BERT, RoBERTa or DeBERTa-v3 model.")
    return base


def new_head(base: Model, width: int, linear: Sequence[float], trust: float, seed: int) -> HeadWeights:
    """A head that gives a linear function of the signals, plus `trust` times what the base's own head says.

    `linear` is each signal's weight and then the intercept.
    """
    generator = torch.Generator().manual_seed(seed)
    weight, bias = torch.randn(width, width, generator=generator).float() / math.sqrt(width), torch.zeros(width).float()
    out, activation = torch.randn(1, width, generator=generator).float() / width, "tanh"
    inner = {}
    if head := saved_head(base):
        inner = {f"head.{name}": tensor for name, tensor in head.tensors.items() if name.startswith("inner.")}
        weight, bias, activation = head.tensors["hidden.weight"], head.tensors["hidden.bias"], head.activation
        rows = head.tensors["out.weight"]
        names = [name.lower() for name in label_names(base)]
        if len(rows) == 1:
            out = trust * rows
        elif "entailment" in names:
            entailed = rows[names.index("entailment")]
            out = trust * (entailed - (rows.sum(0) - entailed) / (len(rows) - 1))[None]
    *slopes, intercept = linear
    return inner | {
        "head.hidden.weight": functional.pad(weight, (0, len(slopes))),
        "head.hidden.bias": bias,
        "head.out.weight": torch.cat([out, torch.tensor([slopes], dtype=torch.float32)], dim=1),
        "head.out.bias": torch.tensor([intercept], dtype=torch.float32),
    }, activation


def rescaled(tensors: dict[str, Tensor], slope: float, intercept: float) -> dict[str, Tensor]:
    """The same model with its output on another scale."""
    weight, bias = tensors["head.out.weight"], tensors["head.out.bias"]
    return tensors | {"head.out.weight": weight * slope, "head.out.bias": bias * slope + intercept}
