"""From rated pairs to a model on the scale of their ratings, in a folder."""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from statistics import fmean, pstdev
from typing import Any

import numpy as np
import torch

from textgauge.core.metric import Floats
from textgauge.jobs.train.initial_weights import mark_embeddings, new_head, rescaled
from textgauge.jobs.train.learner import Example, Learner
from textgauge.jobs.train.loop import Schedule, fit
from textgauge.jobs.train.rating.degraded import Rated
from textgauge.jobs.train.settings import TrainingSettings
from textgauge.metrics.facts.metric import BASE_MODEL
from textgauge.metrics.quality.layout import COMPANION, TASK, Design, Layout, TokenType, design_of
from textgauge.models.head import saved_head
from textgauge.models.loading.model import Model
from textgauge.models.loading.tuned import Tuned, save_tuned

_RATES = {"head.hidden": 5e-5, "head.out": 2e-4, "types": 1e-3, "": 5e-4}
_TOKENS_IN_ALL, _MOST_EPOCHS = 200_000, 3
_ROWS_TO_FIND_THE_SCALE = 48
_LEAST_SLOPE = 0.4
_PAIRS_AT_ONCE = 128
_SYNTHETIC_WEIGHT = 0.5


def learn(
    start: Model,
    given: Sequence[Rated],
    made: Sequence[Rated],
    validation: Sequence[Rated],
    settings: TrainingSettings,
    record: Mapping[str, Any],
) -> None:
    """Train on the rated and the degraded pairs, and save the model with `record` and what training adds to it."""
    base = start.base if isinstance(start, Tuned) else start
    rates_already = isinstance(start, Tuned) or rates(base)
    if isinstance(start, Tuned):
        design = design_of(start)
    else:
        companion = COMPANION if base.name == BASE_MODEL else None
        design = Design(marks=bool(base.bert) and not rates_already, companion=companion)
    mean, spread = fmean(row.mean for row in given), pstdev(row.mean for row in given)
    examples = _examples([*given, *made, *validation], base, design, settings)
    examples = [replace(example, target=(example.target - mean) / spread) for example in examples]
    real, checks = examples[: len(given)], examples[len(given) + len(made) :]
    lessons = [
        *real,
        *(replace(one, weight=_SYNTHETIC_WEIGHT) for one in examples[len(given) : len(given) + len(made)]),
    ]

    with closing(Learner(base, settings.runtime)) as learner:
        if isinstance(start, Tuned):
            tensors, activation = dict(start.tensors), start.head.activation
        else:
            linear = np.zeros(len(real[0].signals) + 1) if rates_already else _ridge(real)
            tensors, activation = new_head(
                base, learner.width, linear.tolist(), 1 if rates_already else 0.03, settings.seed
            )
            tensors |= learner.no_change(settings.seed)
            if design.marks:
                tensors |= mark_embeddings(learner, [mark >= TokenType.CANDIDATE for mark in TokenType])
        learner.begin(tensors, activation)
        if rates_already:
            sample = real[:: max(1, len(real) // _ROWS_TO_FIND_THE_SCALE)]
            learner.assign(rescaled(tensors, *_scale(learner.predict(sample), np.array([e.target for e in sample]))))
        targets = np.array([check.target for check in checks])
        tokens = sum(len(one.ids) for one in lessons)
        schedule = Schedule(
            epochs=settings.epochs or min(_MOST_EPOCHS, max(1, _TOKENS_IN_ALL // tokens)),
            rates=_RATES,
            loss=lambda outputs, targets: torch.square(outputs - targets),
            error=lambda: float(np.mean((learner.predict(checks) - targets) ** 2)),
            start_counts=rates_already,
        )
        fitted = fit(learner, lessons, schedule, settings, record["fingerprint"])
    training = {"design": asdict(design), "synthetic": len(made), "errors": fitted.errors, "epoch": fitted.epoch}
    save_tuned(settings.out, TASK, base, rescaled(learner.tensors, spread, mean), activation, {**record, **training})


def rates(model: Model) -> bool:
    """Whether it gives one number for a pair, as BLEURT does. It has learnt to read its pairs without marks."""
    head = saved_head(model)
    return head is not None and len(head.tensors["out.weight"]) == 1


def _examples(rows: Sequence[Rated], base: Model, design: Design, settings: TrainingSettings) -> list[Example]:
    examples: list[Example] = []
    with closing(Layout(base, design, settings.runtime)) as layout:
        # Rows that share a reference go together, so that it is encoded once.
        order = sorted(range(len(rows)), key=lambda i: rows[i].reference)
        for at in range(0, len(rows), _PAIRS_AT_ONCE):
            some = [rows[i] for i in order[at : at + _PAIRS_AT_ONCE]]
            inputs = layout.start([(row.candidate, row.reference) for row in some])[1]()
            examples += [Example(one.ids, one.signals, row.mean) for one, row in zip(inputs, some, strict=True)]
            settings.observer.reading(len(examples), len(rows))
    if cut := sum(len(example.ids) >= base.tokenizer.limit for example in examples):
        settings.observer.warn(f"{cut:,} pairs are cut at the model's limit of {base.tokenizer.limit} tokens.")
    return [examples[i] for i in np.argsort(order)]


def _scale(outputs: Floats, targets: Floats) -> tuple[float, float]:
    """The line from a model's old scale to the new one. It keeps some slope, for the gradient to flow through."""
    spread = max(float(outputs.std()), 1e-6)
    slope = float(np.mean((outputs - outputs.mean()) * targets)) / spread
    slope = math.copysign(max(abs(slope), _LEAST_SLOPE), slope) / spread
    return slope, float(targets.mean() - slope * outputs.mean())


def _ridge(examples: Sequence[Example]) -> Floats:
    """Each signal's weight, then the intercept."""
    inputs = np.array([[*example.signals, 1.0] for example in examples])
    targets = [example.target for example in examples]
    return np.asarray(np.linalg.solve(inputs.T @ inputs + np.eye(inputs.shape[1]), inputs.T @ targets))
