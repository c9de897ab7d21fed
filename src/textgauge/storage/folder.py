"""A folder that textgauge owns: one writer at a time, a manifest that says what it is, and work that can resume."""

import json
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any, ClassVar

from filelock import FileLock, Timeout

from textgauge.core.errors import StorageError
from textgauge.core.files import PARTIAL_SUFFIX, replacing
from textgauge.core.spelling import option
from textgauge.core.version import __version__

MANIFEST = "manifest.json"
_LOCK = ".lock"
_CLUTTER = {_LOCK, ".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}


class Folder:
    """A folder of one kind, which a subclass describes. Nothing is ever written into one that holds something else."""

    noun: ClassVar[str]
    """What messages call it, such as `run`."""
    path_option: ClassVar[str] = "out"
    """The option by which the user names it."""
    format: ClassVar[str]
    version: ClassVar[int]
    required_keys: ClassVar[tuple[str, ...]] = ()
    own_files: ClassVar[tuple[str, ...]] = ()
    """Those that it may have before it has a manifest."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def locked(self) -> Iterator[dict[str, Any] | None]:
        """Make the folder, and keep other writers out. Gives the manifest of the work to resume, if there is any."""
        self.read_manifest()  # Before the lock, so that no lock file is left in a folder that is not ours.
        with ExitStack() as stack:
            with self.writing():
                stack.enter_context(exclusive(self.path / _LOCK, f"the {self.noun} {self.path}", self.path_option))
                for leftover in [*self.path.glob(f".*{PARTIAL_SUFFIX}"), *self.path.glob(f"*/.*{PARTIAL_SUFFIX}")]:
                    leftover.unlink()
            yield self.read_manifest()

    def read_manifest(self) -> dict[str, Any] | None:
        """The manifest, or None where new work may start. A damaged, newer or foreign folder is refused."""
        try:
            if self.is_empty():
                return None
            manifest = json.loads((self.path / MANIFEST).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            if any((self.path / name).exists() for name in self.own_files):
                raise self.damaged(f"The {self.noun} {self.path} has lost {MANIFEST}.") from None
            raise self.foreign() from None
        except (OSError, ValueError) as error:
            raise self.damaged(f"Cannot read {self.path / MANIFEST}: {error}.") from error
        if not isinstance(manifest, dict) or manifest.get("format") != self.format:
            raise self.foreign()
        if manifest.get("version") != self.version:
            raise StorageError(
                f"The {self.noun} {self.path} has format version {manifest.get('version')}, and textgauge "
                f"{__version__} reads version {self.version}. Upgrade textgauge."
            )
        if absent := [key for key in self.required_keys if key not in manifest]:
            raise self.damaged(f"{self.path / MANIFEST} has lost {', '.join(absent)}.")
        return manifest

    def write_manifest(self, entries: Mapping[str, Any]) -> dict[str, Any]:
        """Write the manifest, which begins with the folder's format, and give all of it."""
        manifest = {"format": self.format, "version": self.version, "textgauge": __version__, **entries}
        with self.writing(), replacing(self.path / MANIFEST) as temporary:
            temporary.write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
        return manifest

    def is_empty(self) -> bool:
        """Whether it is absent, or holds only what a file manager or an attempt that had hardly begun leaves."""
        names = {entry.name for entry in self.path.iterdir()} if self.path.exists() else set()
        return all(name.endswith(PARTIAL_SUFFIX) for name in names - _CLUTTER - set(self.own_files))

    def writing(self) -> AbstractContextManager[None]:
        return write_errors(f"the {self.noun} {self.path}")

    def foreign(self) -> StorageError:
        """The error for a folder that holds something else."""
        return StorageError(
            f"{self.path} exists and is not a textgauge {self.noun}. "
            f"Give {option(self.path_option)} a new or empty folder."
        )

    def damaged(self, cause: str) -> StorageError:
        return StorageError(f"{cause} Restore it, or choose another {option(self.path_option)}.")

    def cannot_resume(self, cause: str) -> StorageError:
        """The error for work that differs from the stored. `cause` ends the sentence "The run PATH was made ..."."""
        return StorageError(
            f"The {self.noun} {self.path} was made {cause}\n"
            f"Choose another {option(self.path_option)}, or delete the folder to start again."
        )


@contextmanager
def exclusive(lock: Path, what: str, path_option: str) -> Iterator[None]:
    """Hold a lock file, or fail at once if another process does. The system frees it if this process is killed."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock, timeout=0).acquire()
    except Timeout:
        raise StorageError(
            f"Another process is writing {what}. Wait for it, or choose another {option(path_option)}."
        ) from None
    with held:
        yield


@contextmanager
def write_errors(what: str) -> Iterator[None]:
    """Turn the system's errors into one that says how to go on."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StorageError(
            f"Cannot write {what}: {error.strerror or error}. What was written so far is kept. "
            "Free space or mend the permissions, then run the same command to resume."
        ) from error
