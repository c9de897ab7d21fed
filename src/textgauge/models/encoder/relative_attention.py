"""DeBERTa's attention, which scores two tokens by their distance as well as their content (He et al., 2021)."""

import math
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import pad

from textgauge.models.encoder.attention import dot_product
from textgauge.models.encoder.float_kernels import Product, onednn_product
from textgauge.models.loading.bert_config import DebertaConfig

# A block of tokens meets only as many distances as the text and the block are long, where a whole text meets twice
# its length.
_BLOCK = 128
# Longer texts go a head at a time. oneDNN compiles a kernel for each shape, so they are padded to a few lengths.
_LEAST_BY_HEAD, _LENGTH_STEP = 256, 64


class Distances:
    """What each distance contributes to one block's attention. It depends on no text, so it is worked out once."""

    def __init__(self, queries: Tensor, keys: Tensor, config: DebertaConfig, longest: int) -> None:
        """`queries` and `keys` are the block's projections of each bucket of distances, as [bucket, width]."""
        self.longest = longest
        self.scale = 1 / math.sqrt(3 * keys.shape[1] / config.heads)
        distances = torch.arange(1 - longest, longest + 1)
        exact = [
            (table[_buckets(signed, config).to(table.device)] * self.scale).unflatten(1, (config.heads, -1))
            for table, signed in ((keys, -distances), (queries, distances))
        ]
        self._tables = {torch.float32: [table.transpose(0, 1).contiguous() for table in exact]}

    def tables(self, dtype: torch.dtype) -> list[Tensor]:
        """What a query and a key are multiplied by, each [head, distance from 1 - longest, size]."""
        if dtype not in self._tables:
            self._tables[dtype] = [table.to(dtype) for table in self._tables[torch.float32]]
        return self._tables[dtype]


class RelativeAttention:
    """One block's attention. Its distances are made when first needed, so that each stream makes its share."""

    def __init__(self, distances: Callable[[], Distances]) -> None:
        self.distances = cache(distances)

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, padding: Tensor | None) -> Tensor:
        length = query.shape[2]
        padded = length + -length % _LENGTH_STEP
        in_blocks = query.is_cpu and not query.requires_grad
        product = onednn_product(query.dtype) if in_blocks else None
        if product and _LEAST_BY_HEAD <= padded <= self.distances().longest:
            real = [length] * len(query) if padding is None else padding.isfinite().sum((1, 2, 3)).tolist()
            texts = zip(query, key, value, real, strict=True)
            return torch.stack([_by_head(*text, padded, self.distances(), product) for text in texts])
        keys, queries = self.distances().tables(query.dtype)
        # A GPU pays for each call, and gradients for each write into a part of a tensor.
        block = _BLOCK if in_blocks else length
        blocks = [slice(start, min(start + block, length)) for start in range(0, length, block)]
        bias = torch.cat([_by_distance(query, keys, rows) for rows in blocks], dim=2)
        for rows in blocks:
            bias[..., rows] += _by_distance(key, queries, rows).transpose(2, 3)
        return dot_product(query, key, value, bias if padding is None else bias + padding, self.distances().scale)


def _by_head(
    query: Tensor, key: Tensor, value: Tensor, real: int, padded: int, distances: Distances, product: Product
) -> Tensor:
    """The attention [head, token, size] of one text with `real` tokens before its padding.

    One head's scores stay in the cache, which halves the time.
    """
    length, middle = query.shape[1], distances.longest
    query, key, value = (pad(x, (0, 0, 0, padded - length)).contiguous() for x in (query, key, value))
    heads = zip(query, key, value.transpose(1, 2).contiguous(), *distances.tables(query.dtype), strict=True)
    attended = []
    for queries, keys, values, for_queries, for_keys in heads:
        scores = product(queries * distances.scale, keys)
        for start in range(0, padded, _BLOCK):
            count = min(_BLOCK, padded - start)
            rows, reach = slice(start, start + count), slice(middle - start - count, middle - start + padded)
            # As in `_by_distance`, each row starts one distance earlier.
            of_queries, of_keys = (
                product(tokens[rows], table[reach]).as_strided((count, padded), (padded + count - 1, 1), count - 1)
                for tokens, table in ((queries, for_queries), (keys, for_keys))
            )
            scores[rows].add_(of_queries)
            scores[:, rows].add_(of_keys.T.contiguous())
        scores[:, real:] = -torch.inf
        attended.append(product(scores.softmax(1), values))
    return torch.stack(attended)[:, :length]


def _by_distance(tokens: Tensor, table: Tensor, rows: slice) -> Tensor:
    """[text, head, i, j]: token i of those rows against the table's entry for j - i."""
    length, count, longest = tokens.shape[2], rows.stop - rows.start, table.shape[1] // 2
    scores = tokens[:, :, rows] @ table[:, longest - rows.stop : longest - rows.start + length].transpose(1, 2)
    # Read as rows that are one shorter, each row starts one distance earlier. No index is needed.
    shifted = scores.flatten(2)[..., count - 1 : -1]
    return shifted.reshape(*scores.shape[:3], length + count - 1)[..., :length]


def _buckets(distances: Tensor, config: DebertaConfig) -> Tensor:
    """Near distances each have a bucket, and far ones share buckets that widen geometrically."""
    near = config.buckets // 2
    # In float32, as the models were trained: float64 would move the edge of a bucket.
    widening = torch.log(distances.abs().clamp_min(near).float() / near) / torch.log(
        torch.tensor((config.farthest - 1) / near, dtype=torch.float32)
    )
    far = (torch.ceil(widening * (near - 1)).long() + near) * distances.sign()
    return (torch.where(distances.abs() <= near, distances, far) + config.buckets).clamp(0, 2 * config.buckets - 1)
