"""`tg.Gate`: a policy that a running program holds, and asks about one text or many."""

import sys
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from importlib import import_module
from itertools import islice
from typing import Any, Self

from textgauge.analysis.filtering import Decision, DecisionCounts, FilterSummary
from textgauge.analysis.policy import Policy, as_policy
from textgauge.core.errors import InputError, SettingsError
from textgauge.core.runtime import Precision
from textgauge.jobs.filter.cascade import ROWS_TO_SETTLE_BY, decide, signatures_of, usable_rows
from textgauge.jobs.options import AnyPath, cache_of, runtime_of, warn
from textgauge.rows.column_roles import requested_columns
from textgauge.rows.in_memory import as_table, is_table
from textgauge.rows.origin import Origin
from textgauge.rows.stream_records import EntryReader
from textgauge.scoring.scorer_set import ScorerSet

_ROWS_AT_ONCE = 64
_INPUT_NAME = "the row"


class Gate:
    """Decides by a policy which generated texts may pass. It fails closed, and threads may share it.

    Args:
        policy: The path of a policy file, or a dict of the same keys, whose `metrics` may also be objects or functions.
        fields: Where a field is in a row, as in `{"candidate": "reply.text"}`, if its name is not one that is known.
        keep_reasoning, lang, device, precision, threads, cache, cache_limit: As for `score`.

    Raises:
        TextgaugeError: If the policy or a model cannot be used. A row that cannot be scored raises nothing: it is
            undecided, with the cause as its reason.
    """

    def __init__(
        self,
        policy: AnyPath | Mapping[str, Any] | Policy,
        *,
        fields: Mapping[str, str] | None = None,
        keep_reasoning: bool = False,
        lang: str | None = None,
        device: Any = "auto",
        precision: Precision = "fp32",
        threads: int | None = None,
        cache: AnyPath | None = None,
        cache_limit: float | None = None,
    ) -> None:
        runtime = runtime_of({"lang": lang, "device": device, "precision": precision, "threads": threads})
        self._policy, self._fields = as_policy(policy), dict(fields or {})
        self._cache = cache_of({"cache": cache, "cache_limit": cache_limit})
        requested_columns(self._fields, Origin(_INPUT_NAME))
        if any(metric.cost for metric in self._policy.metrics):
            import_module("torch")  # So that its number of threads is known before a model changes it.
        with _threads_kept():
            self._scorer_set = ScorerSet(self._policy.every_metric, runtime, cache=self._cache)
        self._close = weakref.finalize(self, self._scorer_set.close)
        self._lock = threading.Lock()
        warn(self._begin(keep_reasoning))

    def check(
        self,
        candidate: str | None,
        references: str | Sequence[str] | None = None,
        *,
        question: str | None = None,
        source: str | Sequence[str] | None = None,
        **columns: Any,
    ) -> Decision:
        """Decide one text. Other keywords, such as `id`, are its columns."""
        row: dict[str, Any] = {"candidate": candidate}
        for name, text in {"references": references, "question": question, "source": source}.items():
            if text is not None:
                row[name] = list(text) if isinstance(text, tuple) else text
        return self._decide([row | columns], {})[0]

    def decide(self, rows: Iterable[Mapping[str, Any]]) -> Iterator[Decision]:
        """Decide each row, in order. Rows are a table or dicts, named as in a data file, and go 64 at a time."""
        if isinstance(rows, str | Mapping):
            raise InputError(f"rows is a {type(rows).__name__}. Pass a list of dicts, or call check for one text.")
        # Iterating over a data frame or an Arrow table gives its columns. A dataset, which has features, gives rows.
        if is_table(rows) and not isinstance(rows, Sequence) and not hasattr(rows, "features"):
            rows = [record for _, record in as_table(rows, self._origin).records]
        if isinstance(rows, Sequence) and len(rows) > _ROWS_AT_ONCE:
            self._settle(islice(rows, ROWS_TO_SETTLE_BY))
        remaining = iter(rows)
        batches = iter(lambda: list(islice(remaining, _ROWS_AT_ONCE)), [])
        return (decision for batch in batches for decision in self._decide(batch, self._fields))

    @property
    def summary(self) -> FilterSummary:
        """The totals so far, as `textgauge filter --format json` gives them."""
        with self._lock:
            scorer_set = self._scorer_set
            return self._counts.summary(signatures_of(scorer_set), self._warnings.values(), scorer_set.usage)

    def close(self) -> None:
        """Stop the gate's threads. Its models stay loaded for other calls."""
        with self._lock, _threads_kept():
            self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _begin(self, keep_reasoning: bool) -> list[str]:
        """Start with no row seen, and return the warnings of the policy and its metrics."""
        self._origin, self._counts = Origin(_INPUT_NAME, keep_reasoning=keep_reasoning), DecisionCounts()
        self._warnings: dict[str, str] = {}
        self._candidate_column: str | None = None
        return self._new_warnings()

    def _settle(self, rows: Iterable[object]) -> None:
        """Settle what the metrics compare with before any row is decided, as is done for a file."""
        reader = EntryReader(Origin(_INPUT_NAME, keep_reasoning=self._origin.keep_reasoning), self._fields)
        with self._lock:
            self._scorer_set.settle(usable_rows(map(reader.of_record, rows)))

    def _decide(self, rows: Sequence[object], fields: Mapping[str, str]) -> list[Decision]:
        with self._lock, _threads_kept():
            if not self._close.alive:
                raise SettingsError("This Gate is closed. Make another.")
            reader = EntryReader(self._origin, fields, first=self._counts.totals["rows"] + 1)
            reader.candidate_column = self._candidate_column
            decisions = decide(self._policy, self._scorer_set, [reader.of_record(row) for row in rows])
            self._candidate_column = reader.candidate_column
            self._counts.add(decisions)
            warnings = self._new_warnings()
        warn(warnings)
        return decisions

    def _new_warnings(self) -> list[str]:
        """Update the summary's warnings, and return those whose cause has not been told yet."""
        lasting = [*self._policy.warnings, *self._scorer_set.warnings, *(self._cache.warnings if self._cache else ())]
        told, self._warnings = self._warnings, dict(zip(lasting, lasting, strict=True)) | self._origin.warnings
        return [message for cause, message in self._warnings.items() if cause not in told]


def gate_for_request(shared: Gate, *, keep_reasoning: bool = False) -> Gate:
    """Return a gate for one client of a server. It uses the shared gate's models and LLM budget, and closes with it.

    It has its own row numbers, totals and warnings, and other clients' rows have settled nothing in it.
    """
    with shared._lock:
        gate = copy(shared)
        gate._scorer_set = shared._scorer_set.for_request()
    gate._begin(keep_reasoning)
    return gate


@contextmanager
def _threads_kept() -> Iterator[None]:
    """Restore PyTorch's threads, which a prepared model holds to one. A gate lives beside its user's own models."""
    torch = sys.modules.get("torch")
    threads = torch.get_num_threads() if torch else 0
    try:
        yield
    finally:
        if torch:
            torch.set_num_threads(threads)
