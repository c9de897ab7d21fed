"""The folder that training writes to: one process at a time, and never over another model."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xxhash
from filelock import FileLock, Timeout

from textgauge.core.errors import StorageError
from textgauge.core.files import PARTIAL_SUFFIX
from textgauge.core.spelling import option
from textgauge.jobs.train.settings import TrainingSettings
from textgauge.models.loading.model import Model
from textgauge.models.loading.tuned import CHECKPOINT, MANIFEST, is_tuned, write_manifest
from textgauge.models.loading.weights import read_json
from textgauge.rows import Dataset

_LOCK = ".lock"


@contextmanager
def training_in(folder: Path) -> Iterator[None]:
    """Hold a folder that is new or empty, or that training wrote."""
    lock = FileLock(folder / _LOCK, timeout=0)
    try:
        names = [entry.name for entry in folder.iterdir()] if folder.exists() else []
        if any(not name.startswith(".") for name in names) and not (CHECKPOINT in names or is_tuned(folder)):
            raise StorageError(
                f"{folder} holds files that training did not write. Give {option('out')} a new or empty folder."
            )
        folder.mkdir(parents=True, exist_ok=True)
        with lock:
            for leftover in folder.glob(f".*{PARTIAL_SUFFIX}"):
                leftover.unlink()
            yield
    except Timeout:
        raise StorageError(
            f"Another process is training in {folder}. Wait for it, or choose another {option('out')}."
        ) from None
    except OSError as error:
        raise StorageError(
            f"Cannot write to {folder}: {error.strerror or error}. Free space or mend the path, then run the same "
            "command to resume."
        ) from error


def fingerprint_of(data: Dataset, settings: TrainingSettings, start: Model, *more: object) -> str:
    """Of all that decides what is learnt."""
    settings = (
        data.fingerprint,
        start.weights_hash,
        settings.human,
        settings.cluster,
        settings.synthetic,
        settings.epochs,
        settings.seed,
        *more,
    )
    return xxhash.xxh3_64_hexdigest(repr(settings).encode())


def finish(folder: Path, held_out: Mapping[str, Any]) -> dict[str, Any]:
    """Add the held-out figures to the model's manifest, and give it back."""
    manifest = read_json(folder / MANIFEST) | {"held_out": held_out}
    write_manifest(folder, manifest)
    (folder / CHECKPOINT).unlink(missing_ok=True)
    return manifest


def is_finished(folder: Path, fingerprint: str) -> bool:
    """Whether this very training has already left its model there."""
    if is_tuned(folder):
        require_same(folder, read_json(folder / MANIFEST).get("fingerprint"), fingerprint)
    return is_tuned(folder)


def require_same(folder: Path, then: object, now: str) -> None:
    if then != now:
        raise StorageError(
            f"{folder} holds training from other data or settings. "
            f"Choose another {option('out')}, or delete the folder."
        )
