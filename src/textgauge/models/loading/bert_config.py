"""Which models our own encoder can run, and what it needs from their configuration."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

COUNTS_POSITIONS_FROM_PADDING = ("roberta", "xlm-roberta", "camembert", "mpnet", "longformer", "data2vec-text")
_FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta", "camembert", "deberta-v2", "bleurt")
_ACTIVATIONS = {"gelu": "gelu", "gelu_new": "gelu_tanh", "gelu_pytorch_tanh": "gelu_tanh", "relu": "relu"}
_LEAST = {
    **dict.fromkeys(("vocab_size", "hidden_size", "num_attention_heads", "n_heads", "max_position_embeddings"), 1),
    **dict.fromkeys(("position_buckets", "max_relative_positions"), -1),
    "type_vocab_size": 0,
}


@dataclass(frozen=True)
class BertConfig:
    """The settings that affect an encoder's output."""

    distilled: bool
    heads: int
    epsilon: float
    activation: str
    padding_id: int | None
    """The padding token's id, for a model that counts positions from it, as RoBERTa does."""


@dataclass(frozen=True)
class DebertaConfig(BertConfig):
    """The settings of DeBERTa-v3, which has no positions, only distances."""

    buckets: int
    farthest: int


def bert_config(config: Mapping[str, Any]) -> BertConfig | None:
    """The settings for our encoder, or None unless it computes what the model's own code would.

    It raises ValueError for a value that no model can have.
    """
    kind = config.get("model_type")
    distilled = kind == "distilbert"
    activation = _ACTIVATIONS.get(str(config.get("activation" if distilled else "hidden_act", "gelu")))
    if (
        kind not in _FAMILIES
        or config.get("position_embedding_type", "absolute") != "absolute"
        or not activation
        or any(config.get(key) for key in ("is_decoder", "auto_map", "pruned_heads", "quantization_config"))
    ):
        return None
    _require_sizes(config, _LEAST | ({"pad_token_id": 0} if kind in COUNTS_POSITIONS_FROM_PADDING else {}))
    if kind == "deberta-v2":
        return _deberta_config(config, activation)
    return BertConfig(
        distilled=distilled,
        heads=config.get("n_heads" if distilled else "num_attention_heads", 12),
        epsilon=config.get("layer_norm_eps", 1e-12),
        # In BLEURT, gelu means the tanh approximation.
        activation="gelu_tanh" if (kind, activation) == ("bleurt", "gelu") else activation,
        padding_id=config.get("pad_token_id", 1) if kind in COUNTS_POSITIONS_FROM_PADDING else None,
    )


def _require_sizes(config: Mapping[str, Any], least: Mapping[str, int]) -> None:
    if "vocab_size" not in config:
        raise ValueError("it has no vocab_size")
    for key in least:
        if key in config and not (isinstance(config[key], int) and config[key] >= least[key]):
            raise ValueError(f"its {key} is {config[key]!r}, and not a whole number from {least[key]} up")
    if not (isinstance(epsilon := config.get("layer_norm_eps", 0), int | float) and 0 <= epsilon < 1):
        raise ValueError(f"its layer_norm_eps is {epsilon!r}, and not a small number")


def _deberta_config(config: Mapping[str, Any], activation: str) -> DebertaConfig | None:
    """A DeBERTa's settings, or None unless it is laid out as the v3 models are."""
    terms = config.get("pos_att_type") or ()
    width, heads = config.get("hidden_size", 0), config.get("num_attention_heads", 24)
    if not (
        all(config.get(key) for key in ("relative_attention", "share_att_key"))
        and sorted(terms.split("|") if isinstance(terms, str) else terms) == ["c2p", "p2c"]
        and config.get("norm_rel_ebd") == "layer_norm"
        and config.get("position_buckets", 0) > 1
        and not (config.get("position_biased_input", True) or config.get("conv_kernel_size"))
        and config.get("embedding_size", width) == config.get("attention_head_size", width // heads) * heads == width
    ):
        return None
    farthest = config.get("max_relative_positions", 0)
    return DebertaConfig(
        distilled=False,
        heads=heads,
        epsilon=config.get("layer_norm_eps", 1e-7),
        activation=activation,
        padding_id=None,
        buckets=config["position_buckets"],
        farthest=farthest if farthest > 0 else config.get("max_position_embeddings", 512),
    )
