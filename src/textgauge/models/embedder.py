"""Texts of any length to one unit vector a token, for the length of one run."""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from textgauge.core.runtime import Runtime
from textgauge.models.device.hardware import working_on
from textgauge.models.device.transfer import to_device
from textgauge.models.encoder.base import Encoder
from textgauge.models.encoder.packed import Packed
from textgauge.models.encoder.recurring import KeptVectors
from textgauge.models.encoder.session import EncoderSession
from textgauge.models.encoder.windows import DISCARDED, windows
from textgauge.models.loading.model import Model
from textgauge.models.loading.tokenizer import Ids
from textgauge.models.matching import Embedded


class Embedder(EncoderSession):
    """Gives the states of one layer of a model, or of every layer up to it."""

    def __init__(self, model: Model, layer: int, runtime: Runtime, *, every_layer: bool = False) -> None:
        super().__init__(model, layer, runtime)
        self._every_layer = every_layer
        self._shape = (layer + 1 if every_layer else 1, self._encoders.exact.width)
        self._kept = KeptVectors(self._device, row_bytes=4 * self._shape[0] * self._shape[1])

    def start(self, texts: Sequence[Ids], again: Sequence[bool] = ()) -> Callable[[], Embedded]:
        """Begin on texts, given with their special tokens. Those that will come `again` are not encoded twice.

        Wait for chunks in the order in which they were started.
        """
        every_key = [ids.tobytes() for ids in texts]
        numbers: dict[bytes, int] = {}
        which = np.array([numbers.setdefault(key, len(numbers)) for key in every_key], np.int64)
        keys, recurring = list(numbers), set(compress(every_key, again))
        distinct = Packed.of(texts).take(np.unique(which, return_index=True)[1])
        sizes = self._rows_for(distinct)
        starts = sizes.cumsum() - sizes
        with working_on(self._device), torch.inference_mode():
            # The spare last row takes the states that are discarded.
            vectors = torch.empty(sizes.sum() + 1, *self._shape, dtype=torch.float32, device=self._device)

        found = self._kept.take(keys, recurring)
        block = self._kept.reserve(keys, recurring, starts, sizes)
        fresh = np.ones(len(keys), bool)
        for some in found:
            fresh[some.texts] = False
        wait = self._submit(distinct.take(np.flatnonzero(fresh)), starts[fresh], vectors)

        def finish() -> Embedded:
            wait()
            with working_on(self._device), torch.inference_mode():
                for some in found:
                    if not some.copy(vectors, starts, sizes):
                        self._submit(distinct.take(some.texts), starts[some.texts], vectors)()
                if block:
                    block.fill(vectors)
            return Embedded(vectors[:-1], starts[which], sizes[which])

        return finish

    def forget(self) -> None:
        """Drop the texts that were kept to come again. Any that do are encoded anew."""
        self._kept.clear()

    def close(self) -> None:
        super().close()
        self.forget()

    def _rows_for(self, texts: Packed) -> Ids:
        return texts.lengths

    def _submit(self, texts: Packed, starts: Ids, vectors: Tensor) -> Callable[[], None]:
        """Have each text's vectors written from its row in `starts`."""
        inputs, origins, places = windows(texts, self._model.tokenizer)
        rows = np.where(places == DISCARDED, len(vectors) - 1, inputs.for_each_token(starts[origins]) + places)
        encoders = self._encoders_for(texts)

        def encode(encoder: Encoder, batch: Sequence[int]) -> None:
            some = np.array(batch)
            self._encode(encoder, inputs.take(some), rows[inputs.places(some)], vectors)

        chosen = map(encoders.__getitem__, origins.tolist())
        return self._queue(zip(chosen, inputs.lengths.tolist(), range(len(inputs)), strict=True), encode)

    def _encode(self, encoder: Encoder, inputs: Packed, rows: Ids, vectors: Tensor) -> None:
        """`rows` has a row of `vectors` for each token of the inputs."""
        states = functional.normalize(encoder(inputs, self._every_layer), dim=-1)
        vectors.index_copy_(0, to_device(rows, self._device), states)
