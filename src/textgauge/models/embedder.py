"""Texts of any length to one unit vector a token, for the length of one run."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import torch
import xxhash
from torch import Tensor
from torch.nn import functional

from textgauge.core.runtime import Runtime
from textgauge.models.encoder import Encoder
from textgauge.models.hardware import working_on
from textgauge.models.model import Model
from textgauge.models.running import Running
from textgauge.models.shelf import Shelf
from textgauge.models.tokenizer import Ids
from textgauge.models.windows import Window, windows


class Embedder(Running):
    """Gives the states of one layer of a model, or of every layer up to it."""

    def __init__(self, model: Model, layer: int, runtime: Runtime, *, every_layer: bool = False) -> None:
        super().__init__(model, layer, runtime)
        self._every_layer = every_layer
        self._shelf = Shelf()
        self._shape = (layer + 1 if every_layer else 1, self._encoders.exact.width)

    def start(self, texts: Sequence[Ids], again: Sequence[bool]) -> Callable[[], tuple[Tensor, list[slice]]]:
        """Begin on texts, given with their special tokens. Those that will come `again` are not encoded twice.

        The call returned waits for the vectors [token, layer, width] and each text's span in them. Wait for
        chunks in the order in which they were started.
        """
        keys = [xxhash.xxh3_128_digest(ids.tobytes()) for ids in texts]
        distinct = dict(zip(keys, texts, strict=True))
        ends = [0, *accumulate(map(self._rows_of, distinct.values()))]
        spans = {key: slice(*ends) for key, ends in zip(distinct, pairwise(ends), strict=True)}
        with torch.inference_mode(), working_on(self._device):
            vectors = torch.empty(ends[-1], *self._shape, dtype=torch.float32, device=self._device)

        def encode(some: Sequence[bytes]) -> Callable[[], None]:
            return self._submit([(distinct[key], vectors[spans[key]]) for key in some])

        shelved = [key for key in distinct if key in self._shelf]
        fresh = [key for key in distinct if key not in self._shelf]
        for key, recurs in zip(keys, again, strict=True):
            if recurs and key not in self._shelf:
                self._shelf.reserve(key, vectors[spans[key]].nbytes)
        wait = encode(fresh)

        @torch.inference_mode()
        @working_on(self._device)
        def finish() -> tuple[Tensor, list[slice]]:
            wait()
            for key in fresh:
                if key in self._shelf:
                    self._shelf.fill(key, vectors[spans[key]])
            encode([key for key in shelved if not self._shelf.take(key, vectors[spans[key]])])()
            return vectors, [spans[key] for key in keys]

        return finish

    def forget(self) -> None:
        """Drop the texts that were kept to come again. Any that do are encoded anew."""
        self._shelf.close()
        self._shelf = Shelf()

    def close(self) -> None:
        super().close()
        self._shelf.close()

    def _rows_of(self, ids: Ids) -> int:
        return len(ids)

    def _submit(self, texts: Sequence[tuple[Ids, Tensor]]) -> Callable[[], None]:
        pieces = (
            (encoder, len(window.ids), (window, target))
            for (ids, target), encoder in zip(texts, self._encoders_for([ids for ids, _ in texts]), strict=True)
            for window in windows(ids, self._model.tokenizer)
        )
        return self._queue(pieces, self._encode)

    def _encode(self, encoder: Encoder, pieces: Sequence[tuple[Window, Tensor]]) -> None:
        texts = [window.ids for window, _ in pieces]
        vectors = functional.normalize(encoder(texts, self._every_layer), dim=-1)
        for (window, target), states in zip(pieces, vectors.split([len(ids) for ids in texts]), strict=True):
            kept = states[window.keep]
            target[window.to : window.to + len(kept)] = kept
