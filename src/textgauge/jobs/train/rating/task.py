"""`train --task rating`: read the ratings, split them by source, train, and report on rows that took no part."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from textgauge.core.errors import InputError
from textgauge.core.metric import Floats, Metric
from textgauge.core.rows import Row
from textgauge.core.spelling import option
from textgauge.jobs.score.evaluation import evaluate
from textgauge.jobs.train.folder import fingerprint_of, finish, is_finished, training_in
from textgauge.jobs.train.labels import cluster_labels, human_values
from textgauge.jobs.train.rating.degraded import Rated, degraded
from textgauge.jobs.train.rating.learning import learn, rates
from textgauge.jobs.train.settings import TrainingSettings
from textgauge.jobs.train.splitting import flat, linked, split
from textgauge.metrics.bertscore.metric import BERTScore
from textgauge.metrics.bleurt.metric import BLEURT
from textgauge.metrics.quality.layout import TASK, closest
from textgauge.metrics.quality.metric import DEFAULT_QUALITY, Quality
from textgauge.models.loading.model import Model
from textgauge.models.loading.tuned import Tuned, open_model
from textgauge.rows import Dataset

# With less to read, preparing cheap arithmetic takes longer than it saves.
_CHARACTERS_WORTH_FAST = 100_000
_LEAST_GAIN = 0.005
_LEAST_RATINGS_TO_COMPARE = 20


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
            hashes = {
                "ratings": _rows_hash(flat([rows for _, rows in groups])),
                "validation": _rows_hash(flat(validation)),
            }
            record = {
                "fingerprint": fingerprint,
                "seed": settings.seed,
                "hashes": hashes | {"rubric": rubric},
                "against": against,
            }
            learn(start, given, made, flat(validation), settings, record | {"labelled": len(given)})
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
        if values and (targets := metric.targets(row)):
            pair = (row.candidate.strip(), closest(row.candidate, targets).strip())
            ratings[pair] += values
            shared[pair] |= {text.strip() for text in (cluster, row.source, *targets) if text}
        unusable += bool(values) and not metric.targets(row)
    if not ratings:
        raise InputError(
            f"No rated row of {data.name} has a reference or a source. Add them, or name their {option('fields')}."
        )
    if unusable:
        settings.observer.warn(
            f"{unusable:,} rated rows of {data.name} have no {metric.against}, and are not learnt from."
        )
    pairs, groups = sorted(ratings), defaultdict(list)
    for pair, part in zip(pairs, linked([sorted(shared[pair]) for pair in pairs]), strict=True):
        groups[part].append(Rated(*pair, tuple(ratings[pair])))
    return [(min(row.reference for row in rows), rows) for rows in groups.values()]


def _report(groups: Sequence[Sequence[Rated]], start: Model, settings: TrainingSettings) -> dict[str, Any]:
    held = flat(groups)
    metrics: list[Metric] = [Quality(model=str(settings.out.resolve()), name="trained")]
    if isinstance(start, Tuned):
        metrics.append(Quality(model=settings.base, name="before"))
    elif rates(start):
        metrics.append(BLEURT(model=settings.base or "", name="before"))
    rows = (Row(id=str(i), candidate=row.candidate, references=(row.reference,)) for i, row in enumerate(held, 1))
    result = evaluate(Dataset.from_rows(rows, "the held-out rows"), [*metrics, BERTScore()], settings.runtime)
    means = np.array([row.mean for row in held])
    figures = {name: _pearson(result[name], means) for name in (*(m.label for m in metrics), "bertscore.f1")}
    # Each rating against the mean of the row's others.
    apart = [
        (r, (sum(row.ratings) - r) / (len(row.ratings) - 1)) for row in held if row.ratings[1:] for r in row.ratings
    ]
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
