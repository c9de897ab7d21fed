"""A policy's decisions as a score: 1 for a row that it accepts, 0 for one that it does not, none if it cannot tell."""

import sys
from collections.abc import Collection, Mapping, Sequence

from textgauge.analysis.policy import Policy
from textgauge.core.errors import ModelError
from textgauge.core.metric import Outcome
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.jobs.filter.cascade import decide
from textgauge.rows.stream_records import Entry
from textgauge.scoring.scorer_set import ScorerSet
from textgauge.storage.cache import ResultCache
from textgauge.storage.chunks import Chunk

_MOST_UNANSWERED = 0.1
_SPENT = "the policy's max_calls is spent. Raise it, or start the monitor again."


class PolicyScorers(ScorerSet):
    """A policy's metrics, which reuse the outcomes of any that the monitor also watches."""

    def __init__(self, policy: Policy, runtime: Runtime, cache: ResultCache | None) -> None:
        super().__init__(policy.every_metric, runtime, cache=cache)
        self.policy = policy
        self.warnings += policy.warnings
        self._known: Mapping[str, Mapping[int, Outcome]] = {}
        """By signature, and by the row's `id()`."""
        self._escalated, self._unanswered, self._cause = 0, 0, ""

    def outcomes(self, entries: Sequence[Entry], known: Mapping[str, Sequence[Outcome]]) -> list[Outcome]:
        """`known` has, by signature, the outcomes that these entries' rows have already."""
        rows = [id(entry.row) for entry in entries]
        self._known = {signature: dict(zip(rows, some, strict=False)) for signature, some in known.items()}
        decisions = [] if self._spent else decide(self.policy, self, entries)
        unanswered = [one.reason for one in decisions if one.escalated and one.unscored]
        self._escalated += sum(one.escalated for one in decisions)
        self._unanswered += len(unanswered)
        self._cause = unanswered[-1] if unanswered else self._cause
        if self._spent:
            # The share among the easy rows alone would look like a change in the outputs.
            return [Outcome(None, (_SPENT,))] * len(rows)
        return [
            Outcome(None if one.unscored else (float(one.accepted),), () if one else (f"{one.decision}: {one.reason}",))
            for one in decisions
        ]

    def score(self, rows: Sequence[Row], only: Collection[str] | None = None) -> Chunk:
        labels = list(self.scorers if only is None else only)
        known = {label: self._known.get(self.scorers[label].signature) for label in labels}
        fresh = super().score(rows, [label for label in labels if not known[label]]).outcomes
        return Chunk(rows, {**fresh, **{k: [some[id(row)] for row in rows] for k, some in known.items() if some}})

    @property
    def room_for_baseline(self) -> int:
        """How many more rows fit in half of `max_calls`, even if all go to the LLM. The other half is for the logs."""
        budget = self.policy.max_calls
        return sys.maxsize if budget is None else max(0, (budget + 1) // 2 - self._calls)

    def require_answers(self) -> None:
        """A baseline that lacks its doubtful rows would have the wrong share accepted, for good."""
        if self._unanswered > _MOST_UNANSWERED * self._escalated:
            raise ModelError(
                f"The policy's LLM gave no verdict on {self._unanswered:,} of the {self._escalated:,} rows of the "
                f"baseline that it was sent. The last: {self._cause}. Check the endpoint, then run the same command."
            )

    @property
    def _calls(self) -> int:
        return self.usage[self.policy.llm.label]["calls"] if self.policy.llm else 0

    @property
    def _spent(self) -> bool:
        return bool(self._unanswered) and self.policy.max_calls is not None and self._calls >= self.policy.max_calls
