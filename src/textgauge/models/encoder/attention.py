"""Self-attention over texts laid end to end, in plain PyTorch. `cuda/kernels.py` has a quicker form for GPUs."""

from collections.abc import Callable, Sequence
from itertools import accumulate, groupby

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from textgauge.models.device.transfer import to_device

Rule = Callable[[Tensor, Tensor, Tensor, Tensor | None], Tensor]
"""Attention within texts of one length: queries, keys and values [text, head, token, size], and a bias for scores."""

Attend = Callable[[Tensor, Rule], Tensor]
"""Queries, keys and values [row, 3, head, size] to the result [row, head, size]. Rows past the texts are filler."""

# oneDNN compiles a kernel for each shape, so texts in bf16 are padded to a few lengths. Short ones gain nothing.
_BF16_STEP, _LEAST_BF16_TOKENS = 16, 24
_SCORES_IN_CACHE = 1 << 18


def dot_product(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, scale: float | None = None) -> Tensor:
    """The usual rule, scaled dot-product attention."""
    if not (query.is_cpu and query.dtype == torch.bfloat16 and bias is not None):
        return scaled_dot_product_attention(query, key, value, attn_mask=bias, scale=scale)
    # On a CPU, PyTorch's fused kernel is no quicker in bf16 than in fp32, while oneDNN's products and softmax are.
    texts, heads, length, size = query.shape
    at_once = max(1, _SCORES_IN_CACHE // length**2)
    by_head = (x.flatten(0, 1).split(at_once) for x in (query, key, value, bias.expand(texts, heads, -1, -1)))
    parts = []
    for queries, keys, values, biases in zip(*by_head, strict=True):
        scores = torch.baddbmm(biases, queries, keys.mT, alpha=scale or size**-0.5)
        parts.append(torch.bmm(scores.to_mkldnn().softmax(2).to_dense(), values))
    return (parts[0] if len(parts) == 1 else torch.cat(parts)).view(query.shape)


def plan_attention(lengths: Sequence[int], device: torch.device) -> Attend:
    """The attention for one batch, sorted longest first, which every block then uses."""
    return dense_runs(lengths) if device.type == "cpu" else padded_batch(lengths, device)


def dense_runs(lengths: Sequence[int]) -> Attend:
    """One unmasked call for each run of equal lengths: no arithmetic is wasted, and calls are cheap on a CPU."""
    runs = [(sum(run), length) for length, run in groupby(lengths)]
    sizes = [rows for rows, _ in runs]

    def attend(qkv: Tensor, rule: Rule = dot_product) -> Tensor:
        *texts, filler = qkv.float().split([*sizes, len(qkv) - sum(sizes)])
        parts = []
        for run, (_, length) in zip(texts, runs, strict=True):
            query, key, value = run.unflatten(0, (-1, length)).permute(2, 0, 3, 1, 4).unbind()
            parts.append(rule(query, key, value, None).transpose(1, 2).flatten(0, 1))
        return torch.cat([*parts, filler[:, 2]])

    return attend


def bf16_runs(lengths: Sequence[int]) -> Attend:
    """On a CPU in bf16, one masked call for each run of texts that are padded to the same length.

    A text's padding follows from its own length, so its result does not depend on its batch.
    """
    long = [length for length in lengths if length >= _LEAST_BF16_TOKENS]
    places = [slice(stop - length, stop) for length, stop in zip(long, accumulate(long), strict=True)]
    runs = [_PaddedRun(list(run), padded) for padded, run in groupby(places, key=_padded_length)]
    rest, attend_short = slice(sum(long), None), dense_runs(lengths[len(long) :])

    def attend(qkv: Tensor, rule: Rule = dot_product) -> Tensor:
        attended = torch.empty_like(qkv[:, 2])
        for run in runs:
            run.attend(qkv, rule, attended)
        attended[rest] = attend_short(qkv[rest], rule)
        return attended

    return attend


def _padded_length(rows: slice) -> int:
    length: int = rows.stop - rows.start
    return length + -length % _BF16_STEP


class _PaddedRun:
    """Texts of one padded length, with a buffer for their queries, keys and values that every block reuses."""

    def __init__(self, places: Sequence[slice], padded: int) -> None:
        self._places, self._lengths = places, [rows.stop - rows.start for rows in places]
        self._padding = _hiding(np.arange(padded) >= np.array(self._lengths)[:, None], torch.device("cpu")).bfloat16()
        self._buffer: Tensor | None = None

    def attend(self, qkv: Tensor, rule: Rule, attended: Tensor) -> None:
        if self._buffer is None:
            shape = 3, len(self._places), qkv.shape[2], self._padding.shape[3], qkv.shape[3]
            self._buffer = torch.zeros(shape, dtype=torch.bfloat16)
        for text, rows, length in zip(self._buffer.permute(1, 3, 0, 2, 4), self._places, self._lengths, strict=True):
            text[:length] = qkv[rows]
        query, key, value = self._buffer
        results = rule(query, key, value, self._padding).transpose(1, 2)
        for text, rows, length in zip(results, self._places, self._lengths, strict=True):
            attended[rows] = text[:length]


def padded_batch(lengths: Sequence[int], device: torch.device) -> Attend:
    """One masked call for the whole batch. Only attention sees the padding."""
    sizes, places = np.array(lengths), np.arange(max(lengths))
    real = places < sizes[:, None]
    rows = to_device((sizes.cumsum() - sizes)[:, None] + np.where(real, places, 0), device)
    kept, padding = to_device(np.flatnonzero(real), device), _hiding(~real, device)

    def attend(qkv: Tensor, rule: Rule = dot_product) -> Tensor:
        query, key, value = qkv[rows].permute(2, 0, 3, 1, 4).unbind()
        attended = rule(query, key, value, padding.to(qkv.dtype))
        return torch.cat([attended.transpose(1, 2).flatten(0, 1)[kept], qkv[len(kept) :, 2]])

    return attend


def _hiding(padding: NDArray[np.bool_], device: torch.device) -> Tensor:
    """The bias [text, 1, 1, token] that keeps attention off the tokens marked in `padding` [text, token]."""
    return to_device(np.where(padding, -np.inf, 0).astype(np.float32)[:, None, None], device)
