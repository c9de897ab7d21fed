"""Natural language inference with any checkpoint: whether a premise entails a claim, or contradicts it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from textgauge.core.errors import ModelError, SettingsError
from textgauge.core.runtime import Runtime
from textgauge.models.classifier import Classifier
from textgauge.models.head import label_names
from textgauge.models.loading.model import Model
from textgauge.models.pair_inputs import cut_pair, join_pair, pair_room, plain_ids

_ENTAILMENT = {"entailment", "entail", "entails", "entailed", "supports", "supported"}
_CONTRADICTION = {"contradiction", "contradict", "contradicts", "refutes"}


class Inferred(NamedTuple):
    entailment: float
    """As log-odds."""
    contradiction: float
    """As a probability. 0 where the model has no such label."""
    cut: bool


class Inference:
    def __init__(self, model: Model, entailment: int | None, runtime: Runtime) -> None:
        names = [name.strip().lower() for name in label_names(model)] or ["label_0", "label_1"]
        named = [i for i, name in enumerate(names) if name in _ENTAILMENT]
        if entailment is None and len(named) != 1:
            raise ModelError(
                f"{model.name} has the labels {', '.join(names)}, and none is entailment. Name a model for natural "
                "language inference, or add entailment=N, counting its labels from 0."
            )
        self._entailment = named[0] if entailment is None else entailment
        if not 0 <= self._entailment < len(names) or len(names) < 2:
            raise SettingsError(f"{model.name} has {len(names)} labels, so entailment={entailment} cannot be right.")
        self._contradiction = [i for i, name in enumerate(names) if name in _CONTRADICTION]
        self._tokenizer = model.tokenizer
        self.classifier = Classifier(model, runtime)

    def start(self, pairs: Sequence[tuple[str, str]]) -> Callable[[], list[Inferred]]:
        """Begin on (premise, claim) pairs."""
        tokenizer = self._tokenizer
        whole = list(zip(*(plain_ids(tokenizer, list(side)) for side in zip(*pairs, strict=True)), strict=True))
        room = pair_room(tokenizer)
        wait = self.classifier.start([join_pair(tokenizer, *cut_pair(first, second, room)) for first, second in whole])
        return lambda: [
            Inferred(
                float(logits[self._entailment] - logsumexp(np.delete(logits, self._entailment))),
                float(softmax(logits)[self._contradiction].sum()),
                sum(map(len, pair)) > room,
            )
            for logits, pair in zip(wait(), whole, strict=True)
        ]
