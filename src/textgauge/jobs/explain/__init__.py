"""`tg.explain`: say why one row scored as it did, for a pair of texts or a row of a stored run."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from textgauge.analysis.accumulator import Accumulator
from textgauge.analysis.explanation import Explanation
from textgauge.core.errors import InputError, SettingsError
from textgauge.core.explanation import Explains, Findings
from textgauge.core.files import user_path
from textgauge.core.metric import Metric, Outcome
from textgauge.core.result import definitions
from textgauge.core.rows import SYSTEM_COLUMN, Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.spec import parse_spec
from textgauge.core.spelling import option
from textgauge.jobs.explain.stored_row import RunCorpus, find_row
from textgauge.jobs.options import AnyPath, RuntimeOptions, runtime_of, takes_options, warn
from textgauge.jobs.outputs import check_outputs
from textgauge.metrics.bertscore.metric import BERTScore
from textgauge.metrics.llm.metric import LLM
from textgauge.metrics.registry import DEFAULT_METRIC, MetricLike, as_metrics, listed_metrics, parse_metric
from textgauge.metrics.stored import replacement
from textgauge.metrics.text.word_overlap import word_overlap
from textgauge.render.explanation import require_savable
from textgauge.rows import Dataset, from_sequences, read_lines
from textgauge.scoring.outcomes import start_outcomes
from textgauge.scoring.scorer_set import ScorerSet, check_pinned, require_named_apart
from textgauge.scoring.trust import needs_consent
from textgauge.storage.chunks import Chunk
from textgauge.storage.stored_rows import StoredRows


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
        raise SettingsError("Give either texts, as in explain(candidate, reference), or explain(run=FOLDER, id=ID).")
    elif keep_reasoning:
        raise SettingsError(f"A run's row is explained as it was scored. Leave out {option('keep_reasoning')}.")
    else:
        given = listed_metrics(() if metrics is None else metrics)
        # A name may be one of the run's own, so it is not yet read as a spec.
        wanted = [item if isinstance(item, str) else as_metrics(item)[0] for item in given]
        explanation = _explain_stored(RunCorpus(user_path(run)), str(id), system, wanted, runtime)
    warn(explanation.warnings)
    if out:
        explanation.save(out, overwrite=overwrite)
    return explanation


def explain_pair(data: Dataset, metrics: Sequence[Metric], runtime: Runtime) -> Explanation:
    """Score the one row of `data`. The first metric that can give reasons does."""
    if len(data) > 1:
        raise InputError(f"There are {len(data)} candidates, and an explanation is of one. Pass one text.")
    return _score_and_explain(next(iter(data)), data, metrics, runtime, data.warnings)


def explain_prepared(
    row: Row, scorer_set: ScorerSet, labels: Sequence[str], alone: Callable[[str, Callable[[], Findings]], Findings]
) -> Explanation:
    """For a server, whose metrics are prepared already. One that needs a field which the row lacks leaves it unscored.

    `alone` makes a call on the metric of that label while no other request is using it.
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
    return _explanation(row, findings, explainer, signatures, outcomes, ())


def _read(path: AnyPath | Sequence[AnyPath] | None, encoding: str | None) -> str | list[Any] | None:
    if isinstance(path, str | os.PathLike):
        return "\n".join(read_lines(user_path(path), encoding=encoding))
    return None if path is None else [_read(one, encoding) for one in path]


def _explain_stored(
    run: RunCorpus, row_id: str, system: str | None, wanted: Sequence[str | Metric], runtime: Runtime
) -> Explanation:
    """With the run's own scores and signatures, unless `wanted` has a metric that is not one of its names.

    A metric that has changed since the run scores the row again, so that the scores and the reasons agree.
    """
    row, outcomes, warnings = find_row(run, row_id, system)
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
    findings, explainer, signatures = None, "overlap", {}
    for label in labels:
        metric, signature, outcome = own(label), stored[label], outcomes[label]
        # BERTScore stored no details at first. An LLM's are a reason in words, which is shown as it was stored.
        has_reasons = isinstance(metric, BERTScore) or (outcome.details and not isinstance(metric, LLM))
        # No other metric is prepared: it may need a model, or a function that the run did not keep.
        if label in outdated or (findings is None and outcome.statistics is not None and has_reasons):
            with closing(_trusted(metric).prepare(run, runtime)) as scorer:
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
    return replace(_explanation(row, findings, explainer, signatures, outcomes, warnings), origin=origin)


def _todays_metric(label: str, signature: str, run: StoredRows) -> Metric | None:
    """What to score the row with again, if textgauge has changed the stored metric."""
    # An LLM's verdict costs money, and a run keeps neither a function nor how a column was made.
    kept = parse_spec(signature)[0] in ("llm", "function", "column")
    return None if kept else replacement(label, signature, run)


def _score_and_explain(
    row: Row, corpus: Corpus, metrics: Sequence[Metric], runtime: Runtime, earlier_warnings: Sequence[str]
) -> Explanation:
    _require_target(row)
    _require_usable(row, metrics)
    findings, label, warnings = None, "overlap", list(earlier_warnings)
    signatures, outcomes = {}, {}
    for metric in metrics:
        with closing(metric.prepare(corpus, runtime)) as scorer:
            warnings += [*scorer.warnings, *check_pinned(metric, scorer)]
            if findings is None and isinstance(scorer, Explains):
                findings, label = scorer.explain(row), metric.label
            signatures[scorer.metric] = scorer.signature
            (outcomes[scorer.metric.label],) = start_outcomes(scorer, [row], None)()
    return _explanation(row, findings, label, signatures, outcomes, warnings)


def _explanation(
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
        if metric.gives_reasons and (details := outcomes[metric.label].details) and details().get("reason"):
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
    if needs_consent(metric):
        risk = f"sends texts to {metric.base_url}" if isinstance(metric, LLM) else "sets trust_remote_code"
        raise SettingsError(
            f"The run's metric {metric.label} {risk}. To allow that, give its whole signature, from the run's "
            "manifest.json, as the metric."
        )
    return metric
