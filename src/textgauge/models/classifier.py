"""Whole inputs to one vector each, and through a classification head to logits, for the length of one run."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from textgauge.core.metric import Floats
from textgauge.core.runtime import Runtime
from textgauge.models.batch_outputs import BatchOutputs
from textgauge.models.device.hardware import working_on
from textgauge.models.encoder.base import Encoder
from textgauge.models.encoder.session import EncoderSession
from textgauge.models.head import head_hash, saved_head
from textgauge.models.loading.model import Model
from textgauge.models.loading.pool import shared
from textgauge.models.loading.tokenizer import Ids
from textgauge.models.loading.tuned import Tuned
from textgauge.models.pair_inputs import distinct_inputs


class FirstTokenReader(EncoderSession):
    """Gives each input's first token as it leaves the model's last block."""

    def __init__(self, model: Model, runtime: Runtime) -> None:
        super().__init__(model, model.layers, runtime)

    def start(self, texts: Sequence[Ids]) -> Callable[[], Tensor]:
        """Begin on one or more inputs within the model's limit. The call returned gives [input, value] in float64."""
        distinct, places = distinct_inputs(texts)
        unique = [texts[i] for i in distinct]
        outputs = BatchOutputs([1] * len(unique))

        def read(encoder: Encoder, batch: Sequence[int]) -> None:
            outputs.add(batch, encoder.read_out([unique[i] for i in batch]))

        wait = self._queue(zip(self._encoders_for(unique), map(len, unique), range(len(unique)), strict=True), read)
        vectors = outputs.fetch(wait, self.then)
        return lambda: torch.from_numpy(vectors()[places].astype(np.float64))


class Classifier:
    """A checkpoint with a head. It runs on our encoder where that knows both, and else through transformers."""

    def __init__(self, model: Model, runtime: Runtime) -> None:
        self._head = model.head if isinstance(model, Tuned) else shared("head", model, lambda: saved_head(model))
        self._reader = FirstTokenReader(model if self._head else model.as_classifier, runtime)
        self.warnings, self.chunk_characters = self._reader.warnings, self._reader.chunk_characters
        head = {} if isinstance(model, Tuned) else {"head": shared("head hash", model, lambda: head_hash(model))}
        self.facts = {
            "weights": model.weights_hash,
            **head,
            "config": model.config_hash,
            "precision": self._reader.precision,
        }

    def start(self, texts: Sequence[Ids], signals: Sequence[Sequence[float]] = ()) -> Callable[[], Floats]:
        """Begin on inputs within the model's limit. The call returned gives the logits [input, label]."""
        if not texts:
            return lambda: np.zeros((0, 0))
        wait = self._reader.start(texts)
        more = torch.tensor(signals, dtype=torch.float64) if any(signals) else None

        def finish() -> Floats:
            states = wait()
            with working_on(states.device):
                return (self._head(states, more) if self._head else states).numpy()

        return finish

    def close(self) -> None:
        self._reader.close()
