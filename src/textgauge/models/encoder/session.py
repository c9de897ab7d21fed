"""What every use of an encoder needs for one run: a device, streams of work, and the arithmetic for each text."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
from torch import Tensor

from textgauge.core.runtime import Runtime
from textgauge.models.device.hardware import choose_device, working_on
from textgauge.models.encoder.base import Encoder
from textgauge.models.encoder.packed import Packed
from textgauge.models.encoder.scheduler import Job, Scheduler
from textgauge.models.loading.model import Model
from textgauge.models.loading.tokenizer import Ids, split_types
from textgauge.models.precision.selection import get_encoders

T = TypeVar("T")

_CHUNK_CHARACTERS_A_CORE = 32_000
_MOST_CHUNK_CHARACTERS = 400_000
_LEAST_CHEAP_TOKENS = 1024
_USUAL_WIDTH = 384


class EncoderSession:
    """A model's first `depth` blocks, at work until it is closed."""

    def __init__(self, model: Model, depth: int, runtime: Runtime) -> None:
        self._device = device = choose_device(runtime.device)
        self._model = model
        self.leaves_cores_free = device.type != "cpu"
        """Whether other processes can prepare inputs without slowing the encoder."""
        self._scheduler = Scheduler(device, runtime)
        try:
            with working_on(device):
                self._encoders = get_encoders(model, depth, device, runtime.precision, self._scheduler)
        except BaseException:
            self._scheduler.close()
            raise
        self.precision, self.warnings = self._encoders.precision, self._encoders.warnings
        # A narrow model takes more at a time, or Python's work for each batch would outweigh its own.
        self._scale = max(1, _USUAL_WIDTH // self._encoders.exact.width)
        for_the_cores = min(_CHUNK_CHARACTERS_A_CORE * self._scale * runtime.cores, _MOST_CHUNK_CHARACTERS)
        self.chunk_characters = for_the_cores if device.type == "cpu" else _MOST_CHUNK_CHARACTERS
        self._tokens: Counter[Encoder] = Counter()

    def then(self, step: Callable[[], Tensor]) -> Callable[[], Tensor]:
        """Follow what was started with more work on the device. The call returned gives its result, on the CPU."""
        return self._scheduler.then(step)

    def close(self) -> None:
        self._scheduler.close()

    def _queue(
        self, pieces: Iterable[tuple[Encoder, int, T]], encode: Callable[[Encoder, Sequence[T]], None]
    ) -> Callable[[], None]:
        """Have `encode` called on batches of pieces, each given with its encoder and its length in tokens.

        To keep a GPU busy, `encode` leaves its results on the device, and a step given to `then` gathers them.
        """
        groups: defaultdict[tuple[Encoder, int], tuple[list[int], list[T]]] = defaultdict(lambda: ([], []))
        for encoder, length, piece in pieces:
            lengths, group = groups[encoder, encoder.shape_for(length)]
            lengths.append(length)
            group.append(piece)

        def work(encoder: Encoder, group: Sequence[T], batch: list[int]) -> None:
            encode(encoder, [group[i] for i in batch])

        jobs = [
            Job(lengths, partial(work, encoder, group), encoder.cpu_batch_tokens * self._scale)
            for (encoder, _), (lengths, group) in groups.items()
        ]
        return self._scheduler.submit(jobs)

    def _encoders_for(self, texts: Sequence[Ids]) -> list[Encoder]:
        """Where short texts are a small part of a long run, their fp32 weights are not worth keeping in memory."""
        packed = Packed.of(texts)
        vocabulary = self._model.config.get("vocab_size", math.inf)
        self._model.require_embedding(split_types(packed.ids)[0].max(initial=0), vocabulary)
        lengths, counts = (values.tolist() for values in np.unique(packed.lengths, return_counts=True))
        chosen = {length: self._encoders.for_length(length) for length in lengths}
        for length, count in zip(lengths, counts, strict=True):
            self._tokens[chosen[length]] += length * count
        exact, unloaded = self._encoders.exact, self._encoders.unloaded
        cheap = self._tokens.total() - self._tokens[exact]
        if unloaded and cheap >= max(_LEAST_CHEAP_TOKENS, 2 * self._tokens[exact]):
            chosen = {length: unloaded if encoder is exact else encoder for length, encoder in chosen.items()}
        return list(map(chosen.__getitem__, packed.lengths.tolist()))
