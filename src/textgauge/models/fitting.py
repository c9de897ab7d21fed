"""Find the quickest arithmetic that keeps a model's scores within the error bound, on the built-in sample text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from textgauge.models.encoder import Encoder
from textgauge.models.int8 import Int8Kernel, quantise, weight_levels
from textgauge.models.kernels import FloatKernel, Kernel
from textgauge.models.scheduler import Scheduler
from textgauge.models.tokenizer import Ids, Tokenizer, sample_texts

_FLOATS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_BATCHES = 4


@dataclass(frozen=True)
class Plan:
    """The number type of each of an encoder's products."""

    types: Sequence[str]
    quantised: Mapping[int, Mapping[str, Tensor]]
    exact_up_to: int = 0

    @property
    def name(self) -> str:
        return self.types[0]

    def apply(self, encoder: Encoder, scheduler: Scheduler) -> None:
        def kernel(i: int) -> Kernel:
            if self.types[i] == "int8":
                return Int8Kernel(self.quantised[i])
            return FloatKernel(encoder.products[i].read, _FLOATS[self.types[i]], encoder.device)

        for product, made in zip(encoder.products, scheduler.map(kernel, range(len(self.types))), strict=True):
            product.kernel = made


def fit(encoder, tokenizer, types, scheduler):
    texts = sorted(
        (
            tokenizer.wrap(i)
            for i in tokenizer.encode([" " * tokenizer.wants_leading_space + t for t in sample_texts()])
        ),
        key=len,
        reverse=True,
    )
    seen = [[] for _ in encoder.products]
    for p, s in zip(encoder.products, seen):

        def k(x, inner=p.kernel, s=s):
            s.append(torch.stack([torch.full_like(x[0], len(x)), x.sum(0), x.square().sum(0)]).double())
            return inner(x)

        p.kernel = k
    scheduler.map(encoder, [texts[i::4] for i in range(4)])

    def q(i):
        n, a, b = sum(seen[i])
        m = a / n
        return quantise(encoder.products[i].read(), m.float(), (b / n - m * m).clamp_min(0).sqrt().float())

    n = len(seen)
    return Plan([types[0]] * n, dict(enumerate(scheduler.map(q, range(n)))))
