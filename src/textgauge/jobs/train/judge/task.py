"""`train --task judge`: read the cases, split them by question, train, and report on rows that took no part."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from textgauge.core.errors import InputError
from textgauge.core.files import user_path
from textgauge.core.rows import Row
from textgauge.core.spelling import field_option, option
from textgauge.jobs.score.evaluation import evaluate
from textgauge.jobs.train.folder import fingerprint_of, finish, is_finished, training_in
from textgauge.jobs.train.judge.learning import learn
from textgauge.jobs.train.judge.synthetic import Case, Synthesiser
from textgauge.jobs.train.labels import cluster_labels, human_values
from textgauge.jobs.train.settings import TrainingSettings
from textgauge.jobs.train.splitting import flat, linked, split
from textgauge.metrics.judge.layout import TASK
from textgauge.metrics.judge.matching import Context
from textgauge.metrics.judge.metric import DEFAULT_JUDGE, Judge
from textgauge.metrics.judge.rules import Text, decide
from textgauge.metrics.lexical.contains import Contains
from textgauge.metrics.lexical.exact import Exact
from textgauge.metrics.lexical.squad import normalise
from textgauge.models.loading.tuned import Tuned, is_tuned, open_model
from textgauge.rows import Dataset

# With labels, enough to keep hedges and negations in mind. Without, all that there is to learn from.
_SYNTHETIC_A_QUESTION, _SYNTHETIC_A_BARE_QUESTION = 1, 6
_ROWS_TO_TRY_RULES_ON, _LEAST_AGREEMENT = 500, 0.9


def train_judge(data: Dataset, job: TrainingSettings) -> dict[str, Any]:
    """Train, or resume, and give the summary that the model's manifest also keeps."""
    learning, validation, held_out = map(_by_question, split(_groups(data, job), job.seed, data.name, "questions"))
    with training_in(job.out):
        start = open_model(job.base or str(DEFAULT_JUDGE), TASK)
        fingerprint = fingerprint_of(data, job, start)
        if not is_finished(job.out, fingerprint):
            given = _labelled(learning)
            usual = _SYNTHETIC_A_QUESTION if given else _SYNTHETIC_A_BARE_QUESTION
            made = list(Synthesiser(learning, job.seed).cases(usual if job.synthetic is None else job.synthetic))
            if not (given or made):
                raise InputError(f"{data.name} gives nothing to learn from. Add candidates with labels.")
            job.observer.stage(f"Learning from {len(given):,} labelled and {len(made):,} synthetic answers.")
            record = {"fingerprint": fingerprint, "seed": job.seed, "data": data.fingerprint, "labelled": len(given)}
            first_layout = isinstance(start, Tuned) and start.manifest["inputs"] == 1
            record["rules"] = not first_layout and _rules_fit(given, job)
            learn(start, given, made, _to_check(validation, job), job, record)
        job.observer.stage("Scoring the held-out questions.")
        return finish(job.out, _report(held_out, job))


def _groups(data: Dataset, job: TrainingSettings) -> list[tuple[str, list[Case]]]:
    """Rows that share a question or a cluster go together."""
    if "references" not in data.fields:
        raise InputError(f"No row of {data.name} has references. Add them, or use {field_option('references')}.")
    labels = human_values(data, job, required=False)
    cases, keys, unusable = [], [], 0
    for row, values, cluster in zip(data, labels, cluster_labels(data, job), strict=True):
        if wrong := [value for value in values if value not in (0, 1)]:
            raise InputError(
                f"{data.name}, row with id {row.id}: the label {wrong[0]:g} is not yes or no. Give 1 for a right "
                f"answer and 0 for a wrong one, or use {option('task', 'rating')}."
            )
        references = tuple(text.strip() for text in row.references if text.strip())
        label = float(np.mean(values) > 0.5) if values and np.mean(values) != 0.5 and row.candidate.strip() else None
        if references:
            cases.append(Case(row.question or "", row.candidate, references, label))
            keys.append([_question(cases[-1]), ("cluster", cluster)] if cluster else [_question(cases[-1])])
        unusable += not references or (label is None and bool(row.candidate.strip()))
    if unusable:
        job.observer.warn(
            f"{unusable:,} answers in {data.name} have no label or no reference, and are not learnt from. "
            f"If the labels are in another column, name it with {option('human')}."
        )
    groups = defaultdict(list)
    for case, part in zip(cases, linked(keys), strict=True):
        groups[part].append(case)
    return [(min(map(_question, some)), some) for some in groups.values()]


def _rules_fit(cases: Sequence[Case], job: TrainingSettings) -> bool:
    """Whether the labels mean what the rules do. Some ask for more, such as a unit or a polite tone."""
    agreed = []
    for case in cases[:: len(cases) // _ROWS_TO_TRY_RULES_ON + 1]:
        candidate, context = Text(case.candidate, case.question), Context(case.question, reply=case.candidate)
        rulings = [decide(candidate, Text(text, case.question, is_reference=True), context) for text in case.references]
        right = any(ruling and ruling.comparison.agrees for ruling in rulings)
        agreed += [right == case.label] if right or all(rulings) else []
    if agreed.count(False) > 2 and np.mean(agreed) < _LEAST_AGREEMENT:
        job.observer.stage(
            f"Exact comparison agrees with only {np.mean(agreed):.0%} of the labels that it can check, so this model "
            "will read every reply whole, without the rules."
        )
        return False
    return True


def _question(case: Case) -> str:
    return normalise(case.question) or case.references[0]


def _by_question(groups: Sequence[Sequence[Case]]) -> list[list[Case]]:
    questions = defaultdict(list)
    for case in flat(groups):
        questions[_question(case)].append(case)
    return list(questions.values())


def _labelled(groups: Sequence[Sequence[Case]]) -> list[Case]:
    return [case for case in flat(groups) if case.label is not None]


def _to_check(groups: Sequence[Sequence[Case]], job: TrainingSettings) -> list[Case]:
    return _labelled(groups) or list(Synthesiser(groups, job.seed).cases(_SYNTHETIC_A_BARE_QUESTION))


def _report(groups: Sequence[Sequence[Case]], job: TrainingSettings) -> dict[str, Any]:
    cases = _to_check(groups, job)
    rows = (
        Row(id=str(i), candidate=case.candidate, references=case.references, question=case.question)
        for i, case in enumerate(cases, 1)
    )
    metrics = [Judge(model=str(Path(job.out).resolve()), name="trained"), Judge(name="default"), Contains(), Exact()]
    if job.base and is_tuned(user_path(job.base)):
        metrics.insert(1, Judge(model=job.base, name="before"))
    result = evaluate(Dataset.from_rows(rows, "the held-out rows"), metrics, job.runtime)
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
