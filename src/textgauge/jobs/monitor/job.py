"""One monitor at work: read what is new, score it, store it, and look at the windows that it completes."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, Self

from textgauge.analysis.gates import gates_for
from textgauge.analysis.row_labels import NO_VALUE
from textgauge.core.errors import InputError, SettingsError, choices
from textgauge.core.metric import Metric
from textgauge.core.rows import Row
from textgauge.core.runtime import Precision, Runtime
from textgauge.core.scored import definitions
from textgauge.jobs.filter.policy import Policy
from textgauge.jobs.monitor import baseline_scoring as starting
from textgauge.jobs.monitor import windows
from textgauge.jobs.monitor.alerts import Watcher
from textgauge.jobs.monitor.baseline import ROWS_TO_PLAN_BY, Baseline, named, plan_for, planned, settled_for_logs
from textgauge.jobs.monitor.history import COUNTS, summarise
from textgauge.jobs.monitor.ingestion import read, take
from textgauge.jobs.monitor.log_files import LogFile, find_logs
from textgauge.jobs.monitor.log_reader import Batch, new_lines
from textgauge.jobs.monitor.retention import remove_old_texts
from textgauge.jobs.monitor.scoring import ACCEPTED, FAULTS, Scoring, policy_signatures
from textgauge.jobs.monitor.times import Window, iso
from textgauge.jobs.monitor.webhook import Webhook
from textgauge.metrics.stored import is_outdated
from textgauge.rows import limits
from textgauge.rows.origin import Origin
from textgauge.rows.stream_records import Entry, EntryReader
from textgauge.stats.sequential import Ruler
from textgauge.storage.cache import ResultCache
from textgauge.storage.monitor import open_store

DEFAULT_WINDOW = "200"
_DEFAULT_DROP_IN_DEVIATIONS = 0.1
_POLL_SECONDS, _SECONDS_BETWEEN_EARLY_LOOKS = 1, 60
_MOST_WARNINGS_REMEMBERED = 1000


@dataclass(frozen=True, kw_only=True)
class Watch:
    """What the user asked for."""

    logs: Sequence[Path]
    baseline: Path
    store: Path
    metrics: Sequence[str] = ()
    policy: Policy | None = None
    window: str | None = None
    by: Sequence[str] = ()
    max_drop: Mapping[str, str] = field(default_factory=dict)
    team_limits: bool = False
    """Whether `max_drop` is from textgauge.toml, which may name scores that are not watched."""
    columns: Mapping[str, str] = field(default_factory=dict)
    keep_reasoning: bool = False
    webhook: str | None = None
    keep_days: float | None = None
    """How long stored rows keep their texts. By default, for ever."""
    cache: ResultCache | None = None
    precision: Precision | None = None
    """By default, the baseline's."""


class Monitor:
    """It holds the store until its `with` ends."""

    def __init__(
        self, watch: Watch, runtime: Runtime, warn: Callable[[str], None], advance: Callable[[Mapping[str, int]], None]
    ) -> None:
        """`advance` hears how many `rows` are stored since the last summary."""
        if watch.keep_days is not None and not watch.keep_days >= 0:
            raise SettingsError(f"--keep is {watch.keep_days:g}. Give a number of days, or 0 to keep no texts.")
        self._watch, self._warn_user, self._advance = watch, warn, advance
        self._warned: dict[str, None] = {}
        self._warnings: list[str] = []
        self._window = Window.of(watch.window or DEFAULT_WINDOW)
        self._webhook = Webhook(watch.webhook) if watch.webhook else None
        self._columns = {key: name for key, name in watch.columns.items() if key != "timestamp"}
        self._baseline = Baseline(watch.baseline, self._columns, watch.keep_reasoning)
        self._runtime = replace(runtime, precision=watch.precision or self._baseline.precision)
        self._scoring: Scoring | None = None
        self._stack = ExitStack()
        self._store = self._stack.enter_context(open_store(watch.store, to_write=True))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        # The store must see a failure of its database, to say what it means.
        self._stack.__exit__(*failure)

    def passes(self, follow: bool) -> Iterator[dict[str, Any]]:
        """A summary of one pass over the logs, or of each that has news. Its alerts count as told once it is taken."""
        store, early_due = self._store, 0.0
        before = {key: store.get(key, 0) for key in COUNTS}
        while True:
            files, absent = find_logs(self._watch.logs, [self._watch.store, self._watch.baseline])
            for path in absent:
                if not follow and not path.is_dir() and (not store.manifest or path.exists()):
                    raise InputError(f"There is no log file at {path}. Give a file, a folder or a pattern in quotes.")
                self._warn(f"There is no log file at {path} just now.")
            looked = False
            self._remove_old_texts()
            if scoring := self._scoring or self._prepare(files, follow):
                watcher = Watcher(store, to_send=bool(self._webhook))
                for batch in new_lines(store, files, scoring.chunk_characters, self._warn):
                    take(store, batch, self._read(batch), scoring, self._watch.columns.get("timestamp"))
                    for message in self._watch.cache.warnings if self._watch.cache else ():
                        self._warn(message)
                    self._advance({"rows": store.get("rows", 0) - before["rows"]})
                    looked |= bool(watcher.close_windows(caught_up=False))
                    self._send()
                looked |= bool(watcher.close_windows(caught_up=True))
                if time.monotonic() >= early_due and watcher.look_early():
                    looked, early_due = True, time.monotonic() + _SECONDS_BETWEEN_EARLY_LOOKS
                self._send()
                self._remove_old_texts()
            if looked or not follow or store.sql("SELECT 1 FROM alerts WHERE unshown").fetchone():
                summary = summarise(store, before, looked)
                for warning in summary["warnings"]:
                    self._warn_user(warning)
                yield summary | {"warnings": [*self._warnings, *summary["warnings"]]}
                store.sql("UPDATE alerts SET unshown = 0 WHERE unshown")
                before, self._warnings = {key: store.get(key, 0) for key in COUNTS}, []
            if not follow:
                return
            time.sleep(_POLL_SECONDS)

    def _remove_old_texts(self) -> None:
        if self._watch.keep_days is not None:
            remove_old_texts(self._store, self._watch.keep_days)

    def _send(self) -> None:
        if self._webhook:
            self._webhook.send(self._store, self._warn)

    def _warn(self, message: str, cause: str = "") -> None:
        if (cause or message) not in self._warned:
            self._warned = dict.fromkeys([*self._warned, cause or message][-_MOST_WARNINGS_REMEMBERED:])
            self._warnings = [*self._warnings, message][-_MOST_WARNINGS_REMEMBERED:]
            self._warn_user(message)

    def _read(self, batch: Batch) -> list[tuple[str, Entry]]:
        origin = Origin(
            str(batch.path).encode(errors="backslashreplace").decode(), keep_reasoning=self._watch.keep_reasoning
        )
        origin.traces = batch.traces
        reader = EntryReader(origin, self._columns, self._store.get("rows", 0) + 1)
        # Once records have had an output, the `answer` of one that has none is not its candidate.
        reader.candidate_column = known = self._store.get("candidate_column")
        found = read(batch, reader)
        if reader.candidate_column != known:
            self._store.put("candidate_column", reader.candidate_column)
        for cause, message in origin.warnings.items():
            self._warn(message, cause)
        return found

    def _prepare(self, files: Sequence[LogFile], follow: bool) -> Scoring | None:
        """Load the metrics, and begin the store if it is new. None while there is no row to begin with."""
        watch, store, baseline = self._watch, self._store, self._baseline
        rows: Iterable[Row]
        if store.manifest:
            read_differently = self._is_read_differently()
            self._require_same_settings(read_differently)
            plan, rows = store.manifest["plan"], islice(store.rows(), store.get("rows_without_texts", 0), None)
            if plan is None and not watch.metrics:
                raise SettingsError(f"The store {store.path} began with -m. Give the same -m, or start a new --store.")
        elif first := self._first_rows(files, follow):
            plan, rows = None if watch.metrics else plan_for(baseline, first, self._warn), first
        else:
            return None
        metrics, policy = self._settled([named(baseline, s) for s in watch.metrics] or planned(baseline, plan), rows)
        scoring = Scoring(metrics, policy, baseline, self._runtime, watch.cache, self._stack)
        for warning in scoring.warnings:
            self._warn(warning)
        known = {*definitions(scoring.signatures), *(metric.label for metric in scoring.signatures)}
        wanted = {name: x for name, x in watch.max_drop.items() if name in known or not watch.team_limits}
        given = {gate.score: gate.limit for gate in gates_for("max-drop", wanted, scoring.signatures)}
        if store.manifest:
            revised = scoring.revised_since(store.manifest["metrics"])
            if scoring.drift:
                scoring.drift.use(store.get("anchors"))
            if read_differently:
                revised = [label for label in store.manifest["metrics"] if label not in FAULTS]
            if revised:
                self._warn(starting.revise(store, baseline, scoring, revised))
            elif "keep_reasoning" not in store.manifest:
                store.write_manifest(store.manifest | {"keep_reasoning": watch.keep_reasoning})
        else:
            settings = {
                "started": iso(time.time()),
                "window": str(self._window),
                "by": list(dict.fromkeys(watch.by)),
                "plan": plan,
                "keep_reasoning": watch.keep_reasoning,
            }
            starting.begin(store, baseline, scoring, settings, self._warn)
        rulers = {name: Ruler(*about["ruler"]) for name, about in store.manifest["scores"].items()}
        store.put("max_drop", {name: default_drop(ruler) for name, ruler in rulers.items()} | given)
        self._scoring = scoring
        return scoring

    def _first_rows(self, files: Sequence[LogFile], follow: bool) -> list[Row]:
        """Read, but not yet counted as read."""
        rows: list[Row] = []
        problem, count = "", 0
        for batch in new_lines(self._store, files, limits.MAX_ROW_CHARACTERS, self._warn):
            entries = [entry for _, entry in self._read(batch)]
            count += len(entries)
            problem = problem or next((entry.problem for entry in entries if entry.problem), "")
            if len(rows := rows + [e.row for e in entries if e.row and not e.problem]) >= ROWS_TO_PLAN_BY:
                break
        if problem and not rows:
            # A service that has just started may have logged only that.
            if not follow or count >= ROWS_TO_PLAN_BY:
                raise InputError(f"The logs have no row that can be scored. {problem}")
            self._warn(f"The logs have no row that can be scored yet. {problem}")
        for column in self._watch.by:
            if rows and all(windows.slice_of(row, column) == NO_VALUE for row in rows):
                names = {name: None for row in rows for name in row.columns}
                remedy = choices(column, names) if names else "They have no columns beside their texts."
                raise InputError(f"The first rows of the logs have no column {column!r} to slice by. {remedy}")
        return rows

    def _settled(self, metrics: Sequence[Metric], rows: Iterable[Row]) -> tuple[list[Metric], Policy | None]:
        """The metrics and the policy, with what each compares with settled as the store has it, or by `rows`."""
        baseline, policy = self._baseline, self._watch.policy
        stored = {label: about["signature"] for label, about in self._store.manifest.get("metrics", {}).items()}
        metrics = [settled_for_logs(metric, baseline, rows, stored.get(metric.label, "")) for metric in metrics]
        if policy is None:
            return metrics, None
        # An earlier revision of a policy's metric may have chosen to compare with nothing.
        earlier = ["" if is_outdated(text) else text for text in policy_signatures(stored.get(ACCEPTED, ""))]
        judges = [
            settled_for_logs(metric, baseline, rows, signature, in_policy=True)
            for metric, signature in zip(policy.every_metric, chain(earlier, repeat("")), strict=False)
        ]
        return metrics, replace(policy, metrics=tuple(judges[: len(policy.metrics)]), llm=policy.llm and judges[-1])

    def _is_read_differently(self) -> bool:
        """Whether other texts were scored when the store began: a model's reasoning, or other columns of a file."""
        then, baseline = self._store.manifest, self._baseline
        if "keep_reasoning" in then or then["baseline"]["rows"] != baseline.size:
            return False
        if then["baseline"]["fingerprint"] != baseline.fingerprint:
            return baseline.path.is_file() and then["baseline"]["name"] == str(baseline.path)
        return any(row.original for row in baseline)

    def _require_same_settings(self, read_differently: bool) -> None:
        watch, then = self._watch, self._store.manifest
        for differs, flags in (
            (
                then["baseline"]["fingerprint"] != self._baseline.fingerprint and not read_differently,
                f"the baseline {then['baseline']['name']} as it was then",
            ),
            (
                then.get("keep_reasoning", watch.keep_reasoning) != watch.keep_reasoning,
                f"{'no ' * watch.keep_reasoning}--keep-reasoning",
            ),
            (watch.window and str(self._window) != then["window"], f"--window {then['window']}"),
            (watch.by and set(watch.by) != set(then["by"]), " ".join(f"--by {c}" for c in then["by"]) or "no --by"),
        ):
            if differs:
                raise SettingsError(
                    f"The store {watch.store} began with {flags}. Keep to that, or start a new --store."
                )


def default_drop(ruler: Ruler) -> float:
    return _DEFAULT_DROP_IN_DEVIATIONS * ruler.spread
