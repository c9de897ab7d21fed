"""A trained model's folder: small changes to a public base, and a head. docs/training.md gives the format."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
import xxhash
from safetensors.torch import load, save
from torch import Tensor

from textgauge.core.errors import ModelError
from textgauge.core.files import replacing
from textgauge.core.version import __version__
from textgauge.models.encoder import Encoder
from textgauge.models.head import Head
from textgauge.models.kernels import Parameters
from textgauge.models.model import Model
from textgauge.models.pool import get_model, shared
from textgauge.models.weights import damaged, read_json

FORMAT_VERSION = 1
MANIFEST = "textgauge-model.json"
CHECKPOINT = "checkpoint.pt"
_WEIGHTS = "changes.safetensors"


class Tuned(Model):
    """The base with a low-rank change to each tunable product (LoRA; Hu et al., 2022), and its own token types."""

    def __init__(self, base: Model, manifest: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> None:
        vars(self).update(vars(base))
        self.base, self.manifest, self.tensors = base, manifest, tensors
        self.weights_hash = xxhash.xxh3_64_hexdigest(f"{base.weights_hash} {manifest['checksum']}".encode())
        self.head = head_of(tensors, manifest["activation"])

    def adapt(self, encoder: Encoder) -> None:
        if "types" in self.tensors:
            encoder.types = self.tensors["types"].to(encoder.device)
        for i, product in enumerate(encoder.tunable):
            product.read = partial(_changed, product.read, self.tensors[f"{i}.up"], self.tensors[f"{i}.down"])


def _changed(read: Any, up: Tensor, down: Tensor) -> Parameters:
    weight, bias = read()
    return torch.addmm(weight, up, down), bias


def head_of(tensors: Mapping[str, Tensor], activation: str) -> Head:
    return Head({name[5:]: tensor for name, tensor in tensors.items() if name.startswith("head.")}, activation)


@dataclass(frozen=True)
class Task:
    """What a model was trained to do, and which layout of its inputs it learnt."""

    name: str
    inputs: int


def is_tuned(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def open_model(name: str, task: Task, trust_remote_code: bool = False) -> Model:
    """A folder that `textgauge train` wrote for this task, or else any model at a path or a hub name."""
    folder = Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's raises for an unknown user)
    if (folder / CHECKPOINT).is_file() and not is_tuned(folder):
        raise ModelError(f"Training in {folder} has not finished. Run the command that began it, and it will resume.")
    return _load(folder, task) if is_tuned(folder) else get_model(name, trust_remote_code)


def _load(folder: Path, task: Task) -> Tuned:
    manifest = read_json(folder / MANIFEST)
    try:
        found = (manifest["format"], manifest["version"], manifest["inputs"])
        trained_for, name, weights = manifest["task"], manifest["base"]["name"], manifest["base"]["weights"]
        key = (manifest["checksum"], manifest["activation"])
    except (KeyError, TypeError) as error:
        raise ModelError(f"{folder / MANIFEST} has lost {error}. Restore it, or train the model again.") from None
    if trained_for != task.name:
        raise ModelError(f"{folder} was trained with --task {trained_for}. Name one from --task {task.name}.")
    if found != ("textgauge-model", FORMAT_VERSION, task.inputs):
        raise ModelError(f"{folder} has a format that textgauge {__version__} does not know. Upgrade textgauge.")
    base = get_model(name)
    if base.weights_hash != weights:
        raise ModelError(
            f"{folder} was trained on {name} with the weights {weights}, and the copy in {base.folder} has "
            f"{base.weights_hash}. Restore that version, or train the model again."
        )
    return shared("tuned", (base, key), lambda: Tuned(base, manifest, _read(folder / _WEIGHTS, key[0])))


def _read(path: Path, checksum: str) -> dict[str, Tensor]:
    try:
        content = path.read_bytes()
        if xxhash.xxh3_64_hexdigest(content) != checksum:
            raise ValueError("it is not the file that training wrote")
    except (OSError, ValueError) as error:
        raise damaged(path, error) from error
    return {name: tensor.float() for name, tensor in load(content).items()}


def save_tuned(
    folder: Path, task: Task, base: Model, tensors: Mapping[str, Tensor], activation: str, record: Mapping[str, Any]
) -> None:
    """Write the weights, then the manifest that makes the folder a model."""
    # The last layer is tiny, and may carry the scale of someone's ratings.
    stored = {
        name: t.detach().cpu().to(torch.float32 if ".out." in name else torch.float16) for name, t in tensors.items()
    }
    content = save({name: tensor.contiguous() for name, tensor in stored.items()})
    with replacing(folder / _WEIGHTS) as temporary:
        temporary.write_bytes(content)
    name = Path(base.name).resolve().as_posix() if Path(base.name).exists() else base.name
    manifest = {"format": "textgauge-model", "version": FORMAT_VERSION, "textgauge": __version__}
    manifest |= {"task": task.name, "inputs": task.inputs, "base": {"name": name, "weights": base.weights_hash}}
    manifest |= {"activation": activation, "checksum": xxhash.xxh3_64_hexdigest(content)}
    write_manifest(folder, {**manifest, **record})


def write_manifest(folder: Path, manifest: Mapping[str, Any]) -> None:
    with replacing(folder / MANIFEST) as temporary:
        temporary.write_text(json.dumps(manifest, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
