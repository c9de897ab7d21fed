"""Training a judge: read the answers, split them by question, train, and report on rows that took no part."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from textgauge.core.errors import InputError
from textgauge.core.files import user_path
from textgauge.core.metric import Floats
from textgauge.core.rows import Row
from textgauge.core.spelling import field_option, option
from textgauge.jobs.score.evaluation import evaluate
from textgauge.jobs.train.folder import fingerprint_of, finish, is_finished, training_in
from textgauge.jobs.train.labelled_rows import cluster_labels, flat, grouped, shares_of_yes, split
from textgauge.jobs.train.learner import Example, Learner, new_head, rescaled, trainable_base
from textgauge.jobs.train.loop import Schedule, epochs_for, fit_classifier
from textgauge.jobs.train.settings import TrainingSettings
from textgauge.jobs.train.synthetic.answers import JudgeCase, Synthesiser
from textgauge.metrics.judge.layout import TASK, lay_out
from textgauge.metrics.judge.marks import JudgeTokenType, MarkedAnswer, mark_answer, preselect
from textgauge.metrics.judge.matching import Context
from textgauge.metrics.judge.metric import DEFAULT_JUDGE, Judge
from textgauge.metrics.judge.rules import Text, decide
from textgauge.metrics.lexical.short_answers import Contains, Exact
from textgauge.metrics.text.characters import squad_normalised
from textgauge.models.loading.model import Model
from textgauge.models.loading.tuned import Tuned, is_tuned, open_model, save_tuned
from textgauge.rows import Dataset

# With labels, enough to keep hedges and negations in mind. Without, all that there is to learn from.
_SYNTHETIC_A_QUESTION, _SYNTHETIC_A_BARE_QUESTION = 1, 6
_ROWS_TO_TRY_RULES_ON, _LEAST_AGREEMENT = 500, 0.9
_RATES = {"head.hidden": 1e-4, "head.out": 5e-4, "types": 2e-3, "": 7e-4}
_EXAMPLES_IN_ALL = 4000
_ROWS_WORTH_THINNING, _LEAST_SHARE_KEPT = 3000, 0.22
_SYNTHETIC_WEIGHT = 0.4
_MANY_EXAMPLES, _LARGE_BATCH = 30_000, 64
_REFERENCES_TO_VALIDATE_BY = Judge.shortlist


def train_judge(data: Dataset, settings: TrainingSettings) -> dict[str, Any]:
    """Train, or resume, and give the summary that the model's manifest also keeps."""
    learning, validation, held_out = map(
        _by_question, split(_groups(data, settings), settings.seed, data.name, "questions")
    )
    with training_in(settings.out):
        start = open_model(settings.base or str(DEFAULT_JUDGE), TASK)
        fingerprint = fingerprint_of(data, settings, start)
        if not is_finished(settings.out, fingerprint):
            given = _labelled(learning)
            usual = _SYNTHETIC_A_QUESTION if given else _SYNTHETIC_A_BARE_QUESTION
            made = list(
                Synthesiser(learning, settings.seed).cases(usual if settings.synthetic is None else settings.synthetic)
            )
            if not (given or made):
                raise InputError(f"{data.name} gives nothing to learn from. Add candidates with labels.")
            settings.observer.stage(f"Learning from {len(given):,} labelled and {len(made):,} synthetic answers.")
            record = {
                "fingerprint": fingerprint,
                "seed": settings.seed,
                "data": data.fingerprint,
                "labelled": len(given),
            }
            first_layout = isinstance(start, Tuned) and start.manifest["inputs"] == 1
            record["rules"] = not first_layout and _rules_fit(given, settings)
            _learn(start, given, made, _to_check(validation, settings), settings, record)
        settings.observer.stage("Scoring the held-out questions.")
        return finish(settings.out, _report(held_out, settings))


def _groups(data: Dataset, settings: TrainingSettings) -> list[tuple[str, list[JudgeCase]]]:
    """Rows that share a question or a cluster go together."""
    if "references" not in data.fields:
        raise InputError(f"No row of {data.name} has references. Add them, or use {field_option('references')}.")
    shares = shares_of_yes(data, settings, yes="a right answer", no="a wrong one")
    cases, keys, unusable = [], [], 0
    for row, share, cluster in zip(data, shares, cluster_labels(data, settings), strict=True):
        references = tuple(text.strip() for text in row.references if text.strip())
        label = float(share > 0.5) if share is not None and share != 0.5 and row.candidate.strip() else None
        if references:
            cases.append(JudgeCase(row.question or "", row.candidate, references, label))
            keys.append([_question(cases[-1]), ("cluster", cluster)] if cluster else [_question(cases[-1])])
        unusable += not references or (label is None and bool(row.candidate.strip()))
    if unusable:
        settings.observer.warn(
            f"{unusable:,} answers in {data.name} have no label or no reference, and are not learnt from. "
            f"If the labels are in another column, name it with {option('human')}."
        )
    return grouped(cases, keys, _question)


def _rules_fit(cases: Sequence[JudgeCase], settings: TrainingSettings) -> bool:
    """Whether the labels mean what the rules do. Some ask for more, such as a unit or a polite tone."""
    agreed = []
    for case in cases[:: len(cases) // _ROWS_TO_TRY_RULES_ON + 1]:
        candidate, context = Text(case.candidate, case.question), Context(case.question, reply=case.candidate)
        rulings = [decide(candidate, Text(text, case.question, is_reference=True), context) for text in case.references]
        right = any(ruling and ruling.comparison.agrees for ruling in rulings)
        if right or all(rulings):
            agreed.append(right == case.label)
    if agreed.count(False) > 2 and np.mean(agreed) < _LEAST_AGREEMENT:
        settings.observer.stage(
            f"Exact comparison agrees with only {np.mean(agreed):.0%} of the labels that it can check, so this model "
            "will read every reply whole, without the rules."
        )
        return False
    return True


def _question(case: JudgeCase) -> str:
    """What tells one question from another, where a row may have only references."""
    return squad_normalised(case.question) or case.references[0]


def _by_question(groups: Sequence[Sequence[JudgeCase]]) -> list[list[JudgeCase]]:
    questions = defaultdict(list)
    for case in flat(groups):
        questions[_question(case)].append(case)
    return list(questions.values())


def _labelled(groups: Sequence[Sequence[JudgeCase]]) -> list[JudgeCase]:
    return [case for case in flat(groups) if case.label is not None]


def _to_check(groups: Sequence[Sequence[JudgeCase]], settings: TrainingSettings) -> list[JudgeCase]:
    """The labelled answers, or synthetic ones where there are none."""
    return _labelled(groups) or list(Synthesiser(groups, settings.seed).cases(_SYNTHETIC_A_BARE_QUESTION))


def _learn(
    start: Model,
    given: Sequence[JudgeCase],
    made: Sequence[JudgeCase],
    validation: Sequence[JudgeCase],
    settings: TrainingSettings,
    record: Mapping[str, Any],
) -> None:
    """Train on the given and the synthetic answers, and save the judge with `record` and what training adds to it."""
    base = trainable_base(start, "A judge")
    task = replace(TASK, inputs=start.manifest["inputs"]) if isinstance(start, Tuned) else TASK
    examples = partial(_examples, base, task.inputs, record["rules"])
    real, synthetic = flat(examples(given, 1)), flat(examples(made, 1))
    linear = _fit_logistic(*_table(real or synthetic))
    real = real if settings.epochs else _thinned(real, linear, settings.seed)
    lessons = [*real, *(replace(one, weight=_SYNTHETIC_WEIGHT) for one in synthetic)]
    checks = examples(validation, _REFERENCES_TO_VALIDATE_BY)
    labels = np.array([check[0].target for check in checks])
    firsts = np.cumsum([0, *map(len, checks[:-1])])

    with closing(Learner(base, settings.runtime)) as learner:
        head = partial(new_head, base, learner.width, (0.7 * linear).tolist(), 0.25, settings.seed)
        learner.begin_from(start, head, [mark.is_in_reference for mark in JudgeTokenType], settings.seed)

        def validate() -> tuple[float, Floats]:
            best = np.maximum.reduceat(learner.predict(flat(checks)), firsts)
            return float(np.mean(np.logaddexp(0, best) - labels * best)), best

        fitted, logits = fit_classifier(
            learner,
            start,
            lessons,
            settings,
            record["fingerprint"],
            epochs=epochs_for(settings, len(lessons), _EXAMPLES_IN_ALL),
            rates=_RATES,
            batch=_LARGE_BATCH if len(lessons) > _MANY_EXAMPLES else Schedule.batch,
            validate=validate,
        )
    # Synthetic answers are easier than real ones, and would make the judge too sure of itself.
    slope, intercept = _fit_logistic(logits[:, None], labels, np.array([1.0, 0.0]), 10) if given else (1, 0)
    record = {**record, "examples": len(lessons), "synthetic": len(made), **asdict(fitted)}
    save_tuned(settings.out, task, base, rescaled(learner.tensors, slope, intercept), learner.activation, record)


def _examples(
    base: Model, layout: int, rules: bool, cases: Sequence[JudgeCase], references: int
) -> list[list[Example]]:
    """For each case, an example for each of its likeliest references, from the texts that scoring would show."""
    marked: list[list[MarkedAnswer]] = []
    for case in cases:
        answer = Text(case.candidate, case.question).shown if rules else case.candidate
        chosen = preselect(answer, case.references, references)
        shown = [Text(text, case.question, is_reference=True).shown if rules else text for text in chosen]
        marked.append([mark_answer(case.question, answer, text, layout) for text in shown])
    inputs = iter(lay_out(base.tokenizer, flat(marked), layout))
    return [
        [Example(one.ids, one.signals, float(case.label or 0)) for one in islice(inputs, len(some))]
        for case, some in zip(cases, marked, strict=True)
    ]


def _table(examples: Sequence[Example]) -> tuple[Floats, Floats]:
    """The signals of each example, and its label."""
    return np.array([example.signals for example in examples]), np.array([example.target for example in examples])


def _thinned(examples: list[Example], linear: Floats, seed: int) -> list[Example]:
    """Of many rows, those that the signals alone get right are sampled, and weighted to stand for the rest."""
    if len(examples) < _ROWS_WORTH_THINNING:
        return examples
    signals, labels = _table(examples)
    chances = np.clip(4 * np.abs(labels - expit(signals @ linear[:-1] + linear[-1])), _LEAST_SHARE_KEPT, 1)
    kept = np.flatnonzero(np.random.default_rng(seed).random(len(examples)) < chances)
    return [replace(examples[i], weight=chances.mean() / chances[i]) for i in kept.tolist()]


def _fit_logistic(inputs: Floats, labels: Floats, prior: Floats | None = None, strength: float = 1.0) -> Floats:
    """Each input's weight, then the intercept. A penalty draws them towards `prior`, or else towards 0."""
    design = np.column_stack([inputs, np.ones(len(labels))])
    centre = np.zeros(design.shape[1]) if prior is None else prior

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits, away = design @ weights, weights - centre
        value = (np.logaddexp(0, logits) - labels * logits).sum() + strength * away @ away / 2
        return value, design.T @ (expit(logits) - labels) + strength * away

    return np.asarray(minimize(loss, centre, jac=True, method="L-BFGS-B").x)


def _report(groups: Sequence[Sequence[JudgeCase]], settings: TrainingSettings) -> dict[str, Any]:
    cases = _to_check(groups, settings)
    rows = (
        Row(id=str(i), candidate=case.candidate, references=case.references, question=case.question)
        for i, case in enumerate(cases, 1)
    )
    metrics = [
        Judge(model=str(Path(settings.out).resolve()), name="trained"),
        Judge(name="default"),
        Contains(),
        Exact(),
    ]
    if settings.base and is_tuned(user_path(settings.base)):
        metrics.insert(1, Judge(model=settings.base, name="before"))
    result = evaluate(Dataset.from_rows(rows, "the held-out rows"), metrics, settings.runtime)
    labels = np.array([case.label for case in cases])
    figures = {name: float(np.mean((result[name] >= 0.5) == labels)) for name in result.names}
    return {
        "measure": "accuracy",
        "rows": len(cases),
        "groups": len(groups),
        "synthetic": not _labelled(groups),
        "figures": figures,
        "helped": figures["trained"] > figures.get("before", figures["default"]),
    }
