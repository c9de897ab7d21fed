"""Models that give logits for every token of an input, and for the tokens that start its claims."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from textgauge.core.metric import Floats
from textgauge.core.runtime import Runtime
from textgauge.models.device.hardware import working_on
from textgauge.models.device.transfer import to_device
from textgauge.models.encoder.base import Encoder
from textgauge.models.encoder.session import EncoderSession
from textgauge.models.head import Head
from textgauge.models.loading.model import Model
from textgauge.models.loading.tokenizer import Ids


class Input(NamedTuple):
    ids: Ids
    starts: Sequence[int] = ()
    """Where each claim's verdict is read."""


class Logits(NamedTuple):
    claims: Floats
    """[claim, label]"""
    tokens: Floats
    """[token, output]"""


@dataclass(frozen=True)
class Heads:
    tokens: Mapping[str, Tensor]
    """`out.weight` and `out.bias`. ModernBERT puts `dense` and `norm` before them, with GELU between."""
    claims: Head | None = None
    epsilon: float = 1e-5

    @classmethod
    def of(cls, tensors: Mapping[str, Tensor], claims: Head) -> "Heads":
        """From a trained model's tensors."""
        return cls({name[7:]: tensor for name, tensor in tensors.items() if name.startswith("tokens.")}, claims)

    def to(self, device: torch.device, dtype: torch.dtype) -> "Heads":
        def moved(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
            return {name: tensor.to(device, dtype) for name, tensor in tensors.items()}

        claims = self.claims and Head(moved(self.claims.tensors), self.claims.activation)
        return Heads(moved(self.tokens), claims, self.epsilon)

    def __call__(self, states: Tensor, inputs: Sequence[Input]) -> tuple[Tensor, Tensor]:
        """The logits of all claims and of all tokens, from the states [token, width] of inputs laid end to end."""
        firsts = np.cumsum([0, *(len(one.ids) for one in inputs)]).tolist()
        rows = [first + start for first, one in zip(firsts, inputs, strict=False) for start in one.starts]
        claims = self.claims(states[to_device(np.array(rows, np.int64), states.device)]) if self.claims else states[:0]
        own = self.tokens
        if "dense.weight" in own:
            hidden = functional.gelu(functional.linear(states, own["dense.weight"], own.get("dense.bias")))
            states = functional.layer_norm(
                hidden, hidden.shape[1:], own["norm.weight"], own.get("norm.bias"), self.epsilon
            )
        return claims, functional.linear(states, own["out.weight"], own.get("out.bias"))


def by_input(claims: Tensor, tokens: Tensor, inputs: Sequence[Input]) -> list[Logits]:
    sizes = ([len(one.starts) for one in inputs], [len(one.ids) for one in inputs])
    each = (
        np.split(logits.cpu().numpy().astype(np.float64), np.cumsum(counts[:-1], dtype=np.intp))
        for logits, counts in zip((claims, tokens), sizes, strict=True)
    )
    return [Logits(*both) for both in zip(*each, strict=True)]


class ClaimReader(EncoderSession):
    def __init__(self, model: Model, heads: Heads, runtime: Runtime) -> None:
        super().__init__(model, model.layers, runtime)
        # On a CPU in float64, so that a result does not depend on its batch.
        self._dtype = torch.float64 if self._device.type == "cpu" else torch.float32
        with working_on(self._device):
            self._heads = heads.to(self._device, self._dtype)

    def start(self, inputs: Sequence[Input]) -> Callable[[], list[Logits]]:
        """Begin on inputs within the model's limit."""
        if not inputs:
            return list
        distinct = list({one.ids.tobytes(): one for one in inputs}.values())
        batches: list[tuple[Sequence[Input], tuple[Tensor, Tensor]]] = []

        def read(encoder: Encoder, some: Sequence[Input]) -> None:
            states = encoder([one.ids for one in some])[:, 0]
            batches.append((some, self._heads(states.to(self._dtype), some)))

        texts = [one.ids for one in distinct]
        wait = self._queue(zip(self._encoders_for(texts), map(len, texts), distinct, strict=True), read)

        def gather(head: int) -> Tensor:
            wait()
            return torch.cat([logits[head] for _, logits in batches])

        claims, tokens = self.then(lambda: gather(0)), self.then(lambda: gather(1))

        def finish() -> list[Logits]:
            gathered = claims(), tokens()
            order = [one for some, _ in batches for one in some]
            found = dict(zip((one.ids.tobytes() for one in order), by_input(*gathered, order), strict=True))
            return [found[one.ids.tobytes()] for one in inputs]

        return finish
