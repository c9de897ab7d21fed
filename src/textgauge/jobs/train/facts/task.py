"""`train --task facts`: read the cases, split them by source, train, and report on rows that took no part."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from textgauge.core.errors import InputError
from textgauge.core.files import user_path
from textgauge.core.rows import Row
from textgauge.core.spelling import option
from textgauge.jobs.score.evaluation import evaluate
from textgauge.jobs.train.facts.cases import Case, spans_of
from textgauge.jobs.train.facts.learning import learn
from textgauge.jobs.train.facts.planting import Planter
from textgauge.jobs.train.folder import fingerprint_of, finish, is_finished, training_in
from textgauge.jobs.train.labelled_rows import cluster_labels, flat, grouped, shares_of_yes, split
from textgauge.jobs.train.settings import TrainingSettings
from textgauge.metrics.facts.layout import Pair
from textgauge.metrics.facts.metric import DEFAULT_FACTS, Facts
from textgauge.metrics.facts.trained import TASK
from textgauge.models.loading.tuned import is_tuned, open_model
from textgauge.rows import Dataset

# Beside labelled errors, enough to keep the other kinds in mind. Without any, all that there is to learn from.
_PLANTED_WITH_ERRORS, _PLANTED_WITHOUT = 0.25, 1.5


def train_facts(data: Dataset, settings: TrainingSettings) -> dict[str, Any]:
    """Train, or resume, and give the summary that the model's manifest also keeps."""
    learning, validation, held_out = split(_groups(data, settings), settings.seed, data.name, "sources")
    if settings.validation is not None:
        learning, validation = learning + validation, [cases for _, cases in _groups(settings.validation, settings)]
    with training_in(settings.out):
        start = open_model(settings.base or str(DEFAULT_FACTS), TASK)
        fingerprint = fingerprint_of(data, settings, start, settings.validation and settings.validation.fingerprint)
        if not is_finished(settings.out, fingerprint):
            given = flat(learning)
            usual = _PLANTED_WITH_ERRORS if _has_errors(given) else _PLANTED_WITHOUT
            planted = list(
                Planter(given, settings.seed).cases(usual if settings.synthetic is None else settings.synthetic)
            )
            if len({case.faithful for case in (*given, *planted)}) < 2:
                raise InputError(
                    f"{data.name} gives only one kind of answer to learn from. Give faithful answers, and either "
                    f"label some unfaithful ones or leave out {option('synthetic', 0)}."
                )
            settings.observer.stage(
                f"Learning from {len(given):,} given answers and {len(planted):,} with a planted error."
            )
            record = {"fingerprint": fingerprint, "seed": settings.seed, "data": data.fingerprint}
            record |= {"labelled": len(given), "synthetic": len(planted)}
            learn(start, given + planted, _to_check(flat(validation), settings), settings, record)
        settings.observer.stage("Scoring the held-out sources.")
        return finish(settings.out, _report(held_out, settings))


def _groups(data: Dataset, settings: TrainingSettings) -> list[tuple[str, list[Case]]]:
    """Rows that share a source or a cluster go together. In a file with no labels at all, every answer is faithful."""
    if "source" not in data.fields:
        raise InputError(
            f"No row of {data.name} has a source. Add them, or use {option('fields', {'source': 'NAME'})}."
        )
    votes = shares_of_yes(data, settings, yes="a faithful answer", no="one that is not")
    labelled = any(vote is not None for vote in votes)
    cases, keys = [], []
    for row, given, cluster in zip(data, votes, cluster_labels(data, settings), strict=True):
        spans = spans_of(row, data.name)
        marked = any(span.is_wrong for span in spans)
        unlabelled = 0.5 if labelled else 1.0
        vote = unlabelled if given is None else given
        if (marked or vote != 0.5) and row.candidate.strip() and (row.source or "").strip():
            pair = Pair(row.candidate, row.source or "", row.question or "")
            cases.append(Case(pair, vote > 0.5 and not marked, spans))
            keys.append([pair.evidence, ("cluster", cluster)] if cluster else [pair.evidence])
    if unusable := len(data) - len(cases):
        settings.observer.warn(
            f"{unusable:,} rows of {data.name} lack an answer, a source or a label, and are not used."
        )
    if not labelled and not _has_errors(cases):
        settings.observer.stage(
            f"{data.name} has no labels, so all answers count as faithful. Name any with {option('human')}."
        )
    return grouped(cases, keys, lambda case: case.pair.evidence)


def _has_errors(cases: Sequence[Case]) -> bool:
    return not all(case.faithful for case in cases)


def _to_check(cases: Sequence[Case], settings: TrainingSettings) -> list[Case]:
    return [*cases, *(() if _has_errors(cases) else Planter(cases, settings.seed).cases(1))]


def _report(groups: Sequence[Sequence[Case]], settings: TrainingSettings) -> dict[str, Any]:
    cases = _to_check(flat(groups), settings)
    rows = (
        Row(id=str(i), candidate=case.pair.text, source=case.pair.evidence, question=case.pair.question)
        for i, case in enumerate(cases, 1)
    )
    metrics = [Facts(model=str(Path(settings.out).resolve()), name="trained"), Facts(name="default")]
    if settings.base and is_tuned(user_path(settings.base)):
        metrics.insert(1, Facts(model=settings.base, name="before"))
    result = evaluate(Dataset.from_rows(rows, "the held-out rows"), metrics, settings.runtime)
    labels = np.array([case.faithful for case in cases])
    figures = {
        m.label: float(np.mean([np.mean((result[m.label][labels == side] >= 0.5) == side) for side in set(labels)]))
        for m in metrics
    }
    return {
        "measure": "balanced accuracy",
        "rows": len(cases),
        "groups": len(groups),
        "synthetic": not _has_errors(flat(groups)),
        "figures": figures,
        "helped": figures["trained"] > figures.get("before", figures["default"]),
    }
