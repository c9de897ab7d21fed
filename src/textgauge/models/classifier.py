"""A checkpoint with a classification head, for the length of one run."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from textgauge.core.metric import Floats
from textgauge.core.runtime import Runtime
from textgauge.models.device.hardware import working_on
from textgauge.models.first_token_reader import Reader
from textgauge.models.head import head_hash, saved_head
from textgauge.models.loading.model import Model
from textgauge.models.loading.pool import shared
from textgauge.models.loading.tokenizer import Ids
from textgauge.models.loading.tuned import Tuned


class Classifier:
    """On our encoder where that knows the model and its head, and else whole through transformers."""

    def __init__(self, model: Model, runtime: Runtime) -> None:
        self._head = model.head if isinstance(model, Tuned) else shared("head", model, lambda: saved_head(model))
        self._reader = Reader(model if self._head else model.as_classifier, runtime)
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
