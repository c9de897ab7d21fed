"""Google's folder or zip, copied once into the layout of every other model. A zip is read in place, never unpacked."""

import json
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import chain, count, groupby, pairwise, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from filelock import FileLock
from numpy.typing import NDArray
from safetensors.numpy import save

from textgauge.core.errors import ModelError, StorageError
from textgauge.core.files import replacing
from textgauge.core.runtime import home
from textgauge.models.bleurt.bundle import Variable, read_index
from textgauge.models.bleurt.tokenizer import read_vocabulary
from textgauge.models.loading.errors import first_line
from textgauge.models.loading.weights import weight_files

# Raise it when what is written changes. Older folders are then not read.
_VERSION = 1
_SETTINGS = "bleurt_config.json"
_MOST_SMALL_FILE_BYTES = 2**26
_SHARD_BYTES = 2**26

_Place = Path | zipfile.Path
_Tensors = dict[str, NDArray[np.float32]]

_PROJECTION = "bert/encoder/embedding_hidden_mapping_in"
_PARTS = {"kernel": "weight", "gamma": "weight", "beta": "bias"}

_Expected = Iterator[tuple[str, tuple[int, ...]]]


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
            names = _pytorch_names(variables, config)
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
    """Turn any failure to read this file into an error that names it."""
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
    """The whole of a file that must not be large."""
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


def _pytorch_names(variables: Mapping[str, Variable], config: Mapping[str, Any]) -> dict[Variable, str]:
    """PyTorch's name for each variable that makes a score. ValueError unless they fit `config`."""
    # Only the variables show whether training put hidden layers before the output.
    *inner, out = ["dense", *takewhile(lambda name: f"{name}/kernel" in variables, map("dense_{}".format, count(1)))]
    head = {name: f"classifier.inner.{i}" for i, name in enumerate(inner)} | {out: "classifier"}
    widths = [config["hidden_size"], *(variables[f"{name}/kernel"].shape[0] for name in list(head)[1:]), 1]
    # Lazily, since a configuration may give any number of layers.
    expected = chain(
        _body(config, f"{_PROJECTION}/kernel" in variables),
        *(_linear(name, *shape) for name, shape in zip(head, pairwise(widths), strict=True)),
    )

    if any(name.startswith(f"bert/encoder/layer_{config['num_hidden_layers']}/") for name in variables):
        raise ValueError(f"it has more than the {config['num_hidden_layers']} layers that its configuration gives")
    if (heads := config["num_attention_heads"]) < 1 or config["hidden_size"] % heads:
        raise ValueError(f"its width does not divide among the {heads} heads that its configuration gives")
    names = {}
    for name, shape in expected:
        if name not in variables:
            raise ValueError(f"it has no variable {name}")
        if variables[name].shape != shape:
            raise ValueError(f"{name} has the shape {variables[name].shape}, where its configuration gives {shape}")
        if not variables[name].plain:
            raise ValueError(f"{name} is partitioned, or not in float32")
        layer, part = (name, "weight") if name.endswith("_embeddings") else name.rsplit("/", 1)
        layer = head.get(layer) or layer.replace("/layer_", ".layer.").replace("/", ".")
        names[variables[name]] = f"{layer}.{_PARTS.get(part, part)}"
    return names


def _body(config: Mapping[str, Any], projects: bool) -> _Expected:
    """The name and shape of each variable that the encoder must have."""
    width, inner = config["hidden_size"], config["intermediate_size"]
    narrow = config.get("embedding_size") or width
    tables = {"word": "vocab_size", "position": "max_position_embeddings", "token_type": "type_vocab_size"}
    for table, rows in tables.items():
        yield f"bert/embeddings/{table}_embeddings", (config[rows], narrow)
    yield from _norm("bert/embeddings", narrow)
    if projects or narrow != width:
        yield from _linear(_PROJECTION, narrow, width)
    for layer in map("bert/encoder/layer_{}".format, range(config["num_hidden_layers"])):
        for part in ("self/query", "self/key", "self/value", "output/dense"):
            yield from _linear(f"{layer}/attention/{part}", width, width)
        yield from _norm(f"{layer}/attention/output", width)
        yield from _linear(f"{layer}/intermediate/dense", width, inner)
        yield from _linear(f"{layer}/output/dense", inner, width)
        yield from _norm(f"{layer}/output", width)
    yield from _linear("bert/pooler/dense", width, width)


def _linear(name: str, inputs: int, outputs: int) -> _Expected:
    yield f"{name}/kernel", (inputs, outputs)
    yield f"{name}/bias", (outputs,)


def _norm(name: str, width: int) -> _Expected:
    yield f"{name}/LayerNorm/gamma", (width,)
    yield f"{name}/LayerNorm/beta", (width,)
