"""Whole inputs to one vector each, for the length of one run."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from textgauge.core.runtime import Runtime
from textgauge.models.encoder import Encoder
from textgauge.models.model import Model
from textgauge.models.running import Running
from textgauge.models.scheduler import Job
from textgauge.models.tokenizer import Ids


class Reader(Running):
    """Gives what `Encoder.read_out` does, after the model's last block."""

    def __init__(self, model: Model, runtime: Runtime) -> None:
        super().__init__(model, model.layers, runtime)

    def start(self, texts: Sequence[Ids]) -> Callable[[], Tensor]:
        """Begin on one or more inputs within the model's limit. The call returned gives [input, value] in float64."""
        distinct = {ids.tobytes(): ids for ids in texts}
        found: dict[bytes, Tensor] = {}
        work: dict[tuple[Encoder, int], list[Ids]] = {}
        for ids, encoder in zip(distinct.values(), self._encoders_for(list(distinct.values())), strict=True):
            work.setdefault((encoder, encoder.shape_for(len(ids))), []).append(ids)

        def read(encoder: Encoder, some: Sequence[Ids], batch: list[int]) -> None:
            vectors = encoder.read_out([some[i] for i in batch]).cpu().double()
            found.update(zip((some[i].tobytes() for i in batch), vectors, strict=True))

        wait = self._scheduler.submit(
            [
                Job([len(ids) for ids in some], partial(read, encoder, some), encoder.cpu_batch_tokens)
                for (encoder, _), some in work.items()
            ]
        )

        def finish() -> Tensor:
            wait()
            return torch.stack([found[ids.tobytes()] for ids in texts])

        return finish
