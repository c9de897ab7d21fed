"""A trained model's folder: small changes to a public base, and a head. docs/training.md gives the format."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
import xxhash
from safetensors.torch import load, save
from torch import Tensor

from textgauge.core.errors import ModelError
from textgauge.core.files import replacing, user_path
from textgauge.core.spelling import option
from textgauge.core.version import __version__
from textgauge.models.encoder.base import Encoder
from textgauge.models.encoder.float_kernels import Parameters
from textgauge.models.head import Head
from textgauge.models.loading.errors import reading
from textgauge.models.loading.model import Model
from textgauge.models.loading.pool import get_model, shared
from textgauge.models.loading.weights import read_json

FORMAT_VERSION = 1
MANIFEST = "textgauge-model.json"
CHECKPOINT = "checkpoint.pt"
_WEIGHTS = "changes.safetensors"
_REMEDY = "Restore it, or train the model again."


class Tuned(Model):
    """The base with a low-rank change to its tunable products (LoRA; Hu et al., 2022), and its own token types."""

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


def _changed(read: Callable[[], Parameters], up: Tensor, down: Tensor) -> Parameters:
    weight, bias = read()
    return torch.addmm(weight, up, down), bias


def head_of(tensors: Mapping[str, Tensor], activation: str) -> Head:
    """The head among a trained model's tensors."""
    own = {name.removeprefix("head."): tensor for name, tensor in tensors.items() if name.startswith("head.")}
    return Head(own, activation)


@dataclass(frozen=True)
class Task:
    """What a model was trained to do, and the newest layout of its inputs. A model may have learnt an older one."""

    name: str
    inputs: int
    check: Callable[[Mapping[str, Any]], object] = dict
    """Reads what the task adds to a manifest, and fails where that is damaged."""


def is_tuned(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def open_model(name: str, task: Task, trust_remote_code: bool = False) -> Model:
    """A folder that `textgauge train` wrote for this task, or else any model at a path or a hub name."""
    folder = user_path(name)
    if (folder / CHECKPOINT).is_file() and not is_tuned(folder):
        raise ModelError(f"Training in {folder} has not finished. Run the command that began it, and it will resume.")
    if not is_tuned(folder):
        return get_model(name, trust_remote_code)
    with reading(folder / MANIFEST, _REMEDY):
        return _load(folder, task)


def _load(folder: Path, task: Task) -> Tuned:
    manifest = read_json(folder / MANIFEST)
    unknown = ModelError(f"{folder} has a format that textgauge {__version__} does not know. Upgrade textgauge.")
    if (manifest["format"], manifest["version"]) != ("textgauge-model", FORMAT_VERSION):
        raise unknown
    if manifest["task"] != task.name:
        raise ModelError(
            f"{folder} was trained with {option('task', manifest['task'])}. Name one from {option('task', task.name)}."
        )
    if not 1 <= manifest["inputs"] <= task.inputs:
        raise unknown
    task.check(manifest)
    name, weights = manifest["base"]["name"], manifest["base"]["weights"]
    base = get_model(name)
    if base.weights_hash != weights:
        raise ModelError(
            f"{folder} was trained on {name} with the weights {weights}, and the copy in {base.folder} has "
            f"{base.weights_hash}. Restore that version, or train the model again."
        )
    key = (base, json.dumps(manifest))
    return shared("tuned", key, lambda: Tuned(base, manifest, _read(folder / _WEIGHTS, manifest["checksum"])))


def _read(path: Path, checksum: str) -> dict[str, Tensor]:
    with reading(path, _REMEDY):
        content = path.read_bytes()
        if xxhash.xxh3_64_hexdigest(content) != checksum:
            raise ValueError("it is not the file that training wrote")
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
    # By its folder even where its weights have a hub name, since this machine may have no network.
    name = path.resolve().as_posix() if (path := user_path(base.given)).exists() else base.name
    manifest = {"format": "textgauge-model", "version": FORMAT_VERSION, "textgauge": __version__}
    manifest |= {"task": task.name, "inputs": task.inputs, "base": {"name": name, "weights": base.weights_hash}}
    manifest |= {"activation": activation, "checksum": xxhash.xxh3_64_hexdigest(content)}
    write_manifest(folder, {**manifest, **record})


def write_manifest(folder: Path, manifest: Mapping[str, Any]) -> None:
    with replacing(folder / MANIFEST) as temporary:
        temporary.write_text(json.dumps(manifest, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
