"""Google's folder or zip, copied once into the layout of every other model. A zip is read in place, never unpacked."""

import json
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from filelock import FileLock
from numpy.typing import NDArray
from safetensors.numpy import save

from textgauge.core.errors import ModelError, StorageError
from textgauge.core.files import replacing
from textgauge.core.machine import home
from textgauge.models.bleurt.bundle import Variable, read_index
from textgauge.models.bleurt.tokenizer import read_vocabulary
from textgauge.models.bleurt.variables import rename
from textgauge.models.loading.errors import first_line
from textgauge.models.loading.weights import weight_files

# Raise it when what is written changes. Older folders are then not read.
_VERSION = 1
_SETTINGS = "bleurt_config.json"
_MOST_SMALL_FILE_BYTES = 2**26
_SHARD_BYTES = 2**26

_Place = Path | zipfile.Path
_Tensors = dict[str, NDArray[np.float32]]


def converted(source: Path) -> Path:
    """The folder that holds the checkpoint at `source` as safetensors. It is made again if `source` has changed."""
    files = [source] if source.is_file() else sorted([*source.glob("*"), *source.glob("variables/*")])
    stamps = [(path.name, (s := path.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for path in files if path.is_file()]
    place, state = (xxhash.xxh3_64_hexdigest(repr(key).encode()) for key in (str(source.resolve()), stamps))
    folder = home() / f"bleurt-v{_VERSION}" / place / state
    if _is_whole(folder):
        return folder
    try:
        folder.parent.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent.with_suffix(".lock")):
            if not _is_whole(folder):
                # What is there is out of date or half written, and may be gigabytes.
                shutil.rmtree(folder.parent, ignore_errors=True)
                try:
                    _convert(source, folder)
                except BaseException:
                    shutil.rmtree(folder.parent, ignore_errors=True)
                    raise
    except OSError as error:
        raise StorageError(
            f"Cannot keep a converted copy of {source} in {home()}: {error.strerror or error}. "
            "Free space, or set TEXTGAUGE_HOME to a folder to write in."
        ) from error
    return folder


def _is_whole(folder: Path) -> bool:
    vocabulary = any((folder / name).is_file() for name in ("vocab.txt", "spm.model"))
    return vocabulary and all(path.is_file() for path in [folder / "config.json", *weight_files(folder)])


def _convert(source: Path, folder: Path) -> None:
    with ExitStack() as stack:
        with _reading(source):
            root = source if source.is_dir() else _root(stack.enter_context(zipfile.ZipFile(source)))
        with _reading(root / _SETTINGS) as path:
            settings = dict(json.loads(_small(path)))
            config_file, limit = root / settings["bert_config_file"], int(settings["max_seq_length"])
            lower = settings.get("do_lower_case")
            wordpiece = settings.get("vocab_file") and lower is not None
            vocabulary = root / (settings["vocab_file"] if wordpiece else settings["sp_model"] + ".model")
        with _reading(config_file):
            config = dict(json.loads(_small(config_file)))
        with _reading(root / "variables" / "variables.index") as path:
            variables = read_index(_small(path))
        with _reading(source):
            names = rename(variables, config)
        with _reading(vocabulary):
            words = _small(vocabulary)
            # Tried now, so that an error names the user's file and not our copy.
            read_vocabulary(words, ".txt" if wordpiece else ".model", bool(lower))
        _write(folder / ("vocab.txt" if wordpiece else "spm.model"), words)
        files: dict[str, str] = {}
        for number, tensors in enumerate(_shards(root, names)):
            files |= dict.fromkeys(tensors, name := f"model-{number:05}.safetensors")
            _write(folder / name, save(tensors))
    _write_json(folder / "model.safetensors.index.json", {"weight_map": files})
    ours = {"model_type": "bleurt", "max_seq_length": limit, "do_lower_case": lower, "id2label": {"0": "score"}}
    # Last, since it is what makes the folder a model.
    _write_json(folder / "config.json", config | ours)


def _root(archive: zipfile.ZipFile) -> zipfile.Path:
    found = [name.removesuffix(_SETTINGS) for name in archive.namelist() if name.rpartition("/")[2] == _SETTINGS]
    if len(found) != 1:
        raise ValueError(f"it holds {len(found)} files called {_SETTINGS}, where a checkpoint has one")
    return zipfile.Path(archive, found[0])


def _shards(root: _Place, names: Mapping[Variable, str]) -> Iterator[_Tensors]:
    """A few tensors at a time, in the order of their file: going back in a zip means reading it from its start."""
    for name, variables in groupby(sorted(names, key=lambda v: (v.file, v.offset)), lambda v: v.file):
        with _reading(root / "variables" / name) as path, path.open("rb") as file:
            for _, some in groupby(variables, lambda v: v.offset // _SHARD_BYTES):
                yield {names[v]: np.ascontiguousarray(_oriented(v, v.read(file))) for v in some}


def _oriented(variable: Variable, tensor: NDArray[np.float32]) -> NDArray[np.float32]:
    return tensor.T if variable.name.endswith("/kernel") else tensor


@contextmanager
def _reading(path: _Place) -> Iterator[_Place]:
    try:
        yield path
    except MemoryError:
        raise
    except Exception as e:
        causes = {
            FileNotFoundError: "there is no such file",
            KeyError: f"the setting {e} is missing",
            EOFError: "it is cut short",
            zipfile.BadZipFile: f"it is cut short or damaged ({first_line(e)})",
        }
        raise ModelError(
            f"Cannot read {path} as a BLEURT checkpoint: {causes.get(type(e), first_line(e))}. Download or copy it "
            f"again. Give the zip, or the folder that holds {_SETTINGS} and variables/."
        ) from e


def _small(path: _Place) -> bytes:
    with path.open("rb") as file:
        content = file.read(_MOST_SMALL_FILE_BYTES)
        if file.read(1):
            raise ValueError(f"it has more than {_MOST_SMALL_FILE_BYTES >> 20} MB")
    return content


def _write_json(path: Path, content: Mapping[str, Any]) -> None:
    _write(path, json.dumps(content, indent=1).encode())


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)
