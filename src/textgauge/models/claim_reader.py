"""Models that give logits for every token of an input, and for the tokens that start its claims."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from textgauge.core.metric import Floats
from textgauge.core.runtime import Runtime
from textgauge.models.batch_outputs import BatchOutputs
from textgauge.models.device.hardware import working_on
from textgauge.models.device.transfer import to_device
from textgauge.models.encoder.base import Encoder
from textgauge.models.encoder.session import EncoderSession
from textgauge.models.head import Head
from textgauge.models.loading.model import Model
from textgauge.models.pair_inputs import ClaimInput, distinct_inputs


class Logits(NamedTuple):
    """What the model gives for one input."""

    claims: Floats
    """[claim, label]"""
    tokens: Floats
    """[token, output]"""


@dataclass(frozen=True)
class Heads:
    """The layers that turn the last states into logits: one for every token, and one for claims."""

    tokens: Mapping[str, Tensor]
    """`out.weight` and `out.bias`. ModernBERT puts `dense` and `norm` before them, with GELU between."""
    claims: Head | None = None
    epsilon: float = 1e-5

    @classmethod
    def of(cls, tensors: Mapping[str, Tensor], claims: Head) -> "Heads":
        """The heads of a trained model, from its tensors."""
        tokens = {
            name.removeprefix("tokens."): tensor for name, tensor in tensors.items() if name.startswith("tokens.")
        }
        return cls(tokens, claims)

    def to(self, device: torch.device, dtype: torch.dtype) -> "Heads":
        def moved(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
            return {name: tensor.to(device, dtype) for name, tensor in tensors.items()}

        claims = self.claims and Head(moved(self.claims.tensors), self.claims.activation)
        return Heads(moved(self.tokens), claims, self.epsilon)

    def __call__(self, states: Tensor, inputs: Sequence[ClaimInput]) -> tuple[Tensor, Tensor]:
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


def by_input(
    claims: Tensor | NDArray[Any], tokens: Tensor | NDArray[Any], inputs: Sequence[ClaimInput]
) -> list[Logits]:
    """Cut the logits of inputs that were laid end to end into each input's own."""

    def cut(logits: Tensor | NDArray[Any], counts: list[int]) -> list[Floats]:
        values = torch.as_tensor(logits).cpu().numpy().astype(np.float64)
        return np.split(values, np.cumsum(counts[:-1], dtype=np.intp))

    of_claims = cut(claims, [len(one.starts) for one in inputs])
    return list(map(Logits, of_claims, cut(tokens, [len(one.ids) for one in inputs])))


class ClaimReader(EncoderSession):
    """A model with its heads, for the length of one run."""

    def __init__(self, model: Model, heads: Heads, runtime: Runtime) -> None:
        super().__init__(model, model.layers, runtime)
        # On a CPU in float64, so that a result does not depend on its batch.
        self._dtype = torch.float64 if self._device.type == "cpu" else torch.float32
        with working_on(self._device):
            self._heads = heads.to(self._device, self._dtype)

    def start(self, inputs: Sequence[ClaimInput]) -> Callable[[], list[Logits]]:
        """Begin on inputs within the model's limit."""
        if not inputs:
            return list
        distinct, places = distinct_inputs([one.ids for one in inputs])
        unique = [inputs[i] for i in distinct]
        texts = [one.ids for one in unique]
        claims = BatchOutputs([len(one.starts) if self._heads.claims else 0 for one in unique])
        tokens = BatchOutputs([len(ids) for ids in texts])

        def read(encoder: Encoder, batch: Sequence[int]) -> None:
            states = encoder([texts[i] for i in batch])[:, 0]
            of_claims, of_tokens = self._heads(states.to(self._dtype), [unique[i] for i in batch])
            claims.add(batch, of_claims)
            tokens.add(batch, of_tokens)

        wait = self._queue(zip(self._encoders_for(texts), map(len, texts), range(len(texts)), strict=True), read)
        all_claims, all_tokens = claims.fetch(wait, self.then), tokens.fetch(wait, self.then)

        def finish() -> list[Logits]:
            found = by_input(all_claims(), all_tokens(), unique)
            return [found[place] for place in places]

        return finish
