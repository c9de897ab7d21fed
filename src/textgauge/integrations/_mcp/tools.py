"""The five tools. Their docstrings and annotations are what an agent reads."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from textgauge.analysis.gates import gated_metrics
from textgauge.analysis.policy import Policy, policy_of
from textgauge.analysis.primary_score import leading_score
from textgauge.core.errors import SettingsError
from textgauge.core.metric import Metric
from textgauge.core.result import Result
from textgauge.core.runtime import Runtime
from textgauge.integrations._mcp import quoting, replies
from textgauge.integrations._mcp.allowed import SCORE_IT_FIRST, AllowedFiles, AllowedMetrics
from textgauge.integrations._mcp.replies import MOST_ITEMS, Reply
from textgauge.jobs.compare.inputs import Input, Reading, open_inputs
from textgauge.jobs.compare.summary import compare_inputs
from textgauge.jobs.explain.job import explain_pair
from textgauge.jobs.filter.cascade import decide
from textgauge.jobs.score.evaluation import evaluate
from textgauge.jobs.stored_runs import slice_run
from textgauge.rows import Dataset, from_sequences, read_data
from textgauge.rows.limits import Limit
from textgauge.rows.origin import Origin
from textgauge.rows.stream_records import EntryReader
from textgauge.scoring.scorer_set import ScorerSet
from textgauge.storage.cache import ResultCache

ROW_LIMIT = Limit(10_000, "rows", SCORE_IT_FIRST)
_CHARACTER_LIMIT = Limit(10_000_000, "characters", SCORE_IT_FIRST)
_GATE_LIMIT = Limit(_CHARACTER_LIMIT.most, "characters", "Send fewer at a time.")
_MOST_METRICS = 8
_MOST_WORST = 10


class Row(BaseModel):
    """A generated text and what it is judged against. Other keys are columns."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True, hide_input_in_errors=True)

    candidate: str | None = Field(description="The generated text.")
    references: list[str] | str | None = Field(None, description="One or more right answers.")
    question: str | None = Field(None, description="What was asked.")
    source: list[str] | str | None = Field(None, description="The text or passages that it must be faithful to.")
    id: str | None = None


Data = Annotated[list[Row] | str, Field(description="Rows, or the path of a data file or of a stored run's folder.")]
FewRows = Annotated[list[Row], Field(min_length=1, max_length=MOST_ITEMS)]
Metrics = Annotated[
    list[str] | None, Field(max_length=_MOST_METRICS, description='Such as ["facts", "bertscore:rescale=true"].')
]
By = Annotated[str | None, Field(description="A column to slice by.")]
Top = Annotated[int, Field(ge=0, le=_MOST_WORST, description="How many of the worst rows to show.")]
Columns = Annotated[
    dict[str, str] | None, Field(description='Where a file has a field, as {"candidate": "reply.text"}.')
]
ReferencesFile = Annotated[
    str | None, Field(description="For files with one text a line, the path of their references, one a line.")
]
KeepReasoning = Annotated[
    bool, Field(description="Score a model's reasoning, such as <think> blocks, with its answer.")
]


class Tools:
    """One thread at a time may use them."""

    def __init__(
        self,
        menu: AllowedMetrics,
        folder: AllowedFiles,
        runtime: Runtime,
        policy: Policy | None,
        cache: ResultCache | None,
    ) -> None:
        self.menu, self.folder, self.policy = menu, folder, policy
        self._runtime, self._cache = runtime, cache

    def score(
        self,
        data: Data,
        metrics: Metrics = None,
        by: By = None,
        top: Top = 5,
        columns: Columns = None,
        references_file: ReferencesFile = None,
        keep_reasoning: KeepReasoning = False,
    ) -> Reply:
        """Score generated texts, or summarise a stored run. Gives each score with its 95% interval, and the worst rows.

        Choose metrics by the question. Is a short answer right: judge. Is it faithful to a source: facts. Does it mean
        the same as the reference: bertscore. Does it use the same words: chrf, rouge, exact. Does it follow a format:
        json, regex:pattern=..., terms:required=a|b. An unscored row is null, which is not 0.
        """
        chosen, slices = self.menu.named(metrics or ()), [by] if by else []
        inputs, quote = self._open({"data": data}, columns, references_file, keep_reasoning)
        if not quote:
            quoting.require_numbers_only(chosen, self.menu.defaults, by)
        item = inputs["data"]
        if isinstance(item, Dataset):
            with quoting.errors_withheld([str(item.name)], not quote):
                return replies.scored(self._evaluate(item, chosen or self.menu.defaults, slices), top, quote)
        if chosen:
            raise SettingsError("A run has its scores already. Leave metrics out, or give its data file.")
        slice_run(item, slices)
        return replies.scored(item, top)

    def explain(
        self,
        candidate: str,
        references: list[str] | str | None = None,
        source: str | None = None,
        question: str | None = None,
        metrics: Metrics = None,
        keep_reasoning: KeepReasoning = False,
    ) -> Reply:
        """Show what one text added (unsupported) and left out (missing), against its references or its source.

        The metric facts checks each sentence, and finds wrong numbers and negations. bertscore finds differing words.
        """
        chosen = self.menu.named(metrics or ()) or self.menu.defaults
        data = from_sequences(
            [candidate], [references], questions=[question], sources=[source], keep_reasoning=keep_reasoning
        )
        return replies.explained(explain_pair(_limited(data), chosen, self._runtime))

    def judge(self, rows: FewRows, keep_reasoning: KeepReasoning = False) -> Reply:
        """Tell whether each candidate's final answer agrees with a reference, by a local model. Give the question too.

        It is for questions that have a right answer, and gives the reason for each verdict. For more rows, use score
        with the metric judge.
        """
        return replies.judged(self._evaluate(_dataset(rows, "rows", keep_reasoning), self.menu.named(["judge"])))

    def compare(
        self,
        base: Data,
        new: Data,
        metrics: Metrics = None,
        max_drop: Annotated[
            dict[str, float] | None, Field(description='How much each score may worsen, such as {"chrf": 1}.')
        ] = None,
        by: By = None,
        top: Top = 3,
        columns: Columns = None,
        references_file: ReferencesFile = None,
        keep_reasoning: KeepReasoning = False,
    ) -> Reply:
        """Tell whether new scores worse than base on the same rows, paired by id, and where.

        delta is new minus base. change is better, worse, or null where the rows show neither. With max_drop, the
        verdict is pass, fail or inconclusive, and inconclusive is not a pass.
        """
        chosen = self.menu.named(metrics or ())
        inputs, quote = self._open({"base": base, "new": new}, columns, references_file, keep_reasoning)
        stored = any(isinstance(item, Result) for item in inputs.values())
        if not (chosen or stored):
            chosen = self.menu.named(gated_metrics(max_drop or {})) or self.menu.defaults
        if not quote:
            quoting.require_numbers_only(chosen, self.menu.defaults, by)
        with quoting.errors_withheld(list(inputs), not quote):
            comparison = compare_inputs(
                inputs,
                self._evaluate_as_run if stored else self._evaluate,
                metrics=chosen,
                max_drop=max_drop,
                by=[by] if by else [],
                top=top if quote else 0,
            )
        used = [metric for item in inputs.values() if isinstance(item, Result) for metric in item.signatures]
        return replies.compared(comparison, [leading_score(metric) for metric in chosen or used], quote)

    def gate(
        self,
        rows: FewRows,
        accept: Annotated[list[str] | None, Field(description='Lines that must all hold: ["facts >= 0.8"].')] = None,
        reject: Annotated[list[str] | None, Field(description='Lines of which one rejects: ["facts < 0.05"].')] = None,
        metrics: Metrics = None,
        keep_reasoning: KeepReasoning = False,
    ) -> Reply:
        """Decide whether each text may be used: accept, reject or undecided. Only accept is a pass.

        Where the server has a policy, give only rows. Otherwise give accept lines, and metrics if they need settings.
        """
        reader = EntryReader(Origin("rows", keep_reasoning=keep_reasoning))
        entries = [reader.of_record(_record(row), f"row {number}") for number, row in enumerate(rows, 1)]
        _GATE_LIMIT.check(sum(entry.row.characters for entry in entries if entry.row), "The rows have")
        if self.policy and (accept or reject or metrics):
            raise SettingsError("This server decides by its operator's policy. Give only rows.")
        if self.policy:
            scorer_set = self._policy_scorers.for_request()
            return replies.decided(decide(self.policy, scorer_set, entries), scorer_set, self.policy)
        if not accept:
            raise SettingsError('This server has no policy. Give accept lines, such as ["facts >= 0.8"].')
        named = dict.fromkeys(re.split(r"[^\w+-]", line.strip())[0] for line in (*accept, *(reject or ())))
        policy = policy_of({"metrics": self.menu.named(metrics or named), "accept": accept, "reject": reject or []})
        with ScorerSet(policy.every_metric, self._runtime, cache=self._cache) as scorer_set:
            return replies.decided(decide(policy, scorer_set, entries), scorer_set, policy)

    @cached_property
    def _policy_scorers(self) -> ScorerSet:
        """It lasts as long as the server, so that the policy's budget of LLM calls does too."""
        assert self.policy
        return ScorerSet(self.policy.every_metric, self._runtime, cache=self._cache)

    def _open(
        self,
        given: dict[str, list[Row] | str],
        columns: dict[str, str] | None,
        references: str | None,
        keep_reasoning: bool,
    ) -> tuple[dict[str, Input], bool]:
        """The inputs by name, and whether a reply may quote them."""
        paths: dict[str, Path] = {name: self.folder.path(item) for name, item in given.items() if isinstance(item, str)}
        if (columns or references) and not paths:
            raise SettingsError("columns and references_file are for files. Leave them out.")
        reading = Reading(
            references=[self.folder.path(references)] if references else (),
            columns=columns or {},
            keep_reasoning=keep_reasoning,
        )
        opened: dict[str, Input] = {}
        for name, item in given.items():
            if isinstance(item, list):
                opened[name] = _dataset(item, name, keep_reasoning)
                continue
            with quoting.errors_withheld([item], paths[name].is_file() and not self.folder.quote_files):
                opened[name] = open_inputs([paths[name]], reading, [name])[name]
        plain = not (columns or references) and all(
            quoting.is_plainly_rows(path.name, data)
            for name, path in paths.items()
            if isinstance(data := opened[name], Dataset)
        )
        return opened, plain or self.folder.quote_files

    def _evaluate(self, data: Dataset, metrics: Sequence[Metric], by: Sequence[str] = ()) -> Result:
        return evaluate(_limited(data), metrics, self._runtime, by=by, cache=self._cache)

    def _evaluate_as_run(self, data: Dataset, metrics: Sequence[Metric]) -> Result:
        confined = [self.menu.confined(metric) for metric in metrics]
        try:
            return self._evaluate(data, confined)
        except SettingsError as error:
            raise SettingsError(
                f"These rows cannot be scored here as the run was. Score them with `textgauge score --out`, and "
                f"compare the two runs. The cause: {error}"
            ) from None


def _record(row: Row) -> dict[str, Any]:
    return row.model_dump(exclude_unset=True)


def _dataset(rows: Sequence[Row], name: str, keep_reasoning: bool) -> Dataset:
    return read_data([_record(row) for row in rows], name=name, keep_reasoning=keep_reasoning)


def _limited(data: Dataset) -> Dataset:
    ROW_LIMIT.check(len(data), f"{data.name} has")
    _CHARACTER_LIMIT.check(data.characters, f"{data.name} has")
    return data
