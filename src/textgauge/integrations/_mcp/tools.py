"""The five tools. Their docstrings and annotations are what an agent reads."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

import textgauge as tg
from textgauge.analysis.gates import gated_metrics
from textgauge.analysis.policy import Policy
from textgauge.analysis.primary_score import leading_score
from textgauge.core.errors import InputError, SettingsError
from textgauge.core.metric import Metric
from textgauge.core.result import Result
from textgauge.integrations._mcp import allowed, replies
from textgauge.integrations._mcp.allowed import AllowedFiles, AllowedMetrics
from textgauge.integrations._mcp.replies import MOST_ITEMS, ToolReply
from textgauge.jobs.filter.gate import gate_for_request
from textgauge.jobs.options import RuntimeOptions
from textgauge.metrics.stored import StoredMetric
from textgauge.rows import Dataset, read_aligned, read_data, read_file
from textgauge.rows.limits import Limit

_MOST_METRICS = 8
_MOST_WORST = 10
_SENT_CHARACTERS = Limit(allowed.CHARACTER_LIMIT.most, "characters", "Send less at a time.")


class SentRow(BaseModel):
    """A generated text and what it is judged against. Other keys are columns."""

    model_config = ConfigDict(title="Row", extra="allow", coerce_numbers_to_str=True, hide_input_in_errors=True)

    candidate: str | None = Field(description="The generated text.")
    references: list[str] | str | None = Field(None, description="One or more right answers.")
    question: str | None = Field(None, description="What was asked.")
    source: list[str] | str | None = Field(None, description="The text or passages that it must be faithful to.")
    id: str | None = None


Data = Annotated[
    list[SentRow] | str, Field(description="Rows, or the path of a data file or of a stored run's folder.")
]
FewRows = Annotated[list[SentRow], Field(min_length=1, max_length=MOST_ITEMS)]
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
    """Each tool checks what the agent asks for, calls the public job, and cuts its result down.

    One thread at a time may use them. `options` are the operator's runtime and cache, as `tg.score` takes them.
    """

    def __init__(
        self, menu: AllowedMetrics, folder: AllowedFiles, policy: Policy | None = None, **options: Any
    ) -> None:
        self.menu, self.folder, self.policy, self._options = menu, folder, policy, options

    def score(
        self,
        data: Data,
        metrics: Metrics = None,
        by: By = None,
        top: Top = 5,
        columns: Columns = None,
        references_file: ReferencesFile = None,
        keep_reasoning: KeepReasoning = False,
    ) -> ToolReply:
        """Score generated texts, or summarise a stored run. Gives each score with its 95% interval, and the worst rows.

        Choose metrics by the question. Is a short answer right: judge. Is it faithful to a source: facts. Does it mean
        the same as the reference: bertscore. Does it use the same words: chrf, rouge, exact. Does it follow a format:
        json, regex:pattern=..., terms:required=a|b. An unscored row is null, which is not 0.
        """
        chosen, slices = self.menu.named(metrics or ()), [by] if by else []
        (rows,), quote = self._open({"data": data}, columns, references_file, keep_reasoning, slices)
        if isinstance(rows, Result):
            if chosen:
                raise SettingsError("A run has its scores already. Leave metrics out, or give its data file.")
            return replies.scored(rows, top)
        if not quote:
            allowed.require_numbers_only(chosen, self.menu.defaults, by)
        with allowed.errors_withheld([rows.name], not quote):
            result = tg.score(rows, metrics=chosen or self.menu.defaults, by=slices, **self._options)
        return replies.scored(result, top, quote)

    def explain(
        self,
        candidate: str,
        references: list[str] | str | None = None,
        source: str | None = None,
        question: str | None = None,
        metrics: Metrics = None,
        keep_reasoning: KeepReasoning = False,
    ) -> ToolReply:
        """Show what one text added (unsupported) and left out (missing), against its references or its source.

        The metric facts checks each sentence, and finds wrong numbers and negations. bertscore finds differing words.
        """
        chosen = self.menu.named(metrics or ()) or self.menu.defaults
        _SENT_CHARACTERS.check(_characters([candidate, references, source, question]), "The texts have")
        options = {key: value for key, value in self._options.items() if key in RuntimeOptions.__annotations__}
        found = tg.explain(
            candidate, references, chosen, question=question, source=source, keep_reasoning=keep_reasoning, **options
        )
        return replies.explained(found)

    def judge(self, rows: FewRows, keep_reasoning: KeepReasoning = False) -> ToolReply:
        """Tell whether each candidate's final answer agrees with a reference, by a local model. Give the question too.

        It is for questions that have a right answer, and gives the reason for each verdict. For more rows, use score
        with the metric judge.
        """
        data = _limited(read_data(_records(rows), name="rows", keep_reasoning=keep_reasoning))
        return replies.judged(tg.score(data, metrics=self.menu.named(["judge"]), **self._options))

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
    ) -> ToolReply:
        """Tell whether new scores worse than base on the same rows, paired by id, and where.

        delta is new minus base. change is better, worse, or null where the rows show neither. With max_drop, the
        verdict is pass, fail or inconclusive, and inconclusive is not a pass.
        """
        chosen = self.menu.named(metrics or ())
        sides, quote = self._open({"base": base, "new": new}, columns, references_file, keep_reasoning)
        stored = [metric for side in sides if isinstance(side, Result) for metric in side.signatures]
        if not (chosen or stored):
            chosen = self.menu.named(gated_metrics(max_drop or {})) or self.menu.defaults
        if not quote:
            allowed.require_numbers_only(chosen, self.menu.defaults, by)
        scoring_as_run = False

        def confined(metric: Metric) -> Metric:
            nonlocal scoring_as_run
            for side in sides:
                if isinstance(side, Result) and _is_outdated(side, metric.label):
                    _require_within_limits(side.rows.name, len(side), (row.characters for row in side.rows))
            metric, scoring_as_run = self.menu.confined(metric), True
            return metric

        try:
            with allowed.errors_withheld(["base", "new"], not quote):
                comparison = tg.compare(
                    *sides,
                    metrics=chosen,
                    max_drop=max_drop,
                    by=by or (),
                    top=top if quote else 0,
                    vet=confined if stored else None,
                    **self._options,
                )
        except SettingsError as error:
            if not scoring_as_run:
                raise
            raise SettingsError(
                "These rows cannot be scored here as the run was. Score them with `textgauge score --out`, and "
                f"compare the two runs. The cause: {error}"
            ) from None
        return replies.compared(comparison, [leading_score(metric) for metric in chosen or stored], quote)

    def gate(
        self,
        rows: FewRows,
        accept: Annotated[list[str] | None, Field(description='Lines that must all hold: ["facts >= 0.8"].')] = None,
        reject: Annotated[list[str] | None, Field(description='Lines of which one rejects: ["facts < 0.05"].')] = None,
        metrics: Metrics = None,
        keep_reasoning: KeepReasoning = False,
    ) -> ToolReply:
        """Decide whether each text may be used: accept, reject or undecided. Only accept is a pass.

        Where the server has a policy, give only rows. Otherwise give accept lines, and metrics if they need settings.
        """
        _SENT_CHARACTERS.check(_characters(_records(rows)), "The rows have")
        if self.policy:
            if accept or reject or metrics:
                raise SettingsError("This server decides by its operator's policy. Give only rows.")
            gate = gate_for_request(self._operators_gate, keep_reasoning=keep_reasoning)
            return replies.decided(list(gate.decide(_records(rows))), gate.summary)
        if not accept:
            raise SettingsError('This server has no policy. Give accept lines, such as ["facts >= 0.8"].')
        named = dict.fromkeys(re.split(r"[^\w+-]", line.strip())[0] for line in (*accept, *(reject or ())))
        policy = {"metrics": self.menu.named(metrics or named), "accept": accept, "reject": reject or []}
        with tg.Gate(policy, keep_reasoning=keep_reasoning, **self._options) as gate:
            return replies.decided(list(gate.decide(_records(rows))), gate.summary)

    @cached_property
    def _operators_gate(self) -> "tg.Gate":
        """The gate of the operator's policy. It lasts as long as the server, so that its budget of LLM calls does."""
        assert self.policy
        return tg.Gate(self.policy, **self._options)

    def _open(
        self,
        given: dict[str, list[SentRow] | str],
        columns: dict[str, str] | None,
        references: str | None,
        keep_reasoning: bool,
        by: Sequence[str] = (),
    ) -> tuple[list[Dataset | Result], bool]:
        """Read the arguments that hold data, and tell whether a reply may quote them. A run is sliced `by` columns."""
        if (columns or references) and not any(isinstance(item, str) for item in given.values()):
            raise SettingsError("columns and references_file are for files. Leave them out.")
        if columns and references:
            raise SettingsError("columns is for data files, and references_file for text files. Use one kind.")
        reference_file = self.folder.path(references) if references else None
        opened: list[Dataset | Result] = []
        plain = not (columns or references)
        for name, item in given.items():
            if isinstance(item, list):
                opened.append(_limited(read_data(_records(item), name=name, keep_reasoning=keep_reasoning)))
            elif (path := self.folder.path(item)).is_file():
                with allowed.errors_withheld([item], not self.folder.quote_files):
                    data = _read(path, columns or {}, reference_file, keep_reasoning)
                opened.append(_limited(data))
                plain = plain and allowed.is_plainly_rows(path.name, data)
            elif references:
                raise SettingsError("references_file is for text files, and a run holds its own. Leave it out.")
            else:
                opened.append(tg.load_run(path, by))
        return opened, plain or self.folder.quote_files


def _read(path: Path, columns: dict[str, str], references: Path | None, keep_reasoning: bool) -> Dataset:
    if references:
        return read_aligned([path], [references], keep_reasoning=keep_reasoning)
    try:
        return read_file(path, columns=columns, keep_reasoning=keep_reasoning)
    except InputError as error:
        if path.suffix.lower() not in ("", ".txt"):
            raise
        raise InputError(f"{error} If it holds one text a line, give a references_file.") from None


def _records(rows: Sequence[SentRow]) -> list[dict[str, Any]]:
    return [row.model_dump(exclude_unset=True) for row in rows]


def _limited(data: Dataset) -> Dataset:
    _require_within_limits(data.name, len(data), [data.characters])
    return data


def _require_within_limits(name: str, rows: int, characters: Iterable[int]) -> None:
    """Refuse more than one call may score. The characters are added up only if the rows are few enough."""
    allowed.ROW_LIMIT.check(rows, f"{name} has")
    allowed.CHARACTER_LIMIT.check(sum(characters), f"{name} has")


def _is_outdated(run: Result, label: str) -> bool:
    """Whether the run has an earlier revision of this metric, so that a comparison scores its rows again."""
    return any(isinstance(metric, StoredMetric) and metric.label == label for metric in run.signatures)


def _characters(value: object) -> int:
    """The length of a text, or of all the texts in nested lists and dicts."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, str):
        return len(value)
    return sum(map(_characters, value)) if isinstance(value, list) else 0
