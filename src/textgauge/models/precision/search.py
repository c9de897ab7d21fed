"""Find how much of a model can run in a cheap type, by trying it against fp32 on the built-in sample text."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from textgauge.core.metric import Floats
from textgauge.models.encoder.base import Encoder, Linear
from textgauge.models.encoder.float_kernels import Kernel
from textgauge.models.encoder.packed import Packed
from textgauge.models.encoder.scheduler import Scheduler
from textgauge.models.loading.tokenizer import Ids, Tokenizer, sample_texts
from textgauge.models.matching import Embedded, mean_best_cosines
from textgauge.models.precision.int8 import Int8Kernel, quantise
from textgauge.models.precision.plan import Plan, float_kernel, unloaded_fp32


class Bound(NamedTuple):
    """The mean and the largest error in the F1 of the sample's pairs."""

    mean: float
    largest: float

    def holds(self, errors: Floats) -> bool:
        return bool(errors.mean() <= self.mean and errors.max() <= self.largest)


# Users are promised 1.5e-3 on average and 1e-2 in any row's F1. The margin is for text unlike the sample.
_CHEAP_BOUND = Bound(1e-3, 5e-3)
# Split products count as fp32, for which they are promised 1e-5.
_EXACT_BOUND = Bound(2e-6, 5e-6)
# Within this, the built-in trained models' probabilities moved by under 1e-2 on average.
_BOUND_FOR_A_HEAD = Bound(2.5e-3, 2e-2)
# Rounding moves about one token in a thousand a long way, and a short text has few others to dilute it. So the
# shorter a text, the finer its arithmetic. This depends on the text alone, and never on its neighbours.
LEAST_TOKENS = {"int8": 17, "bf16": 9, "fp16": 0, "split": 0}
_SHARES_SPARED = (0, 1 / 8, 1 / 4, 1 / 2)
# Fixed, so that the plan does not depend on the number of cores.
_BATCHES = 4
_ROWS_KEPT_OF_A_BATCH = 16


class Search(NamedTuple):
    """What to look for. The same search on the same model always finds the same plan."""

    goal: str
    spare: str
    """The type for the products that cannot bear the goal."""
    bf16_attention: bool
    """Whether to try attention in bf16 too."""
    for_a_head: bool
    """Whether a wider bound will do if no plan meets the usual one, as only a trained head reads the states."""


def fit(encoder: Encoder, tokenizer: Tokenizer, search: Search, scheduler: Scheduler) -> Plan:
    """The cheapest plan within the bound, with the worst products in the spare type.

    Where even half of them are not enough, the plan is fp32 throughout. The encoder is left in any state.
    """
    goal, bound = search.goal, _EXACT_BOUND if search.goal == "split" else _CHEAP_BOUND
    count = len(encoder.products)
    sample = _SampleTexts(tokenizer, LEAST_TOKENS[goal], scheduler)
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
    good_enough: list[Plan] = []
    for share in _SHARES_SPARED:
        spared = {*worst_first[: round(share * count)], *(i for i in range(count) if errors[i] == np.inf)}
        if len(spared) > count / 2 or not len(sample.pairs):
            break
        types = [search.spare if i in spared else goal for i in range(count)]
        plain = Plan(goal, types, {i: quantised[i] for i in range(count) if types[i] == "int8"})
        for plan in [replace(plain, bf16_attention=True), plain] if search.bf16_attention else [plain]:
            plan.apply(encoder)
            f1_errors = sample.errors(sample.vectors(encoder), exact)
            if bound.holds(f1_errors):
                return plan
            if search.for_a_head and _BOUND_FOR_A_HEAD.holds(f1_errors):
                good_enough.append(plan)
    return good_enough[0] if good_enough else Plan("fp32", ["fp32"] * count)


class _SampleTexts:
    """The sample's texts, and the pairs of them to score."""

    def __init__(self, tokenizer: Tokenizer, least_tokens: int, scheduler: Scheduler) -> None:
        spaced = [f" {text}" if tokenizer.wants_leading_space else text for text in sample_texts()]
        texts = sorted(
            (tokenizer.wrap(ids[: tokenizer.room]) for ids in tokenizer.encode(spaced)), key=len, reverse=True
        )
        self._batches: list[Sequence[Ids]] = [texts[i::_BATCHES] for i in range(_BATCHES)]
        self._texts = packed = Packed.of([ids for batch in self._batches for ids in batch])
        self.pairs = np.array(list(combinations(np.flatnonzero(packed.lengths >= least_tokens), 2)))
        counted = ~np.isin(packed.ids, tokenizer.markers)
        self._weights = counted / packed.for_each_token(np.add.reduceat(counted, packed.starts, dtype=np.int64))
        self._scheduler = scheduler

    def vectors(self, encoder: Encoder) -> Tensor:
        return functional.normalize(torch.cat(self._scheduler.map(encoder, self._batches)), dim=-1)

    def errors(self, vectors: Tensor, exact: Tensor) -> Floats:
        """How far each pair's F1 is from the exact one."""
        return np.abs(self._f1(vectors) - self._f1(exact))

    def _f1(self, vectors: Tensor) -> Floats:
        texts = Embedded(vectors, self._texts.starts, self._texts.lengths)
        precision, recall = mean_best_cosines(texts, self.pairs, self._weights)[:, 0].cpu().numpy().T
        return np.asarray(2 * precision * recall / (precision + recall))


class _Recorder:
    """Runs a product in fp32, and notes what goes into it."""

    def __init__(self, product: Linear, device: torch.device) -> None:
        self.batches: list[tuple[Tensor, Tensor, Tensor]] = []
        """Each one's count, sum and sum of squares by channel; and a few of its rows, with their results."""
        self._exact = unloaded_fp32(product, device)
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
