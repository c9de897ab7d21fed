"""DeBERTa's attention, which scores two tokens by their distance as well as their content (He et al., 2021)."""

import math

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from textgauge.models.bert_config import DebertaConfig


class RelativeAttention:
    """One block's attention. What the distances contribute depends on no text, so it is worked out once."""

    def __init__(self, queries: Tensor, keys: Tensor, config: DebertaConfig, longest: int) -> None:
        """`queries` and `keys` are the block's projections of each bucket of distances, as [bucket, width]."""
        self._longest = longest
        self._scale = 1 / math.sqrt(3 * keys.shape[1] / config.heads)
        distances = torch.arange(1 - longest, longest + 1)
        self._queries, self._keys = (
            (table[_buckets(signed, config).to(table.device)] * self._scale)
            .unflatten(1, (config.heads, -1))
            .permute(1, 2, 0)
            .contiguous()
            for table, signed in ((queries, distances), (keys, -distances))
        )

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None = None) -> Tensor:
        bias = self._by_distance(query, self._keys) + self._by_distance(key, self._queries).transpose(2, 3)
        if attn_mask is not None:
            bias = bias.masked_fill(~attn_mask, -torch.inf)
        return scaled_dot_product_attention(query, key, value, attn_mask=bias, scale=self._scale)

    def _by_distance(self, tokens: Tensor, table: Tensor) -> Tensor:
        """[text, head, i, j]: token i against the table's entry for j - i."""
        length = tokens.shape[2]
        scores = tokens @ table[:, :, self._longest - length : self._longest + length].to(tokens.dtype)
        # Read as rows that are one shorter, each row starts one distance earlier. No index is needed.
        shifted = scores.flatten(2)[..., length - 1 : -1]
        return shifted.reshape(*scores.shape[:3], 2 * length - 1)[..., :length]


def _buckets(distances: Tensor, config: DebertaConfig) -> Tensor:
    """Near distances each have a bucket, and far ones share buckets that widen geometrically."""
    near = config.buckets // 2
    # In float32, as the models were trained: float64 would move the edge of a bucket.
    widening = torch.log(distances.abs().clamp_min(near).float() / near) / torch.log(
        torch.tensor((config.farthest - 1) / near, dtype=torch.float32)
    )
    far = (torch.ceil(widening * (near - 1)).long() + near) * distances.sign()
    return (torch.where(distances.abs() <= near, distances, far) + config.buckets).clamp(0, 2 * config.buckets - 1)
