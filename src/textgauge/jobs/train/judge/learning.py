"""From cases to a calibrated judge in a folder."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from scipy.special import expit
from torch.nn import functional

from textgauge.core.metric import Floats
from textgauge.jobs.train.initial_weights import mark_embeddings, new_head, rescaled, trainable_base
from textgauge.jobs.train.judge.synthetic import Case
from textgauge.jobs.train.learner import Example, Learner
from textgauge.jobs.train.loop import Schedule, fit
from textgauge.jobs.train.settings import TrainingSettings
from textgauge.jobs.train.splitting import flat
from textgauge.metrics.judge.layout import TASK, lay_out
from textgauge.metrics.judge.marks import MarkedAnswer, TokenType, mark_answer, preselect
from textgauge.metrics.judge.metric import Judge
from textgauge.metrics.judge.rules import Text
from textgauge.models.loading.model import Model
from textgauge.models.loading.tuned import Tuned, save_tuned
from textgauge.stats.logistic import fit_logistic

_RATES = {"head.hidden": 1e-4, "head.out": 5e-4, "types": 2e-3, "": 7e-4}
_SHARE_OF_RATES_TO_ADAPT = 0.3
_EXAMPLES_IN_ALL, _MOST_EPOCHS = 4000, 3
_ROWS_WORTH_THINNING, _LEAST_SHARE_KEPT = 3000, 0.22
_SYNTHETIC_WEIGHT = 0.4
_MANY_EXAMPLES, _LARGE_BATCH = 30_000, 64


def learn(
    start: Model,
    given: Sequence[Case],
    made: Sequence[Case],
    validation: Sequence[Case],
    job: TrainingSettings,
    record: Mapping[str, Any],
) -> None:
    """Train on the given and the synthetic cases, and save the judge with `record` and what training adds to it."""
    base = trainable_base(start, "A judge")

    task = replace(TASK, inputs=start.manifest["inputs"]) if isinstance(start, Tuned) else TASK
    examples = partial(examples_of, base, task.inputs, record["rules"])
    real, synthetic = (flat(examples(cases, 1)) for cases in (given, made))
    linear = fit_logistic(*_table(real or synthetic))
    real = real if job.epochs else _thinned(real, linear, job.seed)
    lessons = [*real, *(replace(one, weight=_SYNTHETIC_WEIGHT) for one in synthetic)]
    checks = examples(validation, Judge.shortlist)
    labels = np.array([check[0].target for check in checks])
    firsts = np.cumsum([0, *map(len, checks[:-1])])
    logits: list[Floats] = []

    with closing(Learner(base, job.runtime)) as learner:
        if isinstance(start, Tuned):
            learner.begin(start.tensors, activation := start.head.activation)
        else:
            head, activation = new_head(base, learner.width, (0.7 * linear).tolist(), 0.25, job.seed)
            marks = mark_embeddings(learner, [mark.is_in_reference for mark in TokenType])
            learner.begin(learner.no_change(job.seed) | head | marks, activation)

        def error() -> float:
            logits[:] = [np.maximum.reduceat(learner.predict([one for check in checks for one in check]), firsts)]
            return float(np.mean(np.logaddexp(0, logits[0]) - labels * logits[0]))

        share = _SHARE_OF_RATES_TO_ADAPT if isinstance(start, Tuned) else 1
        schedule = Schedule(
            epochs=job.epochs or min(_MOST_EPOCHS, max(1, _EXAMPLES_IN_ALL // len(lessons))),
            rates={key: rate * share for key, rate in _RATES.items()},
            loss=lambda outputs, targets: functional.binary_cross_entropy_with_logits(
                outputs, targets, reduction="none"
            ),
            error=error,
            batch=_LARGE_BATCH if len(lessons) > _MANY_EXAMPLES else Schedule.batch,
            start_counts=isinstance(start, Tuned),
        )
        fitted = fit(learner, lessons, schedule, job, record["fingerprint"])
        if not logits or fitted.epoch != len(fitted.errors) - 1:
            error()
    # Synthetic answers are easier than real ones, and would make the judge too sure of itself.
    slope, intercept = fit_logistic(logits[0][:, None], labels, np.array([1.0, 0.0]), 10) if given else (1, 0)
    training = {"examples": len(lessons), "synthetic": len(made), "errors": fitted.errors, "epoch": fitted.epoch}
    save_tuned(job.out, task, base, rescaled(learner.tensors, slope, intercept), activation, {**record, **training})


def examples_of(base: Model, layout: int, rules: bool, cases: Sequence[Case], references: int) -> list[list[Example]]:
    """For each case, an example for each of its likeliest references, from the texts that scoring would show."""
    triples: list[list[MarkedAnswer]] = []
    for case in cases:
        answer = Text(case.candidate, case.question).shown if rules else case.candidate
        chosen = preselect(answer, case.references, references)
        shown = [Text(text, case.question, is_reference=True).shown if rules else text for text in chosen]
        triples.append([mark_answer(case.question, answer, text, layout) for text in shown])
    inputs = iter(lay_out(base.tokenizer, flat(triples), layout))
    return [
        [Example(one.ids, one.signals, float(case.label or 0)) for one in islice(inputs, len(some))]
        for case, some in zip(cases, triples, strict=True)
    ]


def _table(examples: Sequence[Example]) -> tuple[Floats, Floats]:
    return np.array([example.signals for example in examples]), np.array([example.target for example in examples])


def _thinned(examples: list[Example], linear: Floats, seed: int) -> list[Example]:
    """Of many rows, those that the signals alone get right are sampled, and weighted to stand for the rest."""
    if len(examples) < _ROWS_WORTH_THINNING:
        return examples
    signals, labels = _table(examples)
    chances = np.clip(4 * np.abs(labels - expit(signals @ linear[:-1] + linear[-1])), _LEAST_SHARE_KEPT, 1)
    kept = np.flatnonzero(np.random.default_rng(seed).random(len(examples)) < chances)
    return [replace(examples[i], weight=chances.mean() / chances[i]) for i in kept.tolist()]
