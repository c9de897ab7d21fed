"""Find how much of a model can run in a cheap type, by trying it against fp32 on the built-in sample text."""

from collections.abc import Sequence
from itertools import accumulate, combinations, pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from textgauge.core.metric import Floats
from textgauge.models.encoder import Encoder, Product
from textgauge.models.int8 import Int8Kernel, quantise
from textgauge.models.kernels import Kernel
from textgauge.models.matching import best_matches
from textgauge.models.plan import Plan, float_kernel, passing_fp32
from textgauge.models.scheduler import Scheduler
from textgauge.models.tokenizer import Ids, Tokenizer, sample_texts

# Users are promised 1.5e-3 on average and 1e-2 in any row's F1. The margin is for text unlike the sample.
_MEAN_ERROR, _LARGEST_ERROR = 1e-3, 5e-3
# Rounding moves about one token in a thousand a long way, and a short text has few others to dilute it. So the
# shorter a text, the finer its arithmetic. This depends on the text alone, and never on its neighbours.
LEAST_TOKENS = {"int8": 17, "bf16": 9, "fp16": 0}
_SHARES_SPARED = (0, 1 / 8, 1 / 4, 1 / 2)
# Fixed, so that the plan does not depend on the number of cores.
_BATCHES = 4
_ROWS_KEPT_OF_A_BATCH = 16


def fit(encoder: Encoder, tokenizer: Tokenizer, goal: str, spare: str, scheduler: Scheduler) -> Plan:
    """A plan within the bound with the worst products in the type `spare`.

    Where even half of them are not enough, the plan is fp32 throughout. The encoder is left in any state.
    """
    count = len(encoder.products)
    sample = _Sample(tokenizer, LEAST_TOKENS[goal], scheduler)
    inputs = [_Recorder(product, encoder.device) for product in encoder.products]
    exact = sample.vectors(encoder)

    def prepare(i: int) -> tuple[dict[str, Tensor], float]:
        product, seen = encoder.products[i], inputs[i]
        if not seen.batches:
            return {}, np.inf
        tensors = quantise(product.read(), *seen.mean_and_deviation()) if goal == "int8" else {}
        return tensors, seen.error_of(Int8Kernel(tensors) if tensors else float_kernel(product, goal, encoder.device))

    quantised, errors = zip(*scheduler.map(prepare, range(count)), strict=True)
    worst_first = sorted(range(count), key=lambda i: -errors[i])
    for share in _SHARES_SPARED if sample.pairs else ():
        spared = {*worst_first[: round(share * count)], *(i for i in range(count) if errors[i] == np.inf)}
        if len(spared) > count / 2:
            break
        types = [spare if i in spared else goal for i in range(count)]
        plan = Plan(goal, types, {i: quantised[i] for i in range(count) if types[i] == "int8"})
        plan.apply(encoder)
        if sample.within_bound(sample.vectors(encoder), exact):
            return plan
    return Plan("fp32", ["fp32"] * count)


class _Sample:
    """The sample's texts, and the pairs of them to score."""

    def __init__(self, tokenizer: Tokenizer, least_tokens: int, scheduler: Scheduler) -> None:
        spaced = [" " * tokenizer.wants_leading_space + text for text in sample_texts()]
        texts = sorted(
            (tokenizer.wrap(ids[: tokenizer.room]) for ids in tokenizer.encode(spaced)), key=len, reverse=True
        )
        self._batches: list[Sequence[Ids]] = [texts[i::_BATCHES] for i in range(_BATCHES)]
        ends = accumulate((len(ids) for batch in self._batches for ids in batch), initial=0)
        spans = [slice(start, stop) for start, stop in pairwise(ends) if stop - start >= least_tokens]
        self.pairs = list(combinations(spans, 2))
        self._counted = ~np.isin(np.concatenate([ids for batch in self._batches for ids in batch]), tokenizer.markers)
        self._scheduler = scheduler

    def vectors(self, encoder: Encoder) -> Tensor:
        return functional.normalize(torch.cat(self._scheduler.map(encoder, self._batches)), dim=-1)

    def within_bound(self, vectors: Tensor, exact: Tensor) -> bool:
        errors = np.abs(self._f1(vectors) - self._f1(exact))
        return bool(errors.mean() <= _MEAN_ERROR and errors.max() <= _LARGEST_ERROR)

    def _f1(self, vectors: Tensor) -> Floats:
        sides = [
            best[0, self._counted[span]].mean()
            for pair, matches in zip(self.pairs, best_matches(vectors, self.pairs), strict=True)
            for span, best in zip(pair, matches, strict=True)
        ]
        precision, recall = np.reshape(sides, (-1, 2)).T
        return np.asarray(2 * precision * recall / (precision + recall))


class _Recorder:
    """Runs a product in fp32, and notes what goes into it."""

    def __init__(self, product: Product, device: torch.device) -> None:
        self.batches: list[tuple[Tensor, Tensor, Tensor]] = []
        """Each one's count, sum and sum of squares by channel; and a few of its rows, with their results."""
        self._exact = passing_fp32(product, device)
        product.use(lambda: self._record)

    def _record(self, x: Tensor) -> Tensor:
        y = self._exact(x)
        few = torch.linspace(0, len(x) - 1, _ROWS_KEPT_OF_A_BATCH).long()
        sums = torch.stack([torch.full_like(x[0], len(x)), x.sum(0), x.square().sum(0)])
        self.batches.append((sums.cpu().double(), x[few], y[few]))
        return y

    def mean_and_deviation(self) -> tuple[Tensor, Tensor]:
        # In float64, so that the order in which the batches finished leaves no trace in float32.
        count, total, squares = torch.stack([sums for sums, _, _ in self.batches]).sum(0)
        mean = total / count
        return mean.float(), (squares / count - mean.square()).clamp_min(0).sqrt().float()

    def error_of(self, kernel: Kernel) -> float:
        """The kernel's error on a typical row, relative to that row's result. Infinite where it overflows."""
        errors = torch.cat([(kernel(x) - y).norm(dim=1) / y.norm(dim=1).clamp_min(1e-20) for _, x, y in self.batches])
        return errors.median().item() if errors.isfinite().all() else np.inf
