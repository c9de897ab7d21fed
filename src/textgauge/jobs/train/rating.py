"""Training on ratings: read them, split them by source, train, and report on rows that took no part."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any, Literal

import numpy as np
import torch

from textgauge.core.errors import InputError
from textgauge.core.metric import Floats, Metric
from textgauge.core.rows import Row
from textgauge.core.spelling import option
from textgauge.jobs.score.evaluation import evaluate
from textgauge.jobs.train.folder import fingerprint_of, finish, is_finished, training_in
from textgauge.jobs.train.labelled_rows import cluster_labels, flat, grouped, human_values, split
from textgauge.jobs.train.learner import Example, Learner, new_head, rescaled
from textgauge.jobs.train.loop import Schedule, epochs_for, fit
from textgauge.jobs.train.settings import TrainingSettings
from textgauge.jobs.train.synthetic.ratings import Rated, degraded
from textgauge.metrics.bertscore.metric import BERTScore
from textgauge.metrics.bleurt.metric import BLEURT
from textgauge.metrics.facts.metric import BASE_MODEL
from textgauge.metrics.quality.layout import COMPANION, TASK, Design, Layout, design_of
from textgauge.metrics.quality.marks import QualityTokenType, closest
from textgauge.metrics.quality.metric import DEFAULT_QUALITY, Quality
from textgauge.models.head import saved_head
from textgauge.models.loading.model import Model
from textgauge.models.loading.tuned import Tuned, open_model, save_tuned
from textgauge.rows import Dataset

# With less to read, preparing cheap arithmetic takes longer than it saves.
_CHARACTERS_WORTH_FAST = 100_000
_LEAST_GAIN = 0.005
_LEAST_RATINGS_TO_COMPARE = 20
_RATES = {"head.hidden": 5e-5, "head.out": 2e-4, "types": 1e-3, "": 5e-4}
_TOKENS_IN_ALL = 200_000
_ROWS_TO_FIND_THE_SCALE = 48
_LEAST_SLOPE = 0.4
_PAIRS_AT_ONCE = 128
_SYNTHETIC_WEIGHT = 0.5


def train_rating(data: Dataset, settings: TrainingSettings) -> dict[str, Any]:
    """Train, or resume, and give the summary that the model's manifest also keeps."""
    against: Literal["reference", "source"] = "reference" if "references" in data.fields else "source"
    rubric = _file_hash(settings.rubric) if settings.rubric else None
    groups = _groups(data, Quality(against=against), settings)
    learning, validation, held_out = split(groups, settings.seed, data.name, "sources and references")
    given = flat(learning)
    if len({row.mean for row in given}) < 2:
        raise InputError(f"The ratings in {data.name} are all the same, so there is nothing to learn. Add others.")
    if data.characters > _CHARACTERS_WORTH_FAST:
        settings = replace(settings, runtime=replace(settings.runtime, precision="fast"))
    with training_in(settings.out):
        start = open_model(settings.base or str(DEFAULT_QUALITY), TASK)
        fingerprint = fingerprint_of(data, settings, start, rubric)
        if not is_finished(settings.out, fingerprint):
            made = list(degraded(given, round(len(given) * (settings.synthetic or 0)), settings.seed))
            settings.observer.stage(f"Learning from {len(given):,} rated and {len(made):,} synthetic rows.")
            rated = flat([rows for _, rows in groups])
            hashes = {"ratings": _rows_hash(rated), "validation": _rows_hash(flat(validation)), "rubric": rubric}
            record = {"fingerprint": fingerprint, "seed": settings.seed, "hashes": hashes, "against": against}
            _learn(start, given, made, flat(validation), settings, record | {"labelled": len(given)})
        settings.observer.stage("Scoring the held-out rows.")
        return finish(settings.out, _report(held_out, start, settings))


def _groups(data: Dataset, metric: Quality, settings: TrainingSettings) -> list[tuple[str, list[Rated]]]:
    """Rows that share a source, a reference or a cluster go together. Rows with the same texts become one."""
    ratings: dict[tuple[str, str], list[float]] = defaultdict(list)
    shared: dict[tuple[str, str], set[str]] = defaultdict(set)
    unusable = 0
    for row, values, cluster in zip(
        data, human_values(data, settings, required=True), cluster_labels(data, settings), strict=True
    ):
        targets = metric.targets(row)
        if values and targets:
            pair = (row.candidate.strip(), closest(row.candidate, targets).strip())
            ratings[pair] += values
            shared[pair] |= {text.strip() for text in (cluster, row.source, *targets) if text}
        elif values:
            unusable += 1
    if not ratings:
        raise InputError(
            f"No rated row of {data.name} has a reference or a source. Add them, or name their {option('fields')}."
        )
    if unusable:
        settings.observer.warn(
            f"{unusable:,} rated rows of {data.name} have no {metric.against}, and are not learnt from."
        )
    pairs = sorted(ratings)
    rated = [Rated(*pair, tuple(ratings[pair])) for pair in pairs]
    return grouped(rated, [sorted(shared[pair]) for pair in pairs], lambda row: row.reference)


def _learn(
    start: Model,
    given: Sequence[Rated],
    made: Sequence[Rated],
    validation: Sequence[Rated],
    settings: TrainingSettings,
    record: Mapping[str, Any],
) -> None:
    """Train on the rated and the degraded pairs, and save the model with `record` and what training adds to it."""
    base = start.base if isinstance(start, Tuned) else start
    rates_already = isinstance(start, Tuned) or _is_rater(base)
    if isinstance(start, Tuned):
        design = design_of(start)
    else:
        companion = COMPANION if base.name == BASE_MODEL else None
        design = Design(marks=bool(base.bert) and not rates_already, companion=companion)
    mean, spread = fmean(row.mean for row in given), pstdev(row.mean for row in given)
    examples = _examples([*given, *made, *validation], base, design, settings)
    examples = [replace(example, target=(example.target - mean) / spread) for example in examples]
    first_made, first_check = len(given), len(given) + len(made)
    real, checks = examples[:first_made], examples[first_check:]
    lessons = [*real, *(replace(one, weight=_SYNTHETIC_WEIGHT) for one in examples[first_made:first_check])]

    with closing(Learner(base, settings.runtime)) as learner:
        if isinstance(start, Tuned):
            tensors, activation = dict(start.tensors), start.head.activation
        else:
            linear = np.zeros(len(real[0].signals) + 1) if rates_already else _ridge(real)
            trust = 1 if rates_already else 0.03
            tensors, activation = new_head(base, learner.width, linear.tolist(), trust, settings.seed)
            tensors |= learner.no_change(settings.seed)
            if design.marks:
                tensors |= learner.mark_embeddings([mark >= QualityTokenType.CANDIDATE for mark in QualityTokenType])
        learner.begin(tensors, activation)
        if rates_already:
            sample = real[:: max(1, len(real) // _ROWS_TO_FIND_THE_SCALE)]
            learner.assign(rescaled(tensors, *_scale(learner.predict(sample), np.array([e.target for e in sample]))))
        targets = np.array([check.target for check in checks])
        schedule = Schedule(
            epochs=epochs_for(settings, sum(len(one.ids) for one in lessons), _TOKENS_IN_ALL),
            rates=_RATES,
            loss=lambda outputs, targets: torch.square(outputs - targets),
            error=lambda: float(np.mean((learner.predict(checks) - targets) ** 2)),
            start_counts=rates_already,
        )
        fitted = fit(learner, lessons, schedule, settings, record["fingerprint"])
    training = {"design": asdict(design), "synthetic": len(made), **asdict(fitted)}
    save_tuned(settings.out, TASK, base, rescaled(learner.tensors, spread, mean), activation, {**record, **training})


def _is_rater(model: Model) -> bool:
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
            _, wait = layout.start([(row.candidate, row.reference) for row in some])
            examples += [Example(one.ids, one.signals, row.mean) for one, row in zip(wait(), some, strict=True)]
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
    """A ridge regression's weight for each signal, then its intercept."""
    inputs = np.array([[*example.signals, 1.0] for example in examples])
    targets = [example.target for example in examples]
    return np.asarray(np.linalg.solve(inputs.T @ inputs + np.eye(inputs.shape[1]), inputs.T @ targets))


def _report(groups: Sequence[Sequence[Rated]], start: Model, settings: TrainingSettings) -> dict[str, Any]:
    held = flat(groups)
    metrics: list[Metric] = [Quality(model=str(settings.out.resolve()), name="trained")]
    if isinstance(start, Tuned):
        metrics.append(Quality(model=settings.base, name="before"))
    elif _is_rater(start):
        metrics.append(BLEURT(model=settings.base or "", name="before"))
    rows = (Row(id=str(i), candidate=row.candidate, references=(row.reference,)) for i, row in enumerate(held, 1))
    result = evaluate(Dataset.from_rows(rows, "the held-out rows"), [*metrics, BERTScore()], settings.runtime)
    means = np.array([row.mean for row in held])
    figures = {name: _pearson(result[name], means) for name in (*(m.label for m in metrics), "bertscore.f1")}
    # Each rating against the mean of the row's others.
    apart = []
    for row in held:
        if len(row.ratings) > 1:
            apart += [(rating, (sum(row.ratings) - rating) / (len(row.ratings) - 1)) for rating in row.ratings]
    if len(apart) >= _LEAST_RATINGS_TO_COMPARE:
        figures["raters"] = _pearson(*np.transpose(apart))
    trained, before = figures["trained"], figures.get("before", figures["bertscore.f1"])
    # Chance alone gives a correlation of up to about two over the root of the rows.
    helped = trained is not None and trained > max((before or 0) + _LEAST_GAIN, 2 / math.sqrt(len(held)))
    return {
        "measure": "Pearson correlation",
        "rows": len(held),
        "groups": len(groups),
        "figures": figures,
        "helped": helped,
    }


def _pearson(first: Floats, second: Floats) -> float | None:
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else None


def _rows_hash(rows: Sequence[Rated]) -> str:
    return hashlib.sha256(
        repr(sorted((r.candidate, r.reference, sorted(r.ratings)) for r in rows)).encode()
    ).hexdigest()


def _file_hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path after {option('rubric')}.") from error
