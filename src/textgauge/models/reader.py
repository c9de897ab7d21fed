"""Whole inputs to one vector each, for the length of one run."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from textgauge.core.runtime import Runtime
from textgauge.models.encoder import Encoder
from textgauge.models.model import Model
from textgauge.models.running import Running
from textgauge.models.tokenizer import Ids


class Reader(Running):
    """Gives what `Encoder.read_out` does, after the model's last block."""

    def __init__(self, model: Model, runtime: Runtime) -> None:
        super().__init__(model, model.layers, runtime)

    def start(self, texts: Sequence[Ids]) -> Callable[[], Tensor]:
        """Begin on one or more inputs within the model's limit. The call returned gives [input, value] in float64."""
        distinct = list({ids.tobytes(): ids for ids in texts}.values())
        found: dict[bytes, Tensor] = {}

        def read(encoder: Encoder, some: Sequence[Ids]) -> None:
            found.update(zip((ids.tobytes() for ids in some), encoder.read_out(some).cpu().double(), strict=True))

        wait = self._queue(zip(self._encoders_for(distinct), map(len, distinct), distinct, strict=True), read)

        def finish() -> Tensor:
            wait()
            return torch.stack([found[ids.tobytes()] for ids in texts])

        return finish
