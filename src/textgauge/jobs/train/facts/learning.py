"""From cases to a calibrated fact checker in a folder."""

import random
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from textgauge.core.errors import InputError
from textgauge.core.metric import Floats
from textgauge.jobs.train.facts.cases import Case
from textgauge.jobs.train.facts.lessons import NOT_KNOWN, Lesson, lessons_of
from textgauge.jobs.train.learner import Example, Learner, Loss, new_head, trainable_base
from textgauge.jobs.train.loop import epochs_for, fit_classifier
from textgauge.jobs.train.settings import TrainingSettings
from textgauge.metrics.facts.calibration import NO_CLAIMS, ClaimCalibration, claim_features, fit_calibration, log_loss
from textgauge.metrics.facts.layout import FactTokenType, Label, Output, Window, prepare, windows
from textgauge.metrics.facts.tokens import Vocabulary
from textgauge.metrics.facts.trained import TASK
from textgauge.models.claim_reader import Heads, Logits, by_input
from textgauge.models.head import label_names, saved_head
from textgauge.models.loading.model import Model
from textgauge.models.loading.tuned import Tuned, save_tuned
from textgauge.models.pair_inputs import ClaimInput

_RATES = {"head.hidden": 1e-4, "head.out": 5e-4, "tokens": 1e-3, "types": 5e-4, "": 5e-4}
_LESSONS_IN_ALL = 3000
_LEAST_BATCH, _MOST_BATCH, _STEPS_WANTED = 8, 32, 500
_ROWS_A_READING = 500
_LABEL_NOISE = 0.005
"""The chance that a label is a mistake. Allowing for it keeps such rows from driving the updates."""
_WEIGHTS_OF_OUTPUTS = {Output.UNSUPPORTED: 1.5, Output.COVERED: 0.5}
_FEWEST_TOKENS = 20
"""A lesson with fewer labelled tokens than this gives each no more weight."""
_NLI_NAMES = ("entailment", "contradiction", "neutral", "neutral")


class ClaimLearner(Learner):
    def read(self, inputs: Sequence[Window]) -> list[Logits]:
        found: dict[int, Logits] = {}

        @torch.no_grad()
        def work(batch: list[int]) -> None:
            some = [inputs[i].input for i in batch]
            found.update(zip(batch, by_input(*self._logits(some), some), strict=True))

        self._scheduler.map(work, self._batches([len(window.ids) for window in inputs]), gradients=True)
        return [found[i] for i in range(len(inputs))]

    def _logits(self, inputs: Sequence[ClaimInput]) -> tuple[Tensor, Tensor]:
        return Heads.of(self.tensors, self._head)(self._encoder([one.ids for one in inputs])[:, 0], inputs)

    def _summed_loss(self, examples: Sequence[Example], loss: Loss) -> Tensor:
        lessons = cast(Sequence[Lesson], examples)
        counts, known = [len(lesson.starts) for lesson in lessons], [lesson.tokens != NOT_KNOWN for lesson in lessons]
        weights = np.array([_WEIGHTS_OF_OUTPUTS[output] for output in Output])
        allowed, targets, shares, owned, blamed = (
            torch.from_numpy(values.astype(np.float32)).to(self._device)
            for values in (
                np.concatenate([lesson.labels for lesson in lessons]),
                np.concatenate([lesson.tokens for lesson in lessons]).clip(0),
                np.concatenate([some * weights / some.sum(0).clip(_FEWEST_TOKENS) for some in known]),
                np.repeat(np.eye(len(lessons)), counts, axis=1),
                np.array([lesson.target for lesson in lessons]),
            )
        )
        claims, tokens = self._logits([ClaimInput(lesson.ids, lesson.starts) for lesson in lessons])
        chances = claims.softmax(1)
        # An answer of many claims counts for more than one of a single claim, but not in proportion.
        by_claim = owned @ _surprise((chances * allowed).sum(1)) / owned.sum(1).sqrt()
        all_fine = (owned @ (chances[:, Label.SUPPORTED] + chances[:, Label.NO_CLAIM]).clamp_min(1e-9).log()).exp()
        return by_claim.sum() + _surprise(1 - all_fine) @ blamed + (loss(tokens, targets) * shares).sum()


def _surprise(chances: Tensor) -> Tensor:
    return -(chances * (1 - _LABEL_NOISE) + _LABEL_NOISE).log()


def learn(
    start: Model,
    cases: Sequence[Case],
    validation: Sequence[Case],
    settings: TrainingSettings,
    record: Mapping[str, Any],
) -> None:
    """Train, and save the checker with `record` and what training adds to it."""
    base = trainable_base(start, "A fact checker")
    vocabulary, generator = Vocabulary(base.tokenizer), random.Random(settings.seed)
    lessons: list[Lesson] = []
    for first in range(0, len(cases), _ROWS_A_READING):
        lessons += lessons_of(cases[first : first + _ROWS_A_READING], vocabulary, generator)
        settings.observer.reading(min(first + _ROWS_A_READING, len(cases)), len(cases))
    checks = [windows(pair, vocabulary) for pair in prepare([case.pair for case in validation], vocabulary)]
    if not (lessons and any(checks)):
        raise InputError("The answers claim too little to learn from. Add answers that state facts from their sources.")
    faithful = np.array([case.faithful for case in validation], dtype=float)
    prior = ClaimCalibration.of(start.manifest) if isinstance(start, Tuned) else ClaimCalibration()

    with closing(ClaimLearner(base, settings.runtime)) as learner:
        heads = partial(_new_heads, base, learner.width, settings.seed)
        learner.begin_from(start, heads, [mark >= FactTokenType.QUESTION for mark in FactTokenType], settings.seed)
        rates = _RATES
        if isinstance(start, Tuned):
            # That saves time, and the half that still learns may move twice as fast.
            learner.freeze_lower_half()
            rates = {key: 2 * rate for key, rate in _RATES.items()}

        def validate() -> tuple[float, list[Floats]]:
            read = iter(learner.read([window for some in checks for window in some]))
            by_row = [
                np.concatenate([NO_CLAIMS, *(claim_features(window, next(read)) for window in row)]) for row in checks
            ]
            return log_loss(fit_calibration(by_row, faithful, prior), by_row, faithful), by_row

        fitted, found = fit_classifier(
            learner,
            start,
            lessons,
            settings,
            record["fingerprint"],
            epochs=epochs_for(settings, len(lessons), _LESSONS_IN_ALL),
            rates=rates,
            batch=min(_MOST_BATCH, max(_LEAST_BATCH, len(lessons) // _STEPS_WANTED)),
            validate=validate,
        )
    learnt = {
        "examples": len(lessons),
        **asdict(fitted),
        "calibration": fit_calibration(found, faithful, prior)._asdict(),
    }
    save_tuned(settings.out, TASK, base, learner.tensors, learner.activation, {**record, **learnt})


def _new_heads(base: Model, width: int, seed: int) -> tuple[dict[str, Tensor], str]:
    """The claims' head starts as the base's own, where that is for natural language inference."""
    tensors, activation = new_head(base, width, [0.0], 0.0, seed)
    names, head = [name.lower() for name in label_names(base)], saved_head(base)
    weight, bias = torch.zeros(len(Label), width).float(), torch.zeros(len(Label)).float()
    if head and set(_NLI_NAMES) <= set(names):
        rows = [names.index(name) for name in _NLI_NAMES]
        weight, bias = head.tensors["out.weight"][rows], head.tensors["out.bias"][rows]
    bias[Label.NO_CLAIM] -= 2
    return tensors | {
        "head.out.weight": weight,
        "head.out.bias": bias,
        "tokens.out.weight": torch.zeros(len(Output), width).float(),
        "tokens.out.bias": torch.tensor([-2.5 if output is Output.UNSUPPORTED else 0.0 for output in Output]).float(),
    }, activation
