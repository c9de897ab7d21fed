"""The run folder: a manifest, and the rows with their scores as Parquet chunks."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from textgauge.core.errors import StorageError
from textgauge.core.files import replacing
from textgauge.core.metric import Floats
from textgauge.core.spec import parse_spec
from textgauge.core.spelling import option
from textgauge.storage.chunks import Chunk, StoredRows, chunk_file, chunk_starts, chunk_table, write_table
from textgauge.storage.folder import MANIFEST, Folder

FORMAT_VERSION = 1


class RunFolder(Folder):
    """A run that this process alone may write, as `open_run` gives it."""

    noun, format, version = "run", "textgauge-run", FORMAT_VERSION
    required_keys = ("finished", "input", "metrics", "tags")

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._manifest: dict[str, Any] = {}
        self._rows = 0

    def kept(self) -> Iterator[Chunk]:
        """The chunks that an earlier attempt finished. One that is damaged is scored again, with all after it."""
        for chunk in read_chunks(self.path, self._manifest):
            self._rows += len(chunk.rows)
            yield chunk
        with self.writing():
            for start in chunk_starts(self.path):
                if start >= self._rows:
                    chunk_file(self.path, start).unlink()

    def append(self, chunk: Chunk, values: Mapping[str, Floats]) -> None:
        """Store the next rows, with their value of each score."""
        self._write(self._rows, chunk, values)
        self._rows += len(chunk.rows)

    def replace_last(self, chunk: Chunk, values: Mapping[str, Floats]) -> None:
        """Store new outcomes for the rows that `kept` gave last."""
        self._write(self._rows - len(chunk.rows), chunk, values)

    def finish(self, summary: Mapping[str, Any]) -> None:
        """Mark the run as whole. One that was whole already takes the summary too, as its gates may be new."""
        if not self._manifest["finished"]:
            self._save(finished=_now(), summary=summary)
            return
        earlier = self._manifest["summary"]
        # A call that only prints the scores again does not know what they cost.
        summary = {"usage": earlier["usage"], **summary} if "usage" in earlier else summary
        if summary != earlier:
            self._save(summary=summary)

    def _write(self, first_row: int, chunk: Chunk, values: Mapping[str, Floats]) -> None:
        if self._manifest["finished"]:
            self._save(finished=None, summary=None)
        with self.writing(), replacing(chunk_file(self.path, first_row)) as temporary:
            write_table(temporary, chunk_table(chunk, values))

    def _save(self, **changes: Any) -> None:
        self._manifest = self.write_manifest(self._manifest | changes)

    def _resume(
        self, manifest: dict[str, Any], source: Mapping[str, Any], metrics: Mapping[str, Mapping[str, Any]]
    ) -> None:
        """Take up the run that is there, which must have the same input and signatures."""
        stored = manifest["input"]
        if stored["fingerprint"] != source["fingerprint"]:
            raise self.cannot_resume(
                f"from other input: {stored['name']} as it was then ({stored['rows']:,} rows), "
                f"not {source['name']} as it is now ({source['rows']:,} rows)."
            )
        then, now = ({label: m["signature"] for label, m in side.items()} for side in (manifest["metrics"], metrics))
        if then != now:
            cause = "with other settings."
            if any(_revision(text) != _revision(now.get(label, text)) for label, text in then.items()):
                cause = "by another revision of its metrics."
                if manifest["finished"]:
                    cause += " It still serves as a baseline for compare, calibrate and monitor."
            sides = (("then", then), ("now ", now))
            lines = [f"  {when} {label}: {text}" for when, side in sides for label, text in side.items()]
            raise self.cannot_resume("\n".join([cause, *lines]))
        self._manifest = manifest


@contextmanager
def open_run(
    path: Path, *, source: Mapping[str, Any], metrics: Mapping[str, Mapping[str, Any]], tags: Mapping[str, str]
) -> Iterator[RunFolder]:
    """Start a run at `path`, or resume the one there if it has the same input and signatures."""
    run = RunFolder(path)
    with run.locked() as manifest:
        if manifest is None:
            run._save(
                started=_now(), finished=None, commit=_git_commit(), tags=dict(tags), input=source, metrics=metrics
            )
        else:
            run._resume(manifest, source, metrics)
            if (merged := {**(manifest["tags"] or {}), **tags}) != manifest["tags"]:
                run._save(tags=merged)
        yield run


def read_manifest(path: Path) -> dict[str, Any] | None:
    """The manifest of the run at `path`, or None where a new run may start. Anything else there is refused."""
    return RunFolder(path).read_manifest()


def stored_manifest(path: Path) -> dict[str, Any]:
    """The manifest of a run that must exist."""
    manifest = read_manifest(path) if (path / MANIFEST).is_file() else None
    if manifest is None:
        raise StorageError(f"{path} is not a textgauge run. Give the folder that {option('out')} wrote.")
    return manifest


def read_chunks(path: Path, manifest: Mapping[str, Any]) -> Iterator[Chunk]:
    """A run's chunks in order, up to the first that is absent or damaged."""
    with suppress(StorageError):
        yield from StoredRows(path, manifest).chunks()


def _git_commit() -> str | None:
    """The commit that the working directory has checked out. Where git cannot tell, a CI service may."""
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "rev-parse", "--verify", "HEAD"]
        found = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=5)
        return found.stdout.decode().strip()
    return os.environ.get("GITHUB_SHA") or os.environ.get("CI_COMMIT_SHA")


def _revision(signature: str) -> str | None:
    return parse_spec(signature)[1].get("rev")


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
