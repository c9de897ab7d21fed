"""Sort a stream of rows into those that a policy accepts and the rest, resuming where a stopped attempt left off."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import xxhash

from textgauge.core.errors import InputError, SettingsError
from textgauge.core.runtime import Runtime
from textgauge.inputs.entries import Entry, EntryStream
from textgauge.store.cache import ResultCache
from textgauge.store.sorted_rows import STDOUT, SortedRows
from textgauge.workflows.cascade.batches import ReadAhead
from textgauge.workflows.cascade.cascade import INPUT_STAGE, Counts, decide, provenance
from textgauge.workflows.cascade.policy import Policy
from textgauge.workflows.panel import Panel

_OTHER_FORMATS = (".csv", ".tsv", ".xlsx", ".parquet", ".gz")


def filter_rows(
    stream: EntryStream,
    policy: Policy,
    runtime: Runtime,
    kept: Path,
    rejected: Path,
    *,
    cache: ResultCache | None = None,
    tell: Callable[[str], None] = lambda _: None,
    advance: Callable[[Mapping[str, int]], None] = lambda _: None,
) -> dict[str, Any]:
    """The summary. `tell` hears each warning as soon as it is known, and `advance` the totals after each batch."""
    warnings: dict[str, str] = {}

    def warn(*messages: str, by_cause: Mapping[str, str] | None = None) -> None:
        for cause, message in (dict(zip(messages, messages, strict=True)) | dict(by_cause or {})).items():
            if cause not in warnings:
                tell(message)
            warnings[cause] = message

    with ExitStack() as stack:
        ahead = stack.enter_context(closing(ReadAhead(stream)))
        ahead.wait()  # An input that cannot be read is refused before a model loads or an output is touched.
        outputs = SortedRows([kept, rejected], stack)
        before = outputs.progress or {}
        counts, spent, seen = Counts(before.get("totals")), Counter(before.get("spent")), xxhash.xxh3_128()
        done = counts.totals["rows"]
        while done and ahead.wait():
            done -= len(batch := ahead.take(done))
            _digest(seen, batch)
        if before and seen.hexdigest() != before["input"]:
            raise outputs.conflict(
                f"the first {counts.totals['rows']:,} rows of {stream.origin.name} differ from then."
            )

        policy = _with_budget_left(policy, spent["calls"])
        panel = stack.enter_context(Panel(policy.every_metric, runtime, cache=cache))
        settings = [*panel.signatures.values(), *_lines(policy)]
        if before and settings != before["settings"]:
            raise outputs.conflict("it had another policy, or another precision.")
        warn(*policy.warnings, *panel.warnings)

        def usage() -> Counter[str]:
            return spent + Counter(panel.usage.get(policy.llm.label) if policy.llm else None)

        def store(records: Sequence[Sequence[Mapping[str, Any]]]) -> None:
            progress = {"settings": settings, "input": seen.hexdigest(), "totals": counts.totals, "spent": usage()}
            outputs.append(records, progress)

        store([[], []])
        for batch in ahead.batches(panel.chunk_characters):
            decisions = decide(policy, panel, batch)
            counts.add(decisions)
            _digest(seen, batch)
            store([[one.record() for one in decisions if one.accepted is side] for side in (True, False)])
            warn(*(cache.warnings if cache else ()), by_cause=stream.origin.warnings)
            advance(counts.totals)
        outputs.finish()

    summary = counts.summary()
    warn(*_doubts(summary, counts, rejected), by_cause=stream.origin.warnings)
    if summary["rows"] and summary["rows"] == counts.totals[f"undecided:{INPUT_STAGE}"]:
        raise InputError(f"No row of {stream.origin.name} could be read. {rejected} has each one, with the reason.")
    summary |= provenance(panel)
    if policy.llm:
        summary["usage"] = {policy.llm.label: dict(usage())}
    return summary | {"warnings": list(warnings.values())}


def require_apart(data: Path, kept: Path, rejected: Path) -> None:
    """Refuse outputs that would overwrite the input or each other, or whose names promise another format."""
    for flag, path in (("--out", kept), ("--rejected", rejected)):
        if path.suffix.lower() in _OTHER_FORMATS:
            raise SettingsError(f"{flag} {path} would hold JSON Lines. Give it a name that ends in .jsonl.")
        if path.is_dir():
            raise SettingsError(f"{flag} {path} is a folder. Give the name of a file, such as {path / 'rows.jsonl'}.")
        if path != STDOUT and _same(path, data):
            raise SettingsError(f"{flag} {path} is the input, which would be lost. Name another file.")
    if _same(kept, rejected):
        raise SettingsError(f"--out and --rejected are both {kept}. Name two files.")


def _same(first: Path, second: Path) -> bool:
    return first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()


def _digest(seen: xxhash.xxh3_128, batch: Sequence[Entry]) -> None:
    for entry in batch:
        row = entry.row and (entry.row.candidate, entry.row.references, entry.row.question, entry.row.source)
        seen.update(json.dumps([entry.record, row]).encode())


def _lines(policy: Policy) -> list[str]:
    return [*(f"accept {rule}" for rule in policy.accept), *(f"reject {rule}" for rule in policy.reject)]


def _with_budget_left(policy: Policy, spent: int) -> Policy:
    budget = getattr(policy.llm, "max_calls", None)
    if policy.llm is None or budget is None:
        return policy
    left: dict[str, Any] = {"max_calls": max(0, budget - spent)}
    return replace(policy, llm=replace(policy.llm, **left))


def _doubts(summary: Mapping[str, Any], counts: Counts, rejected: Path) -> Iterator[str]:
    if not summary["rows"]:
        yield "The input has no rows."
    if unread := counts.totals[f"undecided:{INPUT_STAGE}"]:
        yield f"{unread:,} of {summary['rows']:,} rows could not be read. {rejected} has them, with the reason."
    if unscored := counts.totals["unscored"]:
        yield f"{unscored:,} of {summary['rows']:,} rows could not be scored. {rejected} has them, with the reason."
