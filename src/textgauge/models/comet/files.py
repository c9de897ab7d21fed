"""Find a COMET checkpoint, and tell its kind before its weights are fetched."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from textgauge.core.errors import ModelError
from textgauge.core.files import user_path
from textgauge.models.loading.errors import reading
from textgauge.models.loading.hub import hub_file, is_hub_name
from textgauge.models.loading.weights import load_pickle

_READS_REFERENCE = {"regression_metric": True, "referenceless_regression_metric": False}
_RELEASED = re.compile(r"((wmt|eamt)\d\d-comet[\w-]*|XCOMET-\w+)(@.+)?")
_UNIFIED = re.compile(r"(?i)Unbabel/(wmt\d\d-)?(cometkiwi|xcomet|unite)")
_SETTINGS, _WEIGHTS = "hparams.yaml", "checkpoints/model.ckpt"


class CometFiles:
    """`name` is a hub name, a model's folder, or the path of its weights."""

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
            raise self.foreign(f"no {_SETTINGS} gives its class_identifier")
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
            raise self.foreign(f"it has no {_WEIGHTS}")
        return found[0].absolute()

    def foreign(self, cause: str) -> ModelError:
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
