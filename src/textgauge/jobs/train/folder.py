"""The folder that training writes to: one process at a time, and never over another model."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xxhash

from textgauge.jobs.train.settings import TrainingSettings
from textgauge.models.loading.model import Model
from textgauge.models.loading.tuned import CHECKPOINT, MANIFEST, is_tuned, write_manifest
from textgauge.models.loading.weights import read_json
from textgauge.rows import Dataset
from textgauge.storage.folder import Folder


class _ModelFolder(Folder):
    noun = "model folder"

    def read_manifest(self) -> None:
        """Only refuses a folder that training did not write. `is_finished` reads the model's own manifest."""
        if not (self.is_empty() or (self.path / CHECKPOINT).exists() or is_tuned(self.path)):
            raise self.foreign()


@contextmanager
def training_in(path: Path) -> Iterator[None]:
    """Hold a folder that is new or empty, or that training wrote."""
    folder = _ModelFolder(path)
    with folder.writing(), folder.locked():
        yield


def fingerprint_of(data: Dataset, settings: TrainingSettings, start: Model, *more: object) -> str:
    """A hash of all that decides what is learnt."""
    deciding = (
        data.fingerprint,
        start.weights_hash,
        settings.human,
        settings.cluster,
        settings.synthetic,
        settings.epochs,
        settings.seed,
        *more,
    )
    return xxhash.xxh3_64_hexdigest(repr(deciding).encode())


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
    """Refuse to go on in a folder whose fingerprint is another training's."""
    if then != now:
        raise _ModelFolder(folder).cannot_resume("from other data or settings.")
