"""Read a checkpoint's tensors one at a time, from safetensors or, without running its code, from a PyTorch file."""

import json
import pickle
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xxhash

from textgauge.core.errors import ModelError
from textgauge.core.files import replacing
from textgauge.core.machine import home

if TYPE_CHECKING:
    from torch import Tensor

# Saving a model again adds or drops these, and leaves its hidden states as they were.
NOT_THE_BODY = re.compile(
    r"(^|\.)(cls|lm_head|pooler|(pre_|sop_)?classifier|qa_outputs|vocab_\w+|predictions|position_ids|token_type_ids)(\.|$)"
)


def read_json(path: Path) -> dict[str, Any]:
    """One of a model's configuration files; empty if there is none."""
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (OSError, ValueError, TypeError) as error:
        raise damaged(path, error) from error


def damaged(path: Path, error: Exception) -> ModelError:
    return ModelError(f"Cannot read {path}: {first_line(error)}. Delete the file and download or copy the model again.")


def missing(folder: Path, weight: str) -> ModelError:
    return ModelError(
        f"The weights in {folder} have no {weight}, which its config.json calls for. Download or save the model again."
    )


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def weight_files(folder: Path) -> list[Path]:
    """The files that should hold the weights; some may be absent. A file stands for itself."""
    if folder.is_file():
        return [folder]
    for name in ("model.safetensors", "pytorch_model.bin"):
        if (folder / name).is_file():
            return [folder / name]
        if shards := read_json(folder / f"{name}.index.json").get("weight_map"):
            return [folder / shard for shard in sorted(set(shards.values()))]
    return [folder / "model.safetensors"]


class Weights:
    """The tensors of a checkpoint, by name."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._readers: dict[str, Callable[[str], Tensor]] = {}
        for path in weight_files(folder):
            try:
                names, read = _open_safetensors(path) if path.suffix == ".safetensors" else _open_pickle(path)
            except ModelError:
                raise
            except Exception as error:
                raise damaged(path, error) from error
            self._readers.update(dict.fromkeys(names, read))

    @property
    def names(self) -> list[str]:
        return list(self._readers)

    def __getitem__(self, name: str) -> "Tensor":
        return self._readers[name](name)


def _open_safetensors(path: Path) -> tuple[list[str], Callable[[str], "Tensor"]]:
    from safetensors import safe_open

    def read(name: str) -> "Tensor":
        # Each tensor has a mapping of its own, so that its pages leave memory with it.
        with safe_open(path, "pt") as file:
            tensor: Tensor = file.get_tensor(name)
            return tensor

    with safe_open(path, "pt") as file:
        return list(file.keys()), read


def load_pickle(path: Path) -> dict[str, Any]:
    """What `torch.save` wrote, provided that it is a dictionary of tensors and plain values."""
    import torch

    try:
        saved = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except Exception as error:
        # PyTorch's own message would advise loading it unchecked.
        if isinstance(error, pickle.UnpicklingError) and (needed := re.search(r"GLOBAL (\S+)", str(error))):
            raise ModelError(
                f"Loading {path} would run code ({needed[1]}), which textgauge never does. If you trust the file, load "
                "it where it was made, and save it again with only tensors, numbers, texts, lists and dictionaries."
            ) from None
        unreadable = isinstance(error, OSError) and error.filename
        raise damaged(path, error if unreadable else ValueError("it is cut short, or not a PyTorch file")) from error
    if not isinstance(saved, dict):
        raise damaged(path, ValueError("it holds no weights by name"))
    return saved


def _open_pickle(path: Path) -> tuple[list[str], Callable[[str], "Tensor"]]:
    import torch

    saved = load_pickle(path)
    tensors = saved.get("state_dict", saved)
    return [name for name, value in tensors.items() if isinstance(value, torch.Tensor)], tensors.__getitem__


def weights_hash(folder: Path) -> str:
    """A hash of every weight that makes the hidden states, whatever the file format and the tensors' names."""
    stamps = [
        (str(path.resolve()), (s := path.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for path in weight_files(folder)
    ]
    memo = home() / "hashes-v1" / xxhash.xxh3_128_hexdigest(repr(stamps).encode())
    with suppress(OSError, ValueError):
        if re.fullmatch(r"[0-9a-f]{16}", known := memo.read_text(encoding="ascii")):
            return known
    found = _hash_tensors(Weights(folder))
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
