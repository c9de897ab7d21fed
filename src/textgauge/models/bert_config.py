"""Which models our own encoder can run, and what it needs from their configuration."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_COUNTS_POSITIONS_FROM_PADDING = ("roberta", "xlm-roberta", "camembert")
_ACTIVATIONS = {"gelu": "gelu", "gelu_new": "gelu_tanh", "gelu_pytorch_tanh": "gelu_tanh", "relu": "relu"}


@dataclass(frozen=True)
class BertConfig:
    """All that decides the states, beside the weights."""

    distilled: bool
    heads: int
    epsilon: float
    activation: str
    padding_id: int | None
    """Where positions are counted from it, as in RoBERTa."""


def bert_config(config: Mapping[str, Any]) -> BertConfig | None:
    """None unless our encoder computes what the model's own code would."""
    kind = config.get("model_type")
    distilled = kind == "distilbert"
    activation = _ACTIVATIONS.get(str(config.get("activation" if distilled else "hidden_act", "gelu")))
    if (
        kind not in ("bert", "distilbert", *_COUNTS_POSITIONS_FROM_PADDING)
        or config.get("position_embedding_type", "absolute") != "absolute"
        or not activation
        or any(config.get(key) for key in ("is_decoder", "auto_map", "pruned_heads", "quantization_config"))
    ):
        return None
    return BertConfig(
        distilled=distilled,
        heads=config.get("n_heads" if distilled else "num_attention_heads", 12),
        epsilon=config.get("layer_norm_eps", 1e-12),
        activation=activation,
        padding_id=config.get("pad_token_id", 1) if kind in _COUNTS_POSITIONS_FROM_PADDING else None,
    )
