"""Find a COMET checkpoint, and open it as a model.

It holds weights only, and names the model whose configuration and tokenizer fit them.
"""

import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import xxhash
import yaml
from torch import Tensor

from textgauge.core.errors import ModelError
from textgauge.core.files import user_path
from textgauge.models.comet.head import Estimator, Pooling
from textgauge.models.loading.errors import first_line, reading
from textgauge.models.loading.hub import DownloadError, hub_file, is_hub_name, locate
from textgauge.models.loading.model import Model
from textgauge.models.loading.pool import shared
from textgauge.models.loading.tokenizer import MEND_TOKENIZER, Tokenizer
from textgauge.models.loading.weights import load_pickle, named_tensors, stamps, weights_hash

_READS_REFERENCE = {"regression_metric": True, "referenceless_regression_metric": False}
_RELEASED = re.compile(r"((wmt|eamt)\d\d-comet[\w-]*|XCOMET-\w+)(@.+)?")
_UNIFIED = re.compile(r"(?i)Unbabel/(wmt\d\d-)?(cometkiwi|xcomet|unite)")
_SETTINGS, _WEIGHTS = "hparams.yaml", "checkpoints/model.ckpt"

# Each encoder_model as the family that our encoder knows it by.
_FAMILIES = {"XLM-RoBERTa": "xlm-roberta", "BERT": "bert", "MiniLM": "bert", "RemBERT": "bert"}
_DEFAULTS = {
    "encoder_model": "XLM-RoBERTa",
    "pretrained_model": "xlm-roberta-large",
    "layer": "mix",
    "layer_transformation": "softmax",
    "layer_norm": True,
    "pool": "avg",
    "activations": "Tanh",
    "final_activation": None,
}
_PREFIX = "encoder.model."
# COMET takes room for the special tokens off twice.
_UNUSED_POSITIONS = 4


class CometFiles:
    """A checkpoint's files, whose kind is known before its weights are fetched.

    `name` is a hub name, a model's folder, or the path of its weights.
    """

    def __init__(self, name: str) -> None:
        self._path = path = user_path(name)
        self._local = path.exists()
        if not (self._local or is_hub_name(name)):
            raise ModelError(f"There is no {name}. Give a folder with {_SETTINGS}, a .ckpt file, or a hub name.")
        self.name = f"Unbabel/{name}" if _RELEASED.fullmatch(name) and not self._local else Path(name).as_posix()
        if not self._local:
            # These are gated, so the hub would ask for a token that could not help.
            if _UNIFIED.match(self.name):
                raise self._unsupported("unified_metric")
            self.folder = hub_file(self.name, _SETTINGS).parent
        else:
            # A file in the hub's cache is a link, which must not be followed out of its folder.
            self.folder = path if path.is_dir() else path.absolute().parent
            self.folder = self.folder.parent if self.folder.name == "checkpoints" else self.folder
        self.settings = self._read_settings()
        kind = self.settings.get("class_identifier")
        if not (kind and isinstance(kind, str)):
            raise self.not_whole(f"no {_SETTINGS} gives its class_identifier")
        if kind not in _READS_REFERENCE:
            raise self._unsupported(kind)
        self.reads_reference = _READS_REFERENCE[kind]

    @cached_property
    def weights(self) -> Path:
        if self._path.is_file():
            return self._path.absolute()
        usual = self.folder / _WEIGHTS if self._local else hub_file(self.name, _WEIGHTS)
        found = [usual] if usual.is_file() else sorted(usual.parent.glob("*.ckpt"))
        if len(found) > 1:
            raise ModelError(
                f"{usual.parent} holds {len(found)} checkpoints. Give the path of one, such as {found[0]}."
            )
        if not found:
            raise self.not_whole(f"it has no {_WEIGHTS}")
        return found[0].absolute()

    def not_whole(self, cause: str) -> ModelError:
        return ModelError(
            f"{self.name} is not a whole COMET checkpoint: {cause}. Download it again, or give a folder with the "
            f"{_SETTINGS} and {_WEIGHTS} that unbabel-comet wrote."
        )

    def _unsupported(self, kind: str) -> ModelError:
        return ModelError(
            f"{self.name} is a {kind}, and textgauge runs only COMET's regression models, not CometKiwi, XCOMET or "
            "the ranking ones. Name Unbabel/wmt22-comet-da, or Unbabel/wmt20-comet-qe-da to score without a "
            "reference. Scores from unbabel-comet itself can come in as a column."
        )

    def _read_settings(self) -> dict[str, Any]:
        path = self.folder / _SETTINGS
        with reading(path if path.is_file() else self._path):
            if path.is_file():
                return dict(yaml.safe_load(path.read_bytes()) or {})
            return dict(load_pickle(self._path).get("hyper_parameters") or {}) if self._path.is_file() else {}


class CometModel(Model):
    """A checkpoint's encoder, pooling and estimator. `folder` holds the encoder's configuration and tokenizer."""

    def __init__(
        self, files: CometFiles, settings: Mapping[str, Any], tensors: Mapping[str, Tensor], folder: Path
    ) -> None:
        super().__init__(files.name, folder, weights_hash(files.weights), trust_remote_code=False)
        self.name, self.weights_path = files.name, files.weights
        self._encoder_model = settings["encoder_model"]
        self.reconfigure({"model_type": _FAMILIES[self._encoder_model]})
        self._require_fit(tensors)
        self.pooling = Pooling.of(settings, tensors, self.layers)
        self.estimator = Estimator(settings, tensors, self.config["hidden_size"], files.reads_reference)
        self.head_hash = xxhash.xxh3_64_hexdigest(f"{self.pooling.identity} {self.estimator.identity}".encode())[:8]

    @cached_property
    def tokenizer(self) -> Tokenizer:
        borrows = self._encoder_model == "MiniLM" and not (self.folder / "tokenizer.json").is_file()
        folder = _encoder_folder("xlm-roberta-base", self.name) if borrows else self.folder
        with reading(folder, MEND_TOKENIZER):
            tokenizer = Tokenizer(folder, self.config, compose=False)
        tokenizer.limit = self.config["max_position_embeddings"] - _UNUSED_POSITIONS
        return tokenizer

    def _require_fit(self, tensors: Mapping[str, Tensor]) -> None:
        blocks = {found[1] for name in tensors if (found := re.match(rf"{_PREFIX}encoder\.layer\.(\d+)\.", name))}
        sizes = {
            "num_hidden_layers": len(blocks),
            "hidden_size": len(tensors[f"{_PREFIX}encoder.layer.0.output.dense.weight"]),
            "vocab_size": len(tensors[f"{_PREFIX}embeddings.word_embeddings.weight"]),
            "max_position_embeddings": len(tensors[f"{_PREFIX}embeddings.position_embeddings.weight"]),
        }
        wrong = [f"{key}={size}" for key, size in sizes.items() if self.config.get(key) != size]
        if wrong or not self.bert:
            raise ModelError(
                f"{self.folder / 'config.json'} does not describe the encoder of {self.name}, which has "
                f"{', '.join(wrong) or 'the layers of BERT'}. Give encoder= the model that it was trained from."
            )


def get_comet(files: CometFiles, encoder: str | None) -> CometModel:
    """The checkpoint, with the configuration and tokenizer of `encoder` or else of the model that it names."""
    stamp = (files.weights, (status := files.weights.stat()).st_mtime_ns, status.st_size)
    saved = shared("checkpoint", stamp, lambda: load_pickle(files.weights))
    tensors, stored = saved.get("state_dict"), saved.get("hyper_parameters") or files.settings
    if not (isinstance(tensors, dict) and isinstance(stored, dict)):
        raise files.not_whole(f"{files.weights} has no state_dict")
    settings = {key: stored.get(key, default) for key, default in _DEFAULTS.items()}
    if odd := [key for key, value in settings.items() if not isinstance(value, str | int | None)]:
        raise files.not_whole(f"its {odd[0]} is neither a name nor a whole number")
    # This one line of hparams.yaml overrules the checkpoint in unbabel-comet.
    if files.settings.get("layer_transformation") == "sparsemax_patch":
        settings["layer_transformation"] = "softmax"
    if str(settings["encoder_model"]) not in _FAMILIES:
        raise ModelError(
            f"{files.name} has the encoder {settings['encoder_model']!s:.60}. Name a checkpoint with one of: "
            f"{', '.join(_FAMILIES)}."
        )
    named = str(settings["pretrained_model"])
    beside = files.folder / named
    # pathlib's test raises for a name that is too long to be a file's.
    folder = _encoder_folder(encoder or (str(beside) if os.path.isdir(beside) else named), files.name)  # noqa: PTH112
    key = (files.name, files.reads_reference, repr(settings), stamp, stamps(folder))
    try:
        return shared("model", key, lambda: CometModel(files, settings, named_tensors(tensors), folder))
    except KeyError as error:
        raise files.not_whole(f"it has no tensor {error}") from error
    except (TypeError, ValueError) as error:
        raise files.not_whole(first_line(error)) from error


def _encoder_folder(name: str, checkpoint: str) -> Path:
    try:
        return locate(name, with_weights=False)
    except ModelError as error:
        cause = "the hub did not give them" if isinstance(error, DownloadError) else "they are not there"
        raise type(error)(
            f"{checkpoint} needs the config.json and the tokenizer of {name}, and {cause}. Put them in a folder, "
            "and give encoder=FOLDER. Its weights are not needed."
        ) from error
