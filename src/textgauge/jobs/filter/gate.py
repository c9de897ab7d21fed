"""`tg.Gate`: a policy that a running program holds, and asks about one text or many."""

import sys
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from itertools import islice
from typing import Any, Self

from textgauge.analysis.filtering import Decision, DecisionCounts, FilterSummary
from textgauge.analysis.policy import as_policy
from textgauge.core.errors import InputError, SettingsError
from textgauge.core.runtime import Precision
from textgauge.jobs.filter.batches import ROWS_TO_SETTLE_BY
from textgauge.jobs.filter.cascade import decide, signatures_of
from textgauge.jobs.options import AnyPath, cache_of, runtime_of, warn
from textgauge.rows.column_roles import requested_columns
from textgauge.rows.origin import Origin
from textgauge.rows.stream_records import EntryReader
from textgauge.scoring.scorer_set import ScorerSet

_ROWS_AT_ONCE = 64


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
        policy: AnyPath | Mapping[str, Any],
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
        self._origin = Origin("the row", keep_reasoning=keep_reasoning)
        self._cache = cache_of({"cache": cache, "cache_limit": cache_limit})
        requested_columns(self._fields, self._origin)
        if any(metric.cost for metric in self._policy.metrics):
            import_module("torch")
        with _threads_kept():
            self._scorer_set = ScorerSet(self._policy.every_metric, runtime, cache=self._cache)
        self._close = weakref.finalize(self, self._scorer_set.close)
        self._counts, self._lock = DecisionCounts(), threading.Lock()
        self._warnings: dict[str, str] = {}
        self._candidate_column: str | None = None
        warn(self._new_warnings())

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
        texts = {"references": list(references) if isinstance(references, tuple) else references}
        texts |= {"question": question, "source": list(source) if isinstance(source, tuple) else source}
        row = {"candidate": candidate} | {name: text for name, text in texts.items() if text is not None} | columns
        return self._decide([row], {})[0]

    def decide(self, rows: Iterable[Mapping[str, Any]]) -> Iterator[Decision]:
        """A decision for each row, in order. Rows are dicts, named as in a data file, and are read 64 at a time."""
        if isinstance(rows, str | Mapping):
            raise InputError(f"rows is a {type(rows).__name__}. Pass a list of dicts, or call check for one text.")
        if hasattr(rows, "to_dict") and hasattr(rows, "iloc"):
            rows = rows.to_dict("records")
        if isinstance(rows, Sequence) and len(rows) > _ROWS_AT_ONCE:
            self._settle(islice(rows, ROWS_TO_SETTLE_BY))
        remaining = iter(rows)
        batches = iter(lambda: list(islice(remaining, _ROWS_AT_ONCE)), [])
        return (decision for batch in batches for decision in self._decide(batch, self._fields))

    @property
    def summary(self) -> FilterSummary:
        """The totals so far, as `textgauge filter --format json` gives them."""
        with self._lock:
            return self._counts.summary(
                signatures_of(self._scorer_set), self._warnings.values(), self._scorer_set.usage
            )

    def close(self) -> None:
        """Stop the gate's threads. Its models stay loaded for other calls."""
        with self._lock, _threads_kept():
            self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _settle(self, rows: Iterable[object]) -> None:
        """Rows that can be read twice settle what the metrics compare with before any is decided, as a file's do."""
        reader = EntryReader(Origin(self._origin.name, keep_reasoning=self._origin.keep_reasoning), self._fields)
        with self._lock:
            self._scorer_set.settle(
                entry.row for entry in map(reader.of_record, rows) if entry.row and not entry.problem
            )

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
        """The warnings whose cause has not been told yet."""
        lasting = [*self._policy.warnings, *self._scorer_set.warnings, *(self._cache.warnings if self._cache else ())]
        told, self._warnings = self._warnings, dict(zip(lasting, lasting, strict=True)) | self._origin.warnings
        return [message for cause, message in self._warnings.items() if cause not in told]


@contextmanager
def _threads_kept() -> Iterator[None]:
    """A prepared model holds PyTorch to one thread. A gate lives beside its user's own models, so it must not."""
    torch = sys.modules.get("torch")
    threads = torch.get_num_threads() if torch else 0
    try:
        yield
    finally:
        if torch:
            torch.set_num_threads(threads)
