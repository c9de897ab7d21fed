"""Read a checkpoint's tensors one at a time, from safetensors or, without running its code, from a PyTorch file."""

import json
import mmap
import os
import pickle
import re
import weakref
import zipfile
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xxhash

from textgauge.core.errors import ModelError
from textgauge.core.files import replacing
from textgauge.core.runtime import home
from textgauge.models.loading.errors import is_out_of_memory, reading, unfit

if TYPE_CHECKING:
    from torch import Tensor

Shape = tuple[int, ...]
_Read = Callable[[str], "Tensor"]
_TYPES = {
    "F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16", "BOOL": "bool",
    "F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2",
    "I8": "int8", "I16": "int16", "I32": "int32", "I64": "int64",
    "U8": "uint8", "U16": "uint16", "U32": "uint32", "U64": "uint64",
}  # fmt: skip
"""PyTorch's name for each of safetensors' types."""
WORDS = "embeddings.word_embeddings.weight"

# Saving a model again adds or drops these, and leaves its hidden states as they were.
NOT_THE_BODY = re.compile(
    r"(^|\.)(cls|lm_head|pooler|(pre_|sop_)?classifier|qa_outputs|vocab_\w+|predictions|position_ids|token_type_ids)(\.|$)"
)


def read_json(path: Path) -> dict[str, Any]:
    """One of a model's configuration files; empty if there is none."""
    with reading(path):
        content = json.loads(path.read_bytes()) if path.is_file() else {}
        if not isinstance(content, dict):
            raise ValueError("it is not a JSON object")
        return content


def weight_files(folder: Path) -> list[Path]:
    """The files that should hold the weights; some may be absent. A file stands for itself."""
    if folder.is_file():
        return [folder]
    for name in ("model.safetensors", "pytorch_model.bin"):
        if (folder / name).is_file():
            return [folder / name]
        with reading(index := folder / f"{name}.index.json"):
            if shards := read_json(index).get("weight_map"):
                return [folder / shard for shard in sorted(set(shards.values()))]
    return [folder / "model.safetensors"]


class Weights:
    """The tensors of a checkpoint, by name."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.shapes: dict[str, Shape] = {}
        self._readers: dict[str, _Read] = {}
        for path in weight_files(folder):
            with reading(path):
                shapes, read = _open_safetensors(path) if path.suffix == ".safetensors" else _open_pickle(path)
            self.shapes |= shapes
            self._readers |= dict.fromkeys(shapes, read)

    @property
    def names(self) -> list[str]:
        return list(self.shapes)

    def __getitem__(self, name: str) -> "Tensor":
        return self._readers[name](name)


class Checkpoint:
    """The weights that our encoder reads, with their shapes checked before any is used.

    They go by their names in the bare model, whatever prefix and spelling they were saved with.
    """

    def __init__(self, path: Path) -> None:
        self._weights = Weights(path)
        prefix = next((name.removesuffix(WORDS) for name in self._weights.names if name.endswith(WORDS)), "")
        self._saved_as = {
            name.removeprefix(prefix).replace(".gamma", ".weight").replace(".beta", ".bias"): name
            for name in self._weights.names
        }

    def which(self, layers: Sequence[str]) -> str | None:
        """The first of these layers that it has."""
        return next((name for name in layers if f"{name}.weight" in self._saved_as), None)

    def matrix(self, name: str, least_rows: int = 1) -> Shape:
        """The shape of a weight that decides the shapes of others."""
        shape = self._shape(name)
        if len(shape) != 2 or shape[0] < least_rows or not shape[1]:
            raise unfit(self._weights.folder, f"{name} has the shape {shape}, and not {least_rows} rows")
        return shape

    def layer(self, name: str, shape: Shape) -> tuple[str, str]:
        """The names of a layer's weight, which has this shape, and of its bias."""
        return self.require(f"{name}.weight", shape), self.require(f"{name}.bias", shape[:1])

    def require(self, name: str, shape: Shape) -> str:
        """Return the name of a weight, if it has this shape."""
        if self._shape(name) != shape:
            raise unfit(self._weights.folder, f"{name} has the shape {self._shape(name)}, and not {shape}")
        return name

    def raw(self, name: str) -> "Tensor":
        """A weight in the type that it was saved in."""
        tensor = self._weights[self._saved_as[name]].detach()
        if not tensor.is_floating_point():
            raise unfit(self._weights.folder, f"{name} is in {tensor.dtype}, with nothing to say how it was quantised")
        return tensor

    def __getitem__(self, name: str) -> "Tensor":
        return self.raw(name).float()

    def _shape(self, name: str) -> Shape:
        if name not in self._saved_as:
            raise unfit(self._weights.folder, f"there is no {name}")
        return self._weights.shapes[self._saved_as[name]]


def _open_safetensors(path: Path) -> tuple[dict[str, Shape], _Read]:
    """Tensors are views of one mapping of the file, so do not write to them. Their pages leave memory with them."""
    import numpy as np
    import torch
    from safetensors import safe_open

    # safetensors checks the header, but would call a file that it may not read absent.
    with path.open("rb") as file, safe_open(path, "np"):
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    data = 8 + int.from_bytes(mapping[:8], "little")
    entries = {name: entry for name, entry in json.loads(mapping[8:data]).items() if name != "__metadata__"}

    def read(name: str) -> "Tensor":
        start, stop = (data + offset for offset in entries[name]["data_offsets"])
        content = np.frombuffer(mapping, np.uint8, stop - start, start)
        weakref.finalize(content, _release, mapping, start, stop).atexit = False
        with reading(path):
            dtype = getattr(torch, _TYPES[entries[name]["dtype"]])
            return torch.from_numpy(content).view(dtype).view(entries[name]["shape"])

    return {name: tuple(entry["shape"]) for name, entry in entries.items()}, read


def _release(mapping: mmap.mmap, start: int, stop: int) -> None:
    if hasattr(mapping, "madvise") and stop > start:
        first = start - start % mmap.PAGESIZE
        mapping.madvise(mmap.MADV_DONTNEED, first, stop - first)


def load_pickle(path: Path) -> dict[str, Any]:
    """What `torch.save` wrote, provided that it is a dictionary of tensors and plain values."""
    import torch

    with reading(path):
        try:
            saved = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
        except Exception as error:
            # PyTorch's own message would advise loading it unchecked.
            if isinstance(error, pickle.UnpicklingError) and (needed := re.search(r"GLOBAL (\S+)", str(error))):
                raise ModelError(
                    f"Loading {path} would run code ({needed[1]}), which textgauge never does. If you trust the file, "
                    "load it where it was made, and save it again with only tensors, numbers, texts, lists and "
                    "dictionaries."
                ) from None
            if is_out_of_memory(error) or (isinstance(error, OSError) and error.filename):
                raise
            raise ValueError("it is cut short, or not a PyTorch file") from error
        if not isinstance(saved, dict):
            raise ValueError("it holds no weights by name")
        return saved


def named_tensors(saved: dict[Any, Any]) -> dict[str, "Tensor"]:
    """The entries of a pickle that can be weights."""
    import torch

    tensors = {name: t for name, t in saved.items() if isinstance(name, str) and isinstance(t, torch.Tensor)}
    return {name: t for name, t in tensors.items() if t.layout == torch.strided and t.is_cpu}


def _open_pickle(path: Path) -> tuple[dict[str, Shape], _Read]:
    saved = load_pickle(path)
    tensors = named_tensors(saved.get("state_dict", saved))
    return {name: tuple(tensor.shape) for name, tensor in tensors.items()}, tensors.__getitem__


def weights_hash(folder: Path) -> str:
    """A hash of every weight that makes the hidden states, whatever the file format and the tensors' names."""
    key = [(str(path.resolve()), *_stamp(path)) for path in weight_files(folder)]
    return remembered_hash(key, lambda: _hash_tensors(Weights(folder)))


def stamps(folder: Path) -> Hashable:
    """A value that stands for the folder's files, and changes whenever one of them does."""
    files = sorted((entry.name, *_stamp(entry)) for entry in os.scandir(folder) if entry.is_file())
    return str(folder.resolve()), *files


def _stamp(path: Path | os.DirEntry[str]) -> tuple[int, int, int]:
    state = path.stat()
    return state.st_size, state.st_mtime_ns, state.st_ctime_ns


def remembered_hash(key: Sequence[object], work_out: Callable[[], str]) -> str:
    """A hash of 16 digits that is slow to work out, kept on disk. `key` must change whenever the hash could."""
    memo = home() / "hashes-v1" / xxhash.xxh3_128_hexdigest(repr(key).encode())
    with suppress(OSError, ValueError):
        if re.fullmatch(r"[0-9a-f]{16}", known := memo.read_text(encoding="ascii")):
            return known
    found = work_out()
    with suppress(OSError), replacing(memo) as temporary:
        temporary.write_text(found, encoding="ascii")
    return found


def _hash_tensors(weights: Weights) -> str:
    import torch

    digests = set()
    for name in weights.names:
        if not NOT_THE_BODY.search(name):
            content = weights[name].detach().contiguous().view(-1).view(torch.uint8).numpy()
            digests.add((*re.findall(r"\.(\d+)\.", name), xxhash.xxh3_128_hexdigest(content.data)))
    return xxhash.xxh3_64_hexdigest(repr(sorted(digests)).encode())
