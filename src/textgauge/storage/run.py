"""The run folder: a manifest, and the rows with their scores as Parquet chunks. docs/runs.md gives the format."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from textgauge.core.errors import StorageError
from textgauge.core.files import PARTIAL_SUFFIX, replacing
from textgauge.core.metric import Floats
from textgauge.core.spec import parse_spec
from textgauge.core.version import __version__
from textgauge.storage.chunks import Chunk, read_chunk, write_chunk

FORMAT_VERSION = 1
_MANIFEST = "manifest.json"
_LOCK = ".lock"
_CLUTTER = {_LOCK, ".DS_Store", "Thumbs.db", "desktop.ini"}


class RunFolder:
    """A run that this process alone may write, as `open_run` gives it."""

    def __init__(self, path: Path, manifest: dict[str, Any]) -> None:
        self._path = path
        self._manifest = manifest
        self._rows = 0

    def kept(self) -> Iterator[Chunk]:
        """The chunks that an earlier attempt finished. One that is damaged is scored again, with all after it."""
        for chunk in read_chunks(self._path, self._manifest):
            self._rows += len(chunk.rows)
            yield chunk
        with _writing(self._path):
            for file in self._path.glob(f"rows/{'[0-9]' * 12}.parquet"):
                if int(file.stem) >= self._rows:
                    file.unlink()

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
        elif (summary := {**_spent(self._manifest["summary"]), **summary}) != self._manifest["summary"]:
            self._save(summary=summary)

    def _write(self, first_row: int, chunk: Chunk, values: Mapping[str, Floats]) -> None:
        if self._manifest["finished"]:
            self._save(finished=None, summary=None)
        with _writing(self._path), replacing(chunk_file(self._path, first_row)) as temporary:
            write_chunk(temporary, chunk, values)

    def _save(self, **changes: Any) -> None:
        self._manifest.update(changes)
        with _writing(self._path), replacing(self._path / _MANIFEST) as temporary:
            temporary.write_text(json.dumps(self._manifest, indent=2) + "\n", encoding="utf-8")


@contextmanager
def open_run(
    path: Path, *, source: Mapping[str, Any], metrics: Mapping[str, Mapping[str, Any]], tags: Mapping[str, str]
) -> Iterator[RunFolder]:
    """Start a run at `path`, or take up the one there if it has the same input and signatures."""
    read_manifest(path)  # Before the lock, so that no file is left in a folder that is not ours.
    lock = FileLock(path / _LOCK, timeout=0)
    with _writing(path):
        path.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise StorageError(
                f"Another process is writing the run {path}. Wait for it, or choose another --out."
            ) from None
    try:
        manifest = read_manifest(path)
        if manifest:
            _require_same(path, manifest, source, metrics)
        else:
            manifest = {"format": "textgauge-run", "version": FORMAT_VERSION, "textgauge": __version__}
            manifest |= {"started": _now(), "finished": None, "tags": None, "input": source, "metrics": metrics}
        run = RunFolder(path, manifest)
        if (merged := {**(manifest["tags"] or {}), **tags}) != manifest["tags"]:
            run._save(tags=merged)
        with _writing(path):
            for leftover in [*path.glob(f".*{PARTIAL_SUFFIX}"), *path.glob(f"rows/.*{PARTIAL_SUFFIX}")]:
                leftover.unlink()
        yield run
    finally:
        lock.release()


def read_manifest(path: Path) -> dict[str, Any] | None:
    """The manifest of the run at `path`, or None where a new run may start. Anything else there is refused."""
    if not path.exists():
        return None
    foreign = StorageError(f"{path} exists and is not a textgauge run. Give --out a new or empty folder.")
    try:
        names = {entry.name for entry in path.iterdir() if not entry.name.endswith(PARTIAL_SUFFIX)} - _CLUTTER
        if not names:
            return None
        manifest = json.loads((path / _MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise foreign from None
    except (OSError, ValueError) as error:
        raise StorageError(f"Cannot read {path / _MANIFEST}: {error}. Restore it, or choose another --out.") from error
    if not isinstance(manifest, dict) or manifest.get("format") != "textgauge-run":
        raise foreign
    if manifest.get("version") != FORMAT_VERSION:
        raise StorageError(
            f"The run {path} has format version {manifest.get('version')}, and textgauge {__version__} reads "
            f"version {FORMAT_VERSION}. Upgrade textgauge."
        )
    if absent := {"finished", "tags", "input", "metrics"} - manifest.keys():
        raise StorageError(
            f"{path / _MANIFEST} has lost {', '.join(sorted(absent))}. Restore it, or choose another --out."
        )
    return manifest


def stored_manifest(path: Path) -> dict[str, Any]:
    """The manifest of a run that must exist."""
    manifest = read_manifest(path) if (path / "manifest.json").is_file() else None
    if manifest is None:
        raise StorageError(f"{path} is not a textgauge run. Give the folder that --out wrote.")
    return manifest


def read_chunks(path: Path, manifest: Mapping[str, Any]) -> Iterator[Chunk]:
    """A run's chunks in order, up to the first that is absent or damaged."""
    rows = 0
    while chunk := read_chunk(chunk_file(path, rows), list(manifest["metrics"])):
        rows += len(chunk.rows)
        yield chunk


def chunk_file(path: Path, first_row: int) -> Path:
    """The file of the chunk that has `first_row` rows before it."""
    return path / "rows" / f"{first_row:012d}.parquet"


def _require_same(
    path: Path, manifest: Mapping[str, Any], source: Mapping[str, Any], metrics: Mapping[str, Mapping[str, Any]]
) -> None:
    remedy = "Choose another --out, or delete the folder to start again."
    stored = manifest["input"]
    if stored["fingerprint"] != source["fingerprint"]:
        raise StorageError(
            f"The run {path} was made from other input: {stored['name']} as it was then ({stored['rows']:,} rows), "
            f"not {source['name']} as it is now ({source['rows']:,} rows). {remedy}"
        )
    then, now = ({label: m["signature"] for label, m in side.items()} for side in (manifest["metrics"], metrics))
    if then != now:
        lines = [
            f"  {when} {label}: {text}"
            for when, side in (("then", then), ("now ", now))
            for label, text in side.items()
        ]
        cause = "with other settings"
        if any(_revision(text) != _revision(now.get(label, text)) for label, text in then.items()):
            cause = "by another revision of its metrics"
            remedy += " It still serves as a baseline for compare, calibrate and monitor." * bool(manifest["finished"])
        raise StorageError("\n".join([f"The run {path} was made {cause}.", *lines, remedy]))


def _revision(signature: str) -> str | None:
    return parse_spec(signature)[1].get("rev")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot write the run {path}: {error.strerror or error}. The rows written so far are kept. "
            "Free space or mend the permissions, then run the same command to resume."
        ) from error


def _spent(summary: Mapping[str, Any]) -> dict[str, Any]:
    """What the scores cost, which a run that only prints them again does not know."""
    return {"usage": summary["usage"]} if "usage" in summary else {}


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
