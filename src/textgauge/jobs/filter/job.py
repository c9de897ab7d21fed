"""Sort a stream of rows into those that a policy accepts and the rest, resuming where a stopped attempt left off."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import xxhash

from textgauge.core.errors import InputError, SettingsError, StorageError
from textgauge.core.runtime import Runtime
from textgauge.jobs.filter.batches import ReadAhead, first_rows
from textgauge.jobs.filter.cascade import INPUT_STAGE, Counts, decide, provenance
from textgauge.jobs.filter.policy import Policy
from textgauge.rows.stream_records import Entry, EntryStream
from textgauge.scoring.scorer_set import ScorerSet, is_outdated
from textgauge.storage.cache import ResultCache
from textgauge.storage.filter_output import STDOUT, CannotResume, SortedRows

_OTHER_FORMATS = (".csv", ".tsv", ".xlsx", ".parquet", ".gz")


def filter_rows(
    stream: EntryStream,
    policy: Policy,
    runtime: Runtime,
    kept: Path,
    rejected: Path,
    *,
    overwrite: bool = False,
    cache: ResultCache | None = None,
    tell: Callable[[str], None] = lambda _: None,
    advance: Callable[[Mapping[str, int]], None] = lambda _: None,
) -> dict[str, Any]:
    """The summary. `tell` hears each warning as soon as it is known, and `advance` the totals after each batch."""
    job = _Job(policy, runtime, (kept, rejected), overwrite, cache, tell, advance)
    try:
        return job.run(stream, resume=True)
    except CannotResume as cause:
        # A pipe cannot give its rows again, so the files may be all that is left of them.
        if stream.is_pipe:
            raise StorageError(f"{cause} To start again, delete {cause.note}.") from None
        job.warn(f"{cause} So it starts again from the first row.")
    return job.run(stream.again(), resume=False)


@dataclass
class _Job:
    policy: Policy
    runtime: Runtime
    paths: tuple[Path, Path]
    overwrite: bool
    cache: ResultCache | None
    tell: Callable[[str], None]
    advance: Callable[[Mapping[str, int]], None]
    warnings: dict[str, str] = field(default_factory=dict)

    def warn(self, *messages: str, by_cause: Mapping[str, str] | None = None) -> None:
        for cause, message in (dict(zip(messages, messages, strict=True)) | dict(by_cause or {})).items():
            if cause not in self.warnings:
                self.tell(message)
            self.warnings[cause] = message

    def run(self, stream: EntryStream, *, resume: bool) -> dict[str, Any]:
        with ExitStack() as stack:
            ahead = stack.enter_context(closing(ReadAhead(stream)))
            ahead.wait()  # An input that cannot be read is refused before a model loads or an output is touched.
            outputs = SortedRows(self.paths, stack, self.overwrite)
            before = outputs.resume() if resume else {}
            counts, seen = Counts(before.get("totals")), xxhash.xxh3_128()
            spent: Counter[str] = Counter(before.get("spent"))
            done = left = counts.totals["rows"]
            while left and ahead.wait():
                left -= len(batch := ahead.take(left))
                _digest(seen, batch)
            if done and seen.hexdigest() != before["input"]:
                raise outputs.conflict(f"the first {done:,} rows of {stream.origin.name} differ from then.")

            policy = _with_budget_left(self.policy, spent["calls"])
            scorer_set = stack.enter_context(ScorerSet(policy.every_metric, self.runtime, cache=self.cache))
            scorer_set.settle(first_rows(stream))
            settings = [*scorer_set.signatures.values(), *_lines(policy)]
            if done and settings != (then := before["settings"]):
                pairs = zip(then, settings, strict=True)
                if len(then) != len(settings) or not all(_is_same_or_newer(*pair, scorer_set) for pair in pairs):
                    raise outputs.conflict("it had another policy, or another precision.")
                self.warn(
                    f"The first {done:,} rows were decided by an earlier revision of their metrics. Once this has "
                    "finished, run the same command to decide them again."
                )
            self.warn(*policy.warnings, *scorer_set.warnings)

            def usage() -> dict[str, int]:
                now = scorer_set.usage.get(policy.llm.label, {}) if policy.llm else {}
                return {key: spent[key] + count for key, count in now.items()}

            def store(records: Sequence[Sequence[Mapping[str, Any]]]) -> None:
                progress = {"settings": settings, "input": seen.hexdigest(), "totals": counts.totals, "spent": usage()}
                outputs.append(records, progress)

            store([[], []])
            for batch in _batches(ahead, scorer_set.chunk_characters, counts):
                decisions = decide(policy, scorer_set, batch)
                counts.add(decisions)
                _digest(seen, batch)
                store([[one.record() for one in decisions if one.accepted is side] for side in (True, False)])
                self.warn(*scorer_set.warnings)
                self.warn(*(self.cache.warnings if self.cache else ()), by_cause=dict(stream.origin.warnings))
                if unscored := [one for one in decisions if one.unscored]:
                    example = f"Some rows cannot be scored, such as {unscored[0].id}: {unscored[0].reason}"
                    self.warn(by_cause={"unscored": example})
                self.advance(counts.totals)
            outputs.finish()

        summary, rejected = counts.summary() | provenance(scorer_set), self.paths[1]
        self.warn(*_doubts(summary, counts, rejected), by_cause=stream.origin.warnings)
        if summary["rows"] and summary["rows"] == counts.totals[f"undecided:{INPUT_STAGE}"]:
            raise InputError(f"No row of {stream.origin.name} could be read. {rejected} has each one, with the reason.")
        if policy.llm:
            summary["usage"] = {policy.llm.label: usage()}
        return summary | {"warnings": list(self.warnings.values())}


def require_json_lines(kept: Path, rejected: Path) -> None:
    """Refuse outputs whose names promise another format, or whose rows would be mixed."""
    for flag, path in (("--out", kept), ("--rejected", rejected)):
        if path.suffix.lower() in _OTHER_FORMATS:
            raise SettingsError(f"{flag} {path} would hold JSON Lines. Give it a name that ends in .jsonl.")
        if path.is_dir():
            raise SettingsError(f"{flag} {path} is a folder. Give the name of a file, such as {path / 'rows.jsonl'}.")
    if kept == rejected == STDOUT:
        raise SettingsError("--out and --rejected are both standard output. Name two files, or a file and -.")


def _batches(ahead: ReadAhead, characters: int, counts: Counts) -> Iterator[list[Entry]]:
    try:
        yield from ahead.batches(characters)
    except InputError as error:
        so_far = f"The outputs hold only the first {counts.totals['rows']:,} rows. Run the command again for the rest."
        raise InputError(f"{error}\n{so_far}") from None


def _digest(seen: xxhash.xxh3_128, batch: Sequence[Entry]) -> None:
    for entry in batch:
        row = entry.row and (entry.row.candidate, entry.row.references, entry.row.question, entry.row.source)
        seen.update(json.dumps([entry.record, row]).encode())


def _lines(policy: Policy) -> list[str]:
    return [*(f"accept {rule}" for rule in policy.accept), *(f"reject {rule}" for rule in policy.reject)]


def _is_same_or_newer(then: str, now: str, scorer_set: ScorerSet) -> bool:
    """For one of a filter's settings, which is a signature or a line of the policy."""
    is_line = then.startswith(("accept ", "reject ")) or now not in scorer_set.signatures.values()
    return then == now or (not is_line and is_outdated(then, now))


def _with_budget_left(policy: Policy, spent: int) -> Policy:
    if policy.llm is None or policy.max_calls is None:
        return policy
    left: dict[str, Any] = {"max_calls": max(0, policy.max_calls - spent)}
    return replace(policy, llm=replace(policy.llm, **left))


def _doubts(summary: Mapping[str, Any], counts: Counts, rejected: Path) -> Iterator[str]:
    if not summary["rows"]:
        yield "The input has no rows."
    if unread := counts.totals[f"undecided:{INPUT_STAGE}"]:
        yield f"{unread:,} of {summary['rows']:,} rows could not be read. {rejected} has them, with the reason."
    if unscored := counts.totals["unscored"]:
        yield f"{unscored:,} of {summary['rows']:,} rows could not be scored. {rejected} has them, with the reason."
