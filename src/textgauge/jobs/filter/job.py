"""`tg.filter`: sort rows into those that a policy accepts and the rest, resuming where a stopped attempt left off."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Unpack

import xxhash

from textgauge.analysis.filtering import Decision, DecisionCounts, FilterResult
from textgauge.analysis.policy import Policy, as_policy
from textgauge.core.errors import InputError, SettingsError, StorageError
from textgauge.core.files import user_path
from textgauge.core.rows import Row
from textgauge.core.spelling import option
from textgauge.jobs.filter.batches import ReadAhead
from textgauge.jobs.filter.cascade import ROWS_TO_SETTLE_BY, are_revisions, decide, signatures_of, usable_rows
from textgauge.jobs.options import AnyPath, Options, cache_of, reading_of, runtime_of, takes_options, warn
from textgauge.jobs.outputs import require_apart
from textgauge.render.progress import ProgressDisplay
from textgauge.rows.stream_records import Entry, EntryStream
from textgauge.scoring.scorer_set import ScorerSet
from textgauge.storage.filter_output import STDOUT, CannotResume, FilterOutputs

_OTHER_FORMATS = (".csv", ".tsv", ".xlsx", ".parquet", ".gz")


@takes_options
def filter(
    data: Any,
    policy: AnyPath | Mapping[str, Any],
    *,
    out: AnyPath,
    rejected: AnyPath,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> FilterResult:
    """Write the rows that a policy accepts to one file, and all others to a second. The same call resumes.

    To have decisions in memory instead, use `tg.Gate`.

    Args:
        data: The path of a data file, `"-"` for standard input, a DataFrame, a dataset or a list of dicts.
        policy: The path of a policy file, or a dict of the same keys.
        out: A JSON Lines file for the accepted rows, or `"-"` for standard output.
        rejected: The same for all other rows, each with its reason.
        overwrite: Also replace files that textgauge did not write, or that were changed since.

    Raises:
        TextgaugeError: With the cause and its remedy. Warnings are issued as `TextgaugeWarning` when they are known.
    """
    paths = {"out": out, "rejected": rejected}
    files = {name: STDOUT if is_stdout(path) else user_path(path) for name, path in paths.items()}
    _require_json_lines(files)
    is_path, reading = isinstance(data, str | os.PathLike), reading_of(options)
    require_apart(files, [data if is_path else None, policy, options.get("cache")])
    source = EntryStream(user_path(data) if is_path else data, **reading)
    job = _Filter(as_policy(policy), files["out"], files["rejected"], overwrite, options)
    try:
        return job.run(source, resume=True)
    except CannotResume as cause:
        # A pipe cannot give its rows again, so the files may be all that is left of them.
        if source.is_pipe:
            raise StorageError(f"{cause} To start again, delete {cause.progress_file}.") from None
        job.warn(f"{cause} So it starts again from the first row.")
    return job.run(source.again(), resume=False)


def is_stdout(path: AnyPath) -> bool:
    return Path(path) in (STDOUT, Path("/dev/stdout"))


class _Filter:
    """One call of `filter`, which may take two attempts: to resume, and failing that to start again."""

    def __init__(self, policy: Policy, out: Path, rejected: Path, overwrite: bool, options: Options) -> None:
        self._policy, self._out, self._rejected, self._overwrite = policy, out, rejected, overwrite
        self._runtime, self._cache = runtime_of(options), cache_of(options)
        self._display = ProgressDisplay() if options.get("progress") else None
        self._warnings: dict[str, str] = {}

    def warn(self, *messages: str) -> None:
        self._warn_by_cause(dict(zip(messages, messages, strict=True)))

    def run(self, source: EntryStream, *, resume: bool) -> FilterResult:
        with ExitStack() as stack:
            ahead = stack.enter_context(closing(ReadAhead(source)))
            ahead.wait()  # An input that cannot be read is refused before a model loads or an output is touched.
            outputs = FilterOutputs((self._out, self._rejected), stack, self._overwrite)
            before = outputs.resume() if resume else {}
            counts, spent = DecisionCounts(before.get("totals")), Counter[str](before.get("spent"))
            done = counts.totals["rows"]
            input_hash = _skip(ahead, done)
            if done and input_hash.hexdigest() != before["input"]:
                raise outputs.conflict(f"the first {done:,} rows of {source.origin.name} differ from then.")

            policy = _with_budget_left(self._policy, spent["calls"])
            scorer_set = stack.enter_context(ScorerSet(policy.every_metric, self._runtime, cache=self._cache))
            scorer_set.settle(_first_rows(source))
            signatures = list(scorer_set.signatures.values())
            settings = [*signatures, *policy.lines]
            if done and settings != before["settings"]:
                lines = [text for text in before["settings"] if text.startswith(("accept ", "reject "))]
                earlier = [text for text in before["settings"] if text not in lines]
                if lines != policy.lines or not are_revisions(earlier, signatures):
                    raise outputs.conflict("it had another policy, or another precision.")
                self.warn(
                    f"The first {done:,} rows were decided by an earlier revision of their metrics. Once this has "
                    "finished, run the filter again to decide them anew."
                )
            self.warn(*policy.warnings, *scorer_set.warnings)

            def llm_usage() -> dict[str, int]:
                now = scorer_set.usage.get(policy.llm.label, {}) if policy.llm else {}
                return {key: spent[key] + count for key, count in now.items()}

            def store(decisions: Sequence[Decision]) -> None:
                kept = [one.record() for one in decisions if one.accepted]
                others = [one.record() for one in decisions if not one.accepted]
                progress = {"settings": settings, "input": input_hash.hexdigest(), "totals": counts.totals}
                outputs.append([kept, others], progress | {"spent": llm_usage()})

            store([])
            for batch in _batches(ahead, scorer_set.chunk_characters, counts):
                decisions = decide(policy, scorer_set, batch)
                counts.add(decisions)
                _add_to_hash(input_hash, batch)
                store(decisions)
                self.warn(*scorer_set.warnings)
                self._report(source, decisions, counts)
            outputs.finish()

        self._report_totals(source, counts)
        usage = {policy.llm.label: llm_usage()} if policy.llm else scorer_set.usage
        return FilterResult(counts.summary(signatures_of(scorer_set), self._warnings.values(), usage))

    def _report(self, source: EntryStream, decisions: Sequence[Decision], counts: DecisionCounts) -> None:
        self.warn(*(self._cache.warnings if self._cache else ()))
        self._warn_by_cause(dict(source.origin.warnings))  # A copy, since the reading thread adds to it.
        if unscored := [one for one in decisions if one.unscored]:
            example = f"Some rows cannot be scored, such as {unscored[0].id}: {unscored[0].reason}"
            self._warn_by_cause({"unscored": example})
        if self._display:
            self._display.status(f"Decided {counts.totals['rows']:,} rows, and kept {counts.totals['accept']:,}.")

    def _report_totals(self, source: EntryStream, counts: DecisionCounts) -> None:
        rows = counts.totals["rows"]
        if not rows:
            self.warn("The input has no rows.")
        for count, verb in ((counts.unreadable, "read"), (counts.totals["unscored"], "scored")):
            if count:
                self.warn(
                    f"{count:,} of {rows:,} rows could not be {verb}. {self._rejected} has them, with the reason."
                )
        self._warn_by_cause(source.origin.warnings)
        if rows and rows == counts.unreadable:
            raise InputError(
                f"No row of {source.origin.name} could be read. {self._rejected} has each one, with the reason."
            )

    def _warn_by_cause(self, messages: Mapping[str, str]) -> None:
        """Tell each cause once. The summary has its last message, whose count may have grown."""
        warn([message for cause, message in messages.items() if cause not in self._warnings])
        self._warnings |= messages


def _require_json_lines(files: Mapping[str, Path]) -> None:
    """Refuse outputs whose names promise another format, or whose rows would be mixed."""
    for name, path in files.items():
        if path.suffix.lower() in _OTHER_FORMATS:
            raise SettingsError(f"{option(name, path)} would hold JSON Lines. Give it a name that ends in .jsonl.")
        if path.is_dir():
            raise SettingsError(
                f"{option(name, path)} is a folder. Give the name of a file, such as {path / 'rows.jsonl'}."
            )
    if set(files.values()) == {STDOUT}:
        raise SettingsError(
            f"{option('out')} and {option('rejected')} are both standard output. Name two files, or a file and -."
        )


def _first_rows(source: EntryStream) -> Iterator[Row]:
    """Give the rows that show what metrics should compare with. A pipe can be read only once, so it gives none."""
    if not source.is_pipe:
        # The pass that decides the rows meets the same fault, and reports it after the rows before it.
        with suppress(InputError):
            yield from usable_rows(islice(source.again(), ROWS_TO_SETTLE_BY))


def _skip(ahead: ReadAhead, rows: int) -> xxhash.xxh3_128:
    """Pass over the rows that an earlier attempt decided, and give their hash."""
    input_hash = xxhash.xxh3_128()
    while rows and ahead.wait():
        rows -= len(batch := ahead.take(rows=rows))
        _add_to_hash(input_hash, batch)
    return input_hash


def _add_to_hash(input_hash: xxhash.xxh3_128, batch: Sequence[Entry]) -> None:
    for entry in batch:
        row = entry.row and (entry.row.candidate, entry.row.references, entry.row.question, entry.row.source)
        input_hash.update(json.dumps([entry.record, row]).encode())


def _batches(ahead: ReadAhead, characters: int, counts: DecisionCounts) -> Iterator[list[Entry]]:
    try:
        while ahead.wait():
            yield ahead.take(characters=characters)
    except InputError as error:
        so_far = f"The outputs hold only the first {counts.totals['rows']:,} rows. Run the filter again for the rest."
        raise InputError(f"{error}\n{so_far}") from None


def _with_budget_left(policy: Policy, spent: int) -> Policy:
    if policy.llm is None or policy.max_calls is None:
        return policy
    left: dict[str, Any] = {"max_calls": max(0, policy.max_calls - spent)}
    return replace(policy, llm=replace(policy.llm, **left))
