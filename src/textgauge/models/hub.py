"""Find a model's folder: on this disk if it is there, and on the Hugging Face hub only if it is not."""

import errno
import os
import re
from collections.abc import Collection
from pathlib import Path

from huggingface_hub import constants

from textgauge.core.errors import ModelError
from textgauge.models.catalog import spellings
from textgauge.models.weights import weight_files

_REPOSITORY = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_VOCABULARY = re.compile(r"tokenizer\.json|vocab\.(txt|json)|.*\.model")
_SMALL_FILE = re.compile(r"[^/]*(\.json|\.txt|\.model|\.codes|\.spm|\.tokenizer)")
_SECONDS_TO_ANSWER = 15


def locate(name: str, *, with_code: bool = False) -> Path:
    """The folder that holds the model `name`, which is a path or a hub name."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's raises for an unknown user)
    if path.is_dir():
        if absent := _first_absent(path):
            raise ModelError(f"The model folder {path} has no {absent}. Save the model and its tokenizer there again.")
        return path
    if not _REPOSITORY.fullmatch(name):
        raise ModelError(f"There is no model folder {name}. Give the folder that holds config.json, or a hub name.")
    absent = "config.json"
    for spelling in spellings(name):
        if snapshot := _snapshot(spelling):
            lacks = _first_absent(snapshot) or (with_code and not any(snapshot.glob("*.py")) and "its code")
            if not lacks:
                return snapshot
            absent = lacks
    return _download(name, absent, with_code)


def _snapshot(repository: str) -> Path | None:
    folder = Path(constants.HF_HUB_CACHE) / f"models--{repository.replace('/', '--')}"
    try:
        return folder / "snapshots" / (folder / "refs" / "main").read_text(encoding="ascii").strip()
    except (OSError, ValueError):
        return None


def _first_absent(folder: Path) -> str | None:
    for path in [folder / "config.json", *weight_files(folder)]:
        if not path.is_file():
            return path.name
    names = [path.name for path in folder.iterdir() if path.is_file()]
    # Byte-level tokenizers such as ByT5's have no vocabulary, only a configuration that names them.
    if not any(map(_VOCABULARY.fullmatch, names)) and not _names_byte_tokenizer(folder):
        return "tokenizer.json"
    return None


def _names_byte_tokenizer(folder: Path) -> bool:
    config = folder / "tokenizer_config.json"
    return config.is_file() and re.search(rb"ByT5|Canine|Perceiver", config.read_bytes()) is not None


def _download(name: str, absent: str, with_code: bool) -> Path:
    from huggingface_hub import hf_hub_download, model_info

    try:
        # Listing comes first because it fails at once without a network, where a download retries.
        listed = [file.rfilename for file in model_info(name, timeout=_SECONDS_TO_ANSWER).siblings or ()]
        for file in _wanted(listed, with_code):
            hf_hub_download(name, file)
    except Exception as error:
        raise ModelError(_explain(name, absent, error)) from error
    snapshot = _snapshot(name)
    lacks = _first_absent(snapshot) if snapshot else "config.json"
    if lacks or not snapshot:
        raise ModelError(f"The hub's {name} has no {lacks}. Name a model with PyTorch or safetensors weights.")
    return snapshot


def _wanted(listed: Collection[str], with_code: bool) -> list[str]:
    """The files to fetch. Weights come last, so that a model with its weights is a whole one."""
    small = [file for file in listed if _SMALL_FILE.fullmatch(file) or (with_code and file.endswith(".py"))]
    for pattern in (r"model(-\d+-of-\d+)?\.safetensors", r"pytorch_model(-\d+-of-\d+)?\.bin"):
        if weights := [file for file in listed if re.fullmatch(pattern, file)]:
            other_index = "pytorch_model.bin.index.json" if "safetensors" in pattern else "model.safetensors.index.json"
            return [file for file in small if file != other_index] + weights
    return small


def _explain(name: str, absent: str, error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return (
            f"There is no folder {name}, and the hub does not give a model of that name (HTTP {status}). "
            "Check the spelling; for a private or gated model, set HF_TOKEN."
        )
    if (isinstance(error, OSError) and error.filename) or getattr(error, "errno", None) == errno.ENOSPC:
        return f"Cannot save the model {name} in {constants.HF_HUB_CACHE}: {error}. Free space, or set HF_HOME."
    cause = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else f"the download failed ({error})"
    return (
        f"The model {name} is not on this disk whole ({absent} is missing from {constants.HF_HUB_CACHE}), and "
        f"{cause}. Run this once with a network, or run `hf download {name} --local-dir FOLDER` elsewhere and "
        "give model=FOLDER."
    )
