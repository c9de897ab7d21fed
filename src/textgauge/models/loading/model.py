"""A model on disk: who it is, and its tokenizer. Nothing here loads weights into memory."""

import json
import re
from collections.abc import Mapping
from copy import copy
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xxhash

from textgauge.core.errors import ModelError
from textgauge.models.bleurt.forms import port_settings
from textgauge.models.bleurt.tokenizer import BleurtTokenizer
from textgauge.models.loading.bert_config import bert_config
from textgauge.models.loading.errors import reading
from textgauge.models.loading.hub import KNOWN_WEIGHTS, short_name, spellings
from textgauge.models.loading.tokenizer import MEND_TOKENIZER, Tokenizer, sample_texts
from textgauge.models.loading.weights import read_json, remembered_hash, stamps

if TYPE_CHECKING:
    from textgauge.models.encoder.base import Encoder

LAYER_COUNT_KEYS = ("encoder_layers", "num_encoder_layers", "num_hidden_layers", "n_layers", "num_layers", "n_layer")
_MOST_LAYERS = 1000
_SAYS_NOTHING_OF_STATES = re.compile(r"_.*|transformers_version|architectures|(torch_)?dtype|id2label|label2id")


class Model:
    """The model in `folder`, which the user called `given`."""

    classifies = False
    """Whether transformers is to run it whole, head included."""

    def __init__(self, given: str, folder: Path, weights_hash: str, trust_remote_code: bool) -> None:
        self.given = given
        self.folder = self.weights_path = folder
        self.weights_hash = weights_hash
        self.trust_remote_code = trust_remote_code
        self.config = read_json(folder / "config.json")
        if isinstance(text := self.config.get("text_config"), dict):
            # A model that also reads images, such as Gemma 3, describes its language model apart.
            self.config = text | self.config
        self.reconfigure(port_settings(self.config, folder))
        self.name = KNOWN_WEIGHTS.get(weights_hash) or short_name(Path(given).as_posix())
        counts = [self.config[key] for key in LAYER_COUNT_KEYS if isinstance(self.config.get(key), int)]
        if not counts or not 0 < counts[0] <= _MOST_LAYERS:
            raise ModelError(
                f"{folder / 'config.json'} gives no number of layers from 1 to {_MOST_LAYERS}. "
                "Name a transformer model for text."
            )
        self.layers: int = counts[0]

    def reconfigure(self, changes: Mapping[str, Any]) -> None:
        """Overrule config.json, before anything else of the model is used."""
        with reading(self.folder / "config.json"):
            self.config |= changes
            self.bert = bert_config(self.config)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        with reading(self.folder, MEND_TOKENIZER):
            if self.config.get("model_type") == "bleurt":
                return BleurtTokenizer(self.folder, self.config)
            return Tokenizer(self.folder, self.config, trust_remote_code=self.trust_remote_code)

    @cached_property
    def config_hash(self) -> str:
        """A hash of all that decides the states but the weights: the tokenizer, and the architecture's settings."""
        settings = {key: value for key, value in self.config.items() if not _SAYS_NOTHING_OF_STATES.fullmatch(key)}
        architecture = asdict(self.bert) if self.bert else settings

        def work_out() -> str:
            described = [self.tokenizer.behaviour(), architecture]
            return xxhash.xxh3_64_hexdigest(json.dumps(described, sort_keys=True).encode())

        with reading(self.folder, MEND_TOKENIZER):
            # Listing a large vocabulary takes as long as loading it, so the files that hold it stand in for it.
            samples = [self.tokenizer.wrap(ids).tolist() for ids in self.tokenizer.encode(sample_texts())]
            known = [samples, self.tokenizer.limit, self.tokenizer.markers, architecture]
            return remembered_hash([stamps(self.folder), self.config.get("model_type"), *known], work_out)[:8]

    @cached_property
    def as_classifier(self) -> "Model":
        """The same model, for transformers to run with its head."""
        whole = copy(self)
        whole.classifies, whole.bert = True, None
        return whole

    @cached_property
    def as_bleurt(self) -> "Model":
        """The same model as a BLEURT, for a port that was saved as a plain BERT under a name that does not tell."""
        port = Model(self.given, self.folder, self.weights_hash, trust_remote_code=False)
        port.reconfigure({"model_type": "bleurt"})
        return port

    def require_embedding(self, token: int, vocabulary: float) -> None:
        """Refuse a token's id that is past the model's `vocabulary`."""
        if token >= vocabulary:
            raise ModelError(
                f"The tokenizer of {self.name} gives the id {token}, for which the model has no "
                "embedding. Call resize_token_embeddings after adding tokens, and save the model again."
            )

    def adapt(self, encoder: "Encoder") -> None:
        """Make the changes that training made to the checkpoint. A plain model has none."""

    def is_copy_of(self, hub_name: str) -> bool:
        """Whether the folder is named after that model, where there is no known hash to go by."""
        if hub_name in KNOWN_WEIGHTS.values():
            return False
        folder = self.folder.resolve()
        if folder.parent.name == "snapshots":
            return folder.parent.parent.name in [f"models--{name.replace('/', '--')}" for name in spellings(hub_name)]
        names = {
            re.sub(r"[/_-]+", "-", name) for full in spellings(hub_name) for name in (full, full.rpartition("/")[2])
        }
        return re.sub(r"[_-]+", "-", folder.name) in names
