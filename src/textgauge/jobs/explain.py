"""`tg.explain`: say why one row scored as it did, for a pair of texts or a row of a stored run."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from textgauge.analysis.accumulator import Accumulator
from textgauge.analysis.explanation import Explanation
from textgauge.core.errors import InputError, SettingsError, choices
from textgauge.core.explanation import Explains, Findings
from textgauge.core.files import user_path
from textgauge.core.metric import Metric, Outcome, Scorer
from textgauge.core.result import definitions
from textgauge.core.rows import SYSTEM_COLUMN, Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.spec import parse_spec
from textgauge.core.spelling import option
from textgauge.jobs.options import AnyPath, RuntimeOptions, runtime_of, takes_options, warn
from textgauge.jobs.outputs import check_outputs
from textgauge.metrics.bertscore.metric import BERTScore
from textgauge.metrics.llm.metric import LLM
from textgauge.metrics.registry import DEFAULT_METRIC, MetricLike, as_metrics, listed_metrics, parse_metric
from textgauge.metrics.stored import replacement
from textgauge.metrics.text.word_overlap import word_overlap
from textgauge.render.explanation import require_savable
from textgauge.rows import Dataset, from_sequences, read_lines
from textgauge.scoring.scorer_set import ScorerSet
from textgauge.scoring.stored_metric_consent import needs_consent
from textgauge.storage.chunks import Chunk, StoredRows
from textgauge.storage.run import read_chunks, stored_manifest

_IDS_SEARCHED_FOR_A_HINT = 10_000

RunAlone = Callable[[str, Callable[[], Findings]], Findings]
"""Makes a call on the metric of that label while nothing else is using it."""


class _Reasons(NamedTuple):
    """What one metric found in a row."""

    label: str
    findings: Findings


class _RunCorpus(StoredRows):
    """All of a run's rows, to prepare metrics with, so that weights such as IDF are the run's own."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, stored_manifest(path))
        self.systems = tuple(self.manifest["input"]["systems"])


@takes_options
def explain(
    candidate: AnyPath | None = None,
    reference: AnyPath | Sequence[AnyPath] | None = None,
    metrics: MetricLike | Iterable[MetricLike] | None = None,
    *,
    question: AnyPath | None = None,
    source: AnyPath | None = None,
    files: bool = False,
    encoding: str | None = None,
    keep_reasoning: bool = False,
    run: AnyPath | None = None,
    id: str | int | None = None,
    system: str | None = None,
    out: AnyPath | None = None,
    overwrite: bool = False,
    **options: Unpack[RuntimeOptions],
) -> Explanation:
    """Find what a candidate added to its reference, and what it left out.

    Args:
        candidate: The generated text.
        reference: One text, or a list of which the closest is shown.
        metrics: As in `score`. The first that can give reasons does; if none can, word overlap is shown.
            By default `bertscore`, or the run's own.
        question: What was asked.
        source: The text that the candidate must be faithful to.
        files: The texts are given as the paths of files, each read whole.
        encoding: Those files' encoding, if it is not UTF-8.
        keep_reasoning: Compare a model's reasoning, such as a `<think>` block, along with its answer.
        run: In place of texts, the folder of a stored run.
        id: That run's row.
        system: That row's system, where the run has several.
        out: A file for a self-contained page (.html), or for the token similarity matrix (.png).
        overwrite: Also replace a file that textgauge did not write, or that was changed since.

    Raises:
        TextgaugeError: With the cause and its remedy. Warnings are issued as `TextgaugeWarning`.
    """
    runtime = runtime_of(options)
    texts: list[Any] = [candidate, reference, question, source]
    if out:
        require_savable(user_path(out))
        check_outputs({"out": out}, [texts if files else None, run, metrics], overwrite)
    if encoding and not files:
        raise SettingsError(f"{option('encoding')} is for files. Add {option('files', True)}, or leave it out.")
    if run is None and id is None and system is None:
        text, references, asked, sources = [_read(path, encoding) for path in texts] if files else texts
        data = from_sequences(
            "" if text is None else text, references, questions=asked, sources=sources, keep_reasoning=keep_reasoning
        )
        explanation = explain_pair(data, as_metrics(DEFAULT_METRIC if metrics is None else metrics), runtime)
    elif run is None or id is None or any(text is not None for text in texts):
        raise SettingsError(f"Give either a candidate and its reference, or {option('run')} and {option('id')}.")
    elif keep_reasoning:
        raise SettingsError(f"A run's row is explained as it was scored. Leave out {option('keep_reasoning')}.")
    else:
        given = listed_metrics(() if metrics is None else metrics)
        # A name may be one of the run's own, so it is not yet read as a spec.
        wanted = [item if isinstance(item, str) else as_metrics(item)[0] for item in given]
        explanation = _explain_stored(_RunCorpus(user_path(run)), str(id), system, wanted, runtime)
    warn(explanation.warnings)
    if out:
        explanation.save(out, overwrite=overwrite)
    return explanation


def explain_pair(data: Dataset, metrics: Sequence[Metric], runtime: Runtime) -> Explanation:
    """Score the one row of `data`. The first metric that can give reasons does."""
    if len(data) > 1:
        raise InputError(f"There are {len(data)} candidates, and an explanation is of one. Pass one text.")
    return _score_and_explain(next(iter(data)), data, metrics, runtime, data.warnings)


def explain_prepared(row: Row, scorer_set: ScorerSet, labels: Sequence[str], alone: RunAlone) -> Explanation:
    """Explain a row with a server's prepared metrics. One that needs a field which the row lacks leaves it unscored."""
    _require_target(row)
    scorers = [scorer_set.scorers[label] for label in labels]
    reasons = _first_reasons(row, scorers, alone)
    signatures = {scorer.metric: scorer.signature for scorer in scorers}
    return _explanation(scorer_set.score([row], labels), signatures, reasons, ())


def _read(path: AnyPath | Sequence[AnyPath] | None, encoding: str | None) -> str | list[Any] | None:
    if isinstance(path, str | os.PathLike):
        return "\n".join(read_lines(user_path(path), encoding=encoding))
    return None if path is None else [_read(one, encoding) for one in path]


def _explain_stored(
    run: _RunCorpus, row_id: str, system: str | None, wanted: Sequence[str | Metric], runtime: Runtime
) -> Explanation:
    """Explain a row with the run's own scores and signatures, unless `wanted` has a metric that the run lacks.

    A metric that has changed since the run scores the row again, so that the scores and the reasons agree.
    """
    scored, warnings = _find_row(run, row_id, system)
    (row,), outcomes = scored.rows, dict(scored.outcomes)
    of_system = f", system {row.columns[SYSTEM_COLUMN]}" if SYSTEM_COLUMN in row.columns else ""
    origin = f"Row {row.id}{of_system}, of the run {run.path}"
    stored = {label: metric["signature"] for label, metric in run.manifest["metrics"].items()}
    outdated = {label: today for label, text in stored.items() if (today := _todays_metric(label, text, run))}

    def own(label: str) -> Metric:
        return outdated.get(label) or replace(parse_metric(stored[label]), name=label)

    labels = [item for item in wanted if isinstance(item, str) and item in stored] if wanted else list(stored)
    if len(labels) < len(wanted):
        metrics = [_trusted(own(str(item))) if item in labels else as_metrics(item)[0] for item in wanted]
        return replace(_score_and_explain(row, run, metrics, runtime, warnings), origin=origin)

    _require_target(row)
    reasons, signatures = None, {}
    for label in labels:
        metric, signature, (outcome,) = own(label), stored[label], outcomes[label]
        # No other metric is prepared: it may need a model, or a function that the run did not keep.
        if label in outdated or (reasons is None and _had_reasons(metric, outcome)):
            with ScorerSet([_trusted(metric)], runtime, run) as prepared:
                warnings += prepared.warnings
                reasons = reasons or _first_reasons(row, prepared.scorers.values())
                if label in outdated:
                    ((metric, signature),) = prepared.signatures.items()
                    outcomes |= prepared.start([row])().outcomes
        signatures[metric] = signature
    if again := [label for label in labels if label in outdated]:
        warnings.append(
            f"The run's scores of {', '.join(again)} are from an earlier textgauge, so this row was scored again. "
            "The run is unchanged."
        )
    return replace(_explanation(Chunk([row], outcomes), signatures, reasons, warnings), origin=origin)


def _find_row(run: StoredRows, row_id: str, system: str | None) -> tuple[Chunk, list[str]]:
    """The first row with that id, with its outcomes, and any warning. Of several systems, `system` says whose."""
    by_system: dict[str, list[Chunk]] = {}
    for chunk in read_chunks(run.path, run.manifest):
        for place, row in enumerate(chunk.rows):
            if row.id == row_id:
                alone = Chunk([row], {label: [outcomes[place]] for label, outcomes in chunk.outcomes.items()})
                by_system.setdefault(str(row.columns.get(SYSTEM_COLUMN, "")), []).append(alone)
    if not by_system:
        raise InputError(f"The run {run.path} has no row with the id {row_id!r}. {_hint(run, row_id)}")
    if system is None and len(by_system) > 1:
        raise InputError(
            f"The run {run.path} has a row {row_id!r} for each of several systems. "
            f"Add {option('system', 'NAME')}, with one of: {', '.join(by_system)}."
        )
    name = next(iter(by_system)) if system is None else system
    if name not in by_system:
        remedy = (
            choices(name, by_system) if any(by_system) else f"The run has no systems: leave out {option('system')}."
        )
        raise InputError(f"The row {row_id!r} of the run {run.path} has no system {name!r}. {remedy}")
    first, *others = by_system[name]
    return first, [f"Several rows have the id {row_id!r}. This is the first of them."] if others else []


def _hint(run: StoredRows, row_id: str) -> str:
    """Say why the run may have no row with that id."""
    ids = [row.id for chunk in read_chunks(run.path, run.manifest) for row in chunk.rows]
    if len(ids) < (total := run.manifest["input"]["rows"]):
        return (
            f"Only {len(ids):,} of its {total:,} rows can be read. To finish it, score them again into the same folder."
        )
    first = list(dict.fromkeys(ids[:_IDS_SEARCHED_FOR_A_HINT]))
    nearest = get_close_matches(row_id, first, n=1)
    guess = f"Did you mean {nearest[0]!r}? " if nearest else ""
    return f"{guess}Its {total:,} rows begin with the ids {', '.join(first[:3])}."


def _had_reasons(metric: Metric, stored: Outcome) -> bool:
    """Whether a stored outcome shows that its metric can explain the row."""
    # BERTScore stored no details at first. An LLM's are a reason in words, which is shown as it was stored.
    has_details = isinstance(metric, BERTScore) or (stored.details is not None and not isinstance(metric, LLM))
    return has_details and stored.statistics is not None


def _todays_metric(label: str, signature: str, run: StoredRows) -> Metric | None:
    """What to score the row with again, if textgauge has changed the stored metric."""
    # An LLM's verdict costs money, and a run keeps neither a function nor how a column was made.
    kept = parse_spec(signature)[0] in ("llm", "function", "column")
    return None if kept else replacement(label, signature, run)


def _score_and_explain(
    row: Row, corpus: Corpus, metrics: Sequence[Metric], runtime: Runtime, warnings: Sequence[str]
) -> Explanation:
    _require_target(row)
    _require_fields(row, metrics)
    with ScorerSet(metrics, runtime, corpus) as prepared:
        reasons = _first_reasons(row, prepared.scorers.values())
        return _explanation(prepared.start([row])(), prepared.signatures, reasons, [*warnings, *prepared.warnings])


def _first_reasons(row: Row, scorers: Iterable[Scorer], alone: RunAlone = lambda _, call: call()) -> _Reasons | None:
    """What the first of the metrics that can explain this row finds in it."""
    for scorer in scorers:
        if isinstance(scorer, Explains) and scorer.metric.applies_to(row):
            return _Reasons(scorer.metric.label, alone(scorer.metric.label, partial(scorer.explain, row)))
    return None


def _explanation(
    scored: Chunk, signatures: Mapping[Metric, str], reasons: _Reasons | None, warnings: Sequence[str]
) -> Explanation:
    """Explain the chunk's one row by the metrics in `signatures`. Without `reasons`, word overlap gives them."""
    (row,) = scored.rows
    outcomes = {metric.label: scored.outcomes[metric.label] for metric in signatures}
    values = Accumulator(signatures, 1, ()).add(Chunk([row], outcomes))
    notes = [note for (outcome,) in outcomes.values() for note in outcome.notes]
    for metric in signatures:
        (outcome,) = outcomes[metric.label]
        if metric.gives_reasons and outcome.details and (reason := outcome.details().get("reason")):
            notes.append(f"{metric.label}: {reason}")
    of_source = not row.references or (row.source is not None and "source" in next(iter(signatures)).needs)
    label, findings = reasons or _Reasons("overlap", word_overlap(row, "source" if of_source else "reference"))
    return Explanation(
        row=row,
        findings=findings,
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


def _require_fields(row: Row, metrics: Sequence[Metric]) -> None:
    for metric in metrics:
        for field in metric.needs:
            if getattr(row, field) in (None, ()):
                other = f", or use {metric.kind}:against=source" if field == "references" else ""
                raise InputError(f"{metric.label} needs a {field.removesuffix('s')}. Give one{other}.")


def _trusted(metric: Metric) -> Metric:
    """Refuse a run's metric that would send texts away or run downloaded code, since the user did not ask for it."""
    if needs_consent(metric):
        risk = f"sends texts to {metric.base_url}" if isinstance(metric, LLM) else "sets trust_remote_code"
        raise SettingsError(
            f"The run's metric {metric.label} {risk}. To allow that, give its whole signature, from the run's "
            "manifest.json, as the metric."
        )
    return metric
