"""Models' names on the Hugging Face hub, and their folders: on this disk if they are there, or else downloaded."""

import errno
import os
import re
from collections.abc import Callable, Collection
from pathlib import Path

from huggingface_hub import constants

from textgauge.core.errors import ModelError
from textgauge.core.files import user_path
from textgauge.models.bleurt.forms import original_at, port_of
from textgauge.models.loading.weights import weight_files

_REPOSITORY = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@\w[\w.-]*(/\w[\w.-]*)*)?")
_VOCABULARY = re.compile(r"tokenizer\.json|vocab\.(txt|json)|.*\.model")
_SMALL_FILE = re.compile(r"[^/]*(\.json|\.txt|\.model|\.codes|\.spm|\.tokenizer)")
_SECONDS_TO_ANSWER = 15

# The hub moved its oldest models into organisations. Both names still work there.
_ORGANISATIONS = {
    "google-bert": r"bert-(base|large)-[\w-]+",
    "FacebookAI": r"(xlm-)?roberta-(base|large)(-mnli)?|xlm-mlm-[\w-]+",
    "openai-community": r"roberta-(base|large)-openai-detector|gpt2(-\w+)?",
    "distilbert": r"distil(bert|roberta|gpt2)[\w-]*",
    "albert": r"albert-\w+-v[12]",
    "xlnet": r"xlnet-\w+-cased",
    "google-t5": r"t5-\w+",
}

# By `weights_hash`, so that a copy is known in any folder and a fine-tuned model is not taken for its base.
KNOWN_WEIGHTS = {
    "1159273ddd9328db": "roberta-large",
    "95e46c29f648d072": "roberta-base",
    "0bb6e4de801e8130": "distilroberta-base",
    "2a3f10f3954f0aec": "distilbert-base-uncased",
    "a6356af749f4eed5": "bert-base-uncased",
    "eef3d10985bac587": "bert-base-multilingual-cased",
    "74ddd846b15f2436": "bert-base-chinese",
    "d5a27b92e885dac8": "xlm-roberta-base",
    "bc67455f0cddde79": "google/bert_uncased_L-2_H-128_A-2",
    "279b72faf9f32ccb": "albert-base-v2",
    "68adee9d4a33d11f": "facebook/bart-base",
    "bcfe780c8593df25": "t5-small",
}

# The built-in trained models need exactly these weights, so a later upload to their repository must not reach them.
_PINNED_REVISIONS = {"MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli": "6f5cf0a2b59cabb106aca4c287eed12e357e90eb"}


class DownloadError(ModelError):
    """The hub did not give a model, so another may serve."""


def locate(name: str, *, with_code: bool = False, with_weights: bool = True) -> Path:
    """The folder that holds the model `name`, which is a path, a hub name, or `name@revision`."""
    path = user_path(name)
    if original := original_at(path):
        from textgauge.models.bleurt.convert import converted

        return converted(original)
    if path.suffix.lower() == ".zip" and not path.exists():
        raise ModelError(f"There is no file {name}. Check the path.")
    if path.is_dir():
        if absent := _first_absent(path, with_weights):
            raise ModelError(f"The model folder {path} has no {absent}. Save the model and its tokenizer there again.")
        return path
    if path.is_file() and not is_hub_name(name):
        raise ModelError(f"{name} is a file. Give the model's folder, or a hub name.")
    if not is_hub_name(name):
        raise ModelError(f"There is no model folder {name}. Give the folder that holds config.json, or a hub name.")

    def first_absent(snapshot: Path) -> str | None:
        code = "its code" if with_code and not any(snapshot.glob("*.py")) else None
        return _first_absent(snapshot, with_weights) or code

    name = port_of(name) or name
    snapshot, absent = _cached(name, first_absent)
    snapshot = snapshot or _download(name, absent, lambda listed: _wanted(listed, with_code, with_weights))
    if lacks := _first_absent(snapshot, with_weights):
        raise ModelError(f"The hub's {name} has no {lacks}. Name a model with PyTorch or safetensors weights.")
    return snapshot


def hub_file(name: str, file: str) -> Path:
    """Where one file of the hub's model `name` is on this disk. It is absent if the hub has no such file."""
    snapshot, _ = _cached(name, lambda snapshot: None if (snapshot / file).is_file() else file)
    return (snapshot or _download(name, file, lambda listed: [file] if file in listed else [])) / file


def is_hub_name(name: str) -> bool:
    return bool(_REPOSITORY.fullmatch(name)) and not name.lower().endswith((".zip", ".ckpt"))


def name_and_revision(name: str) -> tuple[str, str | None]:
    """A hub name and its branch, tag or commit, from `name@revision`. None stands for the latest."""
    repository, _, revision = name.partition("@")
    return repository, revision or _PINNED_REVISIONS.get(repository)


def spellings(name: str) -> list[str]:
    """The hub names of the same model, `name` first."""
    short = short_name(name)
    moved = [f"{owner}/{short}" for owner, pattern in _ORGANISATIONS.items() if re.fullmatch(pattern, short)]
    return list(dict.fromkeys([name, short, *moved]))


def short_name(name: str) -> str:
    """A hub name without its organisation, where the hub knows it by both."""
    owner, _, rest = name.partition("/")
    for known, pattern in _ORGANISATIONS.items():
        if owner.lower() == known.lower() and re.fullmatch(pattern, rest):
            return rest
    return name


def _cached(name: str, first_absent: Callable[[Path], str | None]) -> tuple[Path | None, str]:
    """A whole copy on this disk, or else the file that is missing."""
    absent = "config.json"
    repository, revision = name_and_revision(name)
    for snapshot in (found for spelling in spellings(repository) for found in _snapshots(spelling, revision)):
        if not (lacks := first_absent(snapshot)):
            return snapshot, ""
        absent = lacks
    return None, absent


def _repository(name: str) -> Path:
    return Path(constants.HF_HUB_CACHE) / f"models--{name.replace('/', '--')}"


def _snapshots(repository: str, revision: str | None) -> list[Path]:
    """The copies in the hub's cache that may be that revision.

    huggingface_hub's own look-up is slow to import, and misses a cache that was filled by commit and names no branch.
    """
    folder = _repository(repository)
    if (ref := folder / "refs" / (revision or "main")).is_file():
        snapshot = folder / "snapshots" / ref.read_text(encoding="ascii").strip()
        return [snapshot] if snapshot.is_dir() else []
    return sorted(folder.glob(f"snapshots/{revision or ''}*/"), key=lambda path: -path.stat().st_mtime)


def _first_absent(folder: Path, with_weights: bool) -> str | None:
    """The name of the first file that a model needs and the folder lacks."""
    for path in [folder / "config.json", *(weight_files(folder) if with_weights else ())]:
        if not path.is_file():
            return path.name
    names = [entry.name for entry in os.scandir(folder) if entry.is_file()]
    # Byte-level tokenizers such as ByT5's have no vocabulary, only a configuration that names them.
    if not any(map(_VOCABULARY.fullmatch, names)) and not _names_byte_tokenizer(folder):
        return "tokenizer.json"
    return None


def _names_byte_tokenizer(folder: Path) -> bool:
    config = folder / "tokenizer_config.json"
    return config.is_file() and re.search(rb"ByT5|Canine|Perceiver", config.read_bytes()) is not None


def _download(name: str, absent: str, wanted: Callable[[list[str]], list[str]]) -> Path:
    from huggingface_hub import hf_hub_download, model_info

    repository, revision = name_and_revision(name)
    try:
        # Listing comes first because it fails at once without a network, where a download retries.
        files = model_info(repository, revision=revision, timeout=_SECONDS_TO_ANSWER).siblings or ()
        for file in wanted([file.rfilename for file in files]):
            hf_hub_download(repository, file, revision=revision)
    except Exception as error:
        raise DownloadError(_explain(name, absent, error)) from error
    return next(iter(_snapshots(repository, revision)), _repository(repository))


def _wanted(listed: Collection[str], with_code: bool, with_weights: bool = True) -> list[str]:
    """The files to fetch. Weights come last, or else config.json does, so that a model which has them is whole."""
    small = [file for file in listed if _SMALL_FILE.fullmatch(file) or (with_code and file.endswith(".py"))]
    if not with_weights:
        return sorted(small, key="config.json".__eq__)
    for pattern in (r"model((\.safetensors)?-\d+-of-\d+)?\.safetensors", r"pytorch_model(-\d+-of-\d+)?\.bin"):
        if weights := [file for file in listed if re.fullmatch(pattern, file)]:
            other_index = "pytorch_model.bin.index.json" if "safetensors" in pattern else "model.safetensors.index.json"
            return [file for file in small if file != other_index] + weights
    return small


def _explain(name: str, absent: str, error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    repository, revision = name_and_revision(name)
    command = f"hf download {repository}{f' --revision {revision}' if revision else ''} --local-dir FOLDER"
    if status in (401, 403, 404):
        return (
            f"There is no folder {name}, and the hub does not give a model of that name (HTTP {status}). "
            "Check the spelling; for a private or gated model, set HF_TOKEN. If the hub is blocked here, run "
            f"`{command}` elsewhere and give model=FOLDER."
        )
    if (isinstance(error, OSError) and error.filename) or getattr(error, "errno", None) == errno.ENOSPC:
        return f"Cannot save the model {name} in {constants.HF_HUB_CACHE}: {error}. Free space, or set HF_HOME."
    cause = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else f"the download failed ({error})"
    return (
        f"The model {name} is not on this disk whole ({absent} is missing from {constants.HF_HUB_CACHE}), and "
        f"{cause}. Run this once with a network, or run `{command}` elsewhere and "
        "give model=FOLDER."
    )
