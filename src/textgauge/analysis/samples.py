"""Several samples for each question: pass@k and majority accuracy, with intervals over the questions.

pass@k is the unbiased estimator of Chen et al. (2021), "Evaluating Large Language Models Trained on Code". Majority
accuracy is the self-consistency of Wang et al. (2023).
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import comb, isnan, nan
from typing import Any

import numpy as np

from textgauge.analysis.clusters import any_shared, count_clusters, item_clusters, merged
from textgauge.analysis.gates import row_passes
from textgauge.analysis.row_labels import fields, members
from textgauge.analysis.summary import counted_ids, find_systems, is_binary, score_range, summarise
from textgauge.core.errors import SettingsError
from textgauge.core.metric import Floats, Metric
from textgauge.core.result import Result
from textgauge.core.spelling import option
from textgauge.metrics.judge.rules import same_answers
from textgauge.stats.interval import Integers

_NO_ANSWER = -1


@dataclass(frozen=True, kw_only=True)
class _Share(Metric):
    """A mean of values from 0 to 1, so that questions are summarised as rows are."""

    kind = "share"


def find_questions(keys: Integers, clusters: Integers | None) -> Integers:
    """A number for each row, which the samples of one question share. `keys` are from `row_keys`.

    Samples have the same id. Where ids do not repeat, they have the same question and references within one of the
    `clusters` that the user named, or else they are the rows of one item.
    """
    ids, references, questions, *_ = keys.T
    if any_shared(ids) and (clusters is None or 2 * count_clusters(ids) <= len(ids)):
        return keys[:, 0]
    if clusters is None:
        return item_clusters(keys)
    return _joint_group_ids(clusters, _joint_group_ids(questions, references))


def require_samples(questions: Integers, pass_at: Sequence[int], metrics: Iterable[Metric]) -> None:
    """Refuse, before any row is scored, what could give no pass@k."""
    if not any((score.low, score.high) in ((0, 1), (None, None)) for metric in metrics for score in metric.scores):
        raise SettingsError(
            f"{option('pass_at')} needs a metric that passes or fails each sample, such as judge, exact or "
            "column:name=passed."
        )
    most = int(np.unique(questions, return_counts=True)[1].max())
    if max(pass_at) > most:
        raise SettingsError(
            f"{option('pass_at', max(pass_at))} needs that many samples of a question, and none has more than {most}. "
            "Samples are rows with the same id or the same question, or a list in a column `candidates`. If another "
            f"column tells which rows belong together, name it with {option('cluster', 'COLUMN')}."
        )


def summarise_samples(result: Result, questions: Integers, pass_at: Sequence[int]) -> tuple[dict[str, Any], list[str]]:
    """The `samples` of a summary, whose `rows` count questions, and the warnings about it."""
    slices, warnings = dict(result.slices), []
    # Merging also numbers them by place and not by hash, so that every process sums them in the same order.
    cluster_ids = merged(questions, result.clusters if result.cluster else questions)
    for column, systems in find_systems(result).items():
        apart = _joint_group_ids(questions, np.unique(systems, return_inverse=True)[1])
        if any_shared(apart) or max(pass_at) == 1:
            questions, slices = apart, {column: systems, **slices}
        else:
            slices.pop(column, None)
            warnings.append(f"Each {column} has one answer to a question, so they are taken as its samples.")
    if not (passes := dict(_passes(result))):
        warnings.append("There is no pass@k, since no score is 0 or 1 for every sample. Add judge or exact.")
    voted = [name for name in passes if "references" in result.definitions()[name][0].needs]
    answers = _answers(result, questions) if voted else np.empty(0, np.int64)

    def summary_of(rows: Integers) -> dict[str, Any]:
        groups = _grouped(rows, questions)
        values: dict[str, list[float]] = {}
        for name, passed in passes.items():
            values |= {f"{name}.pass@{k}": [pass_at_k(passed[group], k) for group in groups] for k in pass_at}
            if name in voted:
                values[f"{name}.majority"] = [_majority(passed[group], answers[group]) for group in groups]
        clusters = cluster_ids[[group[0] for group in groups]]
        shares: dict[Metric, Floats] = {
            _Share(name=f"share{n}"): np.array(some)[:, None] for n, some in enumerate(values.values())
        }
        found = summarise(shares, clusters if any_shared(clusters) else None)
        return found | {"rows": len(groups), "scores": dict(zip(values, found["scores"].values(), strict=True))}

    groups = _grouped(np.arange(len(result)), questions)
    summary = summary_of(np.arange(len(result))) | {"fewest": min(map(len, groups)), "most": max(map(len, groups))}
    if slices:
        summary["by"] = {
            column: {label: summary_of(rows) for label, rows in members(labels).items()}
            for column, labels in slices.items()
        }
    for k in pass_at:
        if short := [group for group in groups if any(_scored(passed[group]) < k for passed in passes.values())]:
            ids = counted_ids([result.ids[group[0]] for group in short], noun="question")
            warnings.append(f"pass@{k} leaves out the questions with fewer than {k} scored samples ({ids}).")
    return summary, warnings


def pass_at_k(passed: Floats, k: int) -> float:
    """The chance that one or more of k samples, drawn from these without replacement, pass. NaN is unscored."""
    samples, failures = _scored(passed), int(np.count_nonzero(passed == 0))
    return 1 - comb(failures, k) / comb(samples, k) if samples >= k else nan


def _scored(passed: Floats) -> int:
    return int(np.count_nonzero(~np.isnan(passed)))


def _majority(passed: Floats, answers: Integers) -> float:
    """Whether the commonest answer passes. A tie counts as a draw by lot, and a sample with no answer has no vote."""
    votes = defaultdict(list)
    for answer, value in zip(answers.tolist(), passed.tolist(), strict=True):
        if not isnan(value):
            votes[answer].append(value)
    abstained = votes.pop(_NO_ANSWER, [])
    most = max(map(len, votes.values()), default=0)
    winners = [value for values in votes.values() if len(values) == most for value in values] or abstained
    return sum(winners) / len(winners) if winners else nan


def _passes(result: Result) -> Iterator[tuple[str, Floats]]:
    """Each score that has a pass mark or is always 0 or 1, with 1 for a row that passes and NaN for one unscored."""
    every = np.arange(len(result))
    for name, (_, _, score) in result.definitions().items():
        if score.pass_mark is not None:
            yield name, row_passes(result, name, score.pass_mark, every)
        elif score_range(score, result[name]) == (0, 1) and is_binary(result[name]):
            yield name, row_passes(result, name, 0.5, every)


def _answers(result: Result, questions: Integers) -> Integers:
    """A number for each row, which the samples of a question share where their final answers are equal."""
    answers = np.full(len(result), _NO_ANSWER)
    sizes = Counter(questions.tolist())
    # A question's texts are held only until its last sample has come.
    waiting: dict[int, dict[int, str]] = defaultdict(dict)
    texts = fields(result.rows, ["candidate", "question"])
    for place, (key, (candidate, question)) in enumerate(zip(questions.tolist(), texts, strict=True)):
        waiting[key][place] = candidate
        if len(waiting[key]) == sizes[key]:
            samples = waiting.pop(key)
            firsts = same_answers(list(samples.values()), question)
            answers[list(samples)] = [_NO_ANSWER if first is None else first for first in firsts]
    return answers


def _grouped(rows: Integers, questions: Integers) -> list[Integers]:
    """Split the rows into the samples of each question."""
    return [rows[places] for places in members(questions[rows].tolist()).values()]


def _joint_group_ids(one: Integers, other: Integers) -> Integers:
    """A number for each row, which rows share where both their values are equal."""
    return np.unique(np.column_stack([one, other]), axis=0, return_inverse=True)[1].ravel()
