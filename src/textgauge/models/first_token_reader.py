"""Whole inputs to one vector each, for the length of one run."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from textgauge.core.runtime import Runtime
from textgauge.models.encoder.base import Encoder
from textgauge.models.encoder.session import EncoderSession
from textgauge.models.loading.model import Model
from textgauge.models.loading.tokenizer import Ids


class Reader(EncoderSession):
    """Gives what `Encoder.read_out` does, after the model's last block."""

    def __init__(self, model: Model, runtime: Runtime) -> None:
        super().__init__(model, model.layers, runtime)

    def start(self, texts: Sequence[Ids]) -> Callable[[], Tensor]:
        """Begin on one or more inputs within the model's limit. The call returned gives [input, value] in float64."""
        keys = [ids.tobytes() for ids in texts]
        distinct = dict(zip(keys, texts, strict=True))
        batches: list[tuple[Sequence[bytes], Tensor]] = []

        def read(encoder: Encoder, some: Sequence[bytes]) -> None:
            batches.append((some, encoder.read_out([distinct[key] for key in some])))

        encoders = self._encoders_for(list(distinct.values()))
        wait = self._queue(zip(encoders, map(len, distinct.values()), distinct, strict=True), read)

        def gather() -> Tensor:
            wait()
            return torch.cat([vectors for _, vectors in batches])

        gathered = self.then(gather)

        def finish() -> Tensor:
            vectors = gathered().numpy()
            row = {key: i for i, key in enumerate(key for some, _ in batches for key in some)}
            return torch.from_numpy(vectors[[row[key] for key in keys]].astype(np.float64))

        return finish
