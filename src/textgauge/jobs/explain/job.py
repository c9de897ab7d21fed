"""Say why one row scored as it did: a pair of texts, or a row of a stored run."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from textgauge.analysis.accumulator import Accumulator
from textgauge.analysis.explanation import Explanation
from textgauge.core.errors import InputError, SettingsError, choices
from textgauge.core.explanation import Explains, Findings
from textgauge.core.metric import Metric, Outcome
from textgauge.core.result import definitions
from textgauge.core.rows import SYSTEM_COLUMN, Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.spec import parse_spec
from textgauge.metrics.bertscore.metric import BERTScore
from textgauge.metrics.llm.metric import LLM
from textgauge.metrics.registry import as_metrics, parse_metric
from textgauge.metrics.stored import replacement
from textgauge.metrics.text.word_overlap import word_overlap
from textgauge.rows import Dataset
from textgauge.scoring.outcomes import start_outcomes
from textgauge.scoring.scorer_set import ScorerSet, check_pinned, require_named_apart
from textgauge.storage.chunks import Chunk
from textgauge.storage.run import read_chunks, stored_manifest
from textgauge.storage.stored_rows import StoredRows

_IDS_SEARCHED_FOR_A_HINT = 10_000
Explained = Explanation


def explain_pair(data: Dataset, metrics: Sequence[Metric], runtime: Runtime) -> Explanation:
    """Score the one row of `data`. The first metric that can give reasons does."""
    if len(data) > 1:
        raise InputError(f"There are {len(data)} candidates, and an explanation is of one. Pass one text.")
    return _afresh(next(iter(data)), data, metrics, runtime, data.warnings)


def explain_prepared(
    row: Row, scorer_set: ScorerSet, labels: Sequence[str], alone: Callable[[str, Callable[[], Findings]], Findings]
) -> Explanation:
    """With metrics that outlive the row: one that lacks a field leaves it unscored, and gives no reasons.

    `alone` makes a call on the metric of that label while it has no chunk under way.
    """
    _require_target(row)
    scorers = {label: scorer_set.scorers[label] for label in labels}
    findings, explainer = None, "overlap"
    for label, scorer in scorers.items():
        usable = all(getattr(row, field) not in (None, ()) for field in scorer.metric.needs)
        if findings is None and usable and isinstance(scorer, Explains):
            findings, explainer = alone(label, partial(scorer.explain, row)), label
    outcomes = {label: outcome for label, (outcome,) in scorer_set.score([row], labels).outcomes.items()}
    signatures = {scorer.metric: scorer.signature for scorer in scorers.values()}
    return _explained(row, findings, explainer, signatures, outcomes, ())


def explain_stored(
    path: Path, row_id: str, system: str | None, wanted: Sequence[str | Metric], runtime: Runtime
) -> Explanation:
    """With the run's own scores and signatures, unless `wanted` has a metric that is not one of its names.

    A metric that has changed since the run scores the row again, so that the scores and the reasons agree.
    """
    manifest = stored_manifest(path)
    corpus = _RunCorpus(StoredRows(path, manifest))
    row, outcomes, warnings = _find(corpus.rows, row_id, system)
    of_system = f", system {row.columns[SYSTEM_COLUMN]}" if SYSTEM_COLUMN in row.columns else ""
    origin = f"Row {row.id}{of_system}, of the run {path}"
    stored = {label: metric["signature"] for label, metric in manifest["metrics"].items()}

    outdated = {label: today for label, text in stored.items() if (today := _scoring_again(label, text, corpus.rows))}

    def own(label: str) -> Metric:
        if label in outdated:
            return outdated[label]
        return replace(parse_metric(stored[label]), name=label)

    labels = [item for item in wanted if isinstance(item, str) and item in stored] if wanted else list(stored)
    if len(labels) < len(wanted):
        metrics = [_trusted(own(str(item))) if item in labels else as_metrics(item)[0] for item in wanted]
        return replace(_afresh(row, corpus, metrics, runtime, warnings), origin=origin)

    _require_target(row)
    findings, explainer, signatures = None, "overlap", {}
    for label in labels:
        metric, signature, outcome = own(label), stored[label], outcomes[label]
        # BERTScore stored no details at first. An LLM's are a reason in words, which is shown as it was stored.
        has_reasons = isinstance(metric, BERTScore) or (outcome.details and not isinstance(metric, LLM))
        # No other metric is prepared: it may need a model, or a function that the run did not keep.
        if label in outdated or (findings is None and outcome.statistics is not None and has_reasons):
            with closing(_trusted(metric).prepare(corpus, runtime)) as scorer:
                warnings += [*scorer.warnings, *check_pinned(metric, scorer)]
                if findings is None and isinstance(scorer, Explains) and scorer.metric.applies_to(row):
                    findings, explainer = scorer.explain(row), label
                if label in outdated:
                    metric, signature = scorer.metric, scorer.signature
                    (outcomes[label],) = start_outcomes(scorer, [row], None)()
        signatures[metric] = signature
    if again := [label for label in labels if label in outdated]:
        warnings.append(
            f"The run's scores of {', '.join(again)} are from an earlier textgauge, so this row was scored again. "
            "The run is unchanged."
        )
    return replace(_explained(row, findings, explainer, signatures, outcomes, warnings), origin=origin)


def _scoring_again(label: str, signature: str, run: StoredRows) -> Metric | None:
    # An LLM's verdict costs money, and a run keeps neither a function nor how a column was made.
    kept = parse_spec(signature)[0] in ("llm", "function", "column")
    return None if kept else replacement(label, signature, run)


def _afresh(
    row: Row, corpus: Corpus, metrics: Sequence[Metric], runtime: Runtime, warned: Sequence[str]
) -> Explanation:
    _require_target(row)
    _require_usable(row, metrics)
    findings, label, warnings = None, "overlap", list(warned)
    signatures, outcomes = {}, {}
    for metric in metrics:
        with closing(metric.prepare(corpus, runtime)) as scorer:
            warnings += [*scorer.warnings, *check_pinned(metric, scorer)]
            if findings is None and isinstance(scorer, Explains):
                findings, label = scorer.explain(row), metric.label
            signatures[scorer.metric] = scorer.signature
            (outcomes[scorer.metric.label],) = start_outcomes(scorer, [row], None)()
    return _explained(row, findings, label, signatures, outcomes, warnings)


def _explained(
    row: Row,
    findings: Findings | None,
    label: str,
    signatures: Mapping[Metric, str],
    outcomes: Mapping[str, Outcome],
    warnings: Sequence[str],
) -> Explanation:
    used = {metric.label: [outcomes[metric.label]] for metric in signatures}
    values = Accumulator(signatures, 1, ()).add(Chunk([row], used))
    notes = [note for (outcome,) in used.values() for note in outcome.notes]
    for metric in signatures:
        if isinstance(metric, LLM) and (details := outcomes[metric.label].details) and details()["reason"]:
            notes.append(f"{metric.label}: {details()['reason']}")
    of_source = not row.references or (row.source is not None and "source" in next(iter(signatures)).needs)
    return Explanation(
        row=row,
        findings=findings or word_overlap(row, "source" if of_source else "reference"),
        explained_by=label,
        scores={name: None if math.isnan(value) else float(value) for name, (value,) in values.items()},
        definitions={name: score for name, (_, _, score) in definitions(signatures).items()},
        signatures={metric.label: signature for metric, signature in signatures.items()},
        notes=list(dict.fromkeys(notes)),
        warnings=list(dict.fromkeys(warnings)),
    )


def _require_target(row: Row) -> None:
    if not row.references and row.source is None:
        raise InputError(f"Row {row.id} has no reference and no source to compare its candidate with. Give one.")


def _require_usable(row: Row, metrics: Sequence[Metric]) -> None:
    require_named_apart(metrics)
    for metric in metrics:
        for field in metric.needs:
            if getattr(row, field) in (None, ()):
                other = f", or use {metric.kind}:against=source" if field == "references" else ""
                raise InputError(f"{metric.label} needs a {field.removesuffix('s')}. Give one{other}.")


def _trusted(metric: Metric) -> Metric:
    # A run that came from elsewhere must not be able to run code, or to send texts away.
    if getattr(metric, "trust_remote_code", None):
        raise SettingsError(
            f"The run's metric {metric.label} sets trust_remote_code. If you trust that model's code, give its "
            "whole signature, from the run's manifest.json, as the metric."
        )
    if isinstance(metric, LLM):
        raise SettingsError(
            f"The run's metric {metric.label} sends texts to {metric.base_url}. To send this row there again, give "
            "its whole signature, from the run's manifest.json, as the metric."
        )
    return metric


@dataclass(frozen=True)
class _RunCorpus:
    """All the run's rows, so that weights from the corpus, such as IDF, are the run's own."""

    rows: StoredRows

    @property
    def systems(self) -> tuple[str, ...]:
        return tuple(self.rows.manifest["input"]["systems"])

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)


def _find(run: StoredRows, row_id: str, system: str | None) -> tuple[Row, dict[str, Outcome], list[str]]:
    """The row, its outcomes, and any warning."""
    found: dict[str, tuple[Row, dict[str, Outcome]]] = {}
    ids: dict[str, None] = {}
    repeated, count = set(), 0
    for chunk in read_chunks(run.path, run.manifest):
        for index, row in enumerate(chunk.rows):
            if (count := count + 1) <= _IDS_SEARCHED_FOR_A_HINT:
                ids[row.id] = None
            if row.id == row_id:
                name = str(row.columns.get(SYSTEM_COLUMN, ""))
                repeated |= {name} & found.keys()
                found.setdefault(name, (row, {label: each[index] for label, each in chunk.outcomes.items()}))
    if not found:
        if count < (total := run.manifest["input"]["rows"]):
            remedy = f"Only {count:,} of its {total:,} rows can be read. Run the command that made it again."
        else:
            hint = "".join(f"Did you mean {near!r}? " for near in get_close_matches(row_id, ids, n=1))
            remedy = f"{hint}Its {total:,} rows begin with the ids {', '.join(list(ids)[:3])}."
        raise InputError(f"The run {run.path} has no row with the id {row_id!r}. {remedy}")
    if system is None and len(found) > 1:
        raise InputError(
            f"The run {run.path} has a row {row_id!r} for each of several systems. Add --system NAME, with one of: "
            f"{', '.join(found)}."
        )
    name = next(iter(found)) if system is None else system
    if name not in found:
        remedy = choices(name, found) if any(found) else "The run has no systems: leave out --system."
        raise InputError(f"The row {row_id!r} of the run {run.path} has no system {name!r}. {remedy}")
    warnings = [f"Several rows have the id {row_id!r}. This is the first of them."] if name in repeated else []
    return *found[name], warnings
