"""Self-attention over texts laid end to end, in plain PyTorch. `cuda/kernels.py` has a quicker form."""

from collections.abc import Callable, Sequence
from itertools import groupby

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from textgauge.models.device.transfer import to_device

Rule = Callable[..., Tensor]
"""Attention within texts of one length, called as `scaled_dot_product_attention` is."""
PLAIN: Rule = scaled_dot_product_attention

Attend = Callable[[Tensor, Rule], Tensor]
"""Queries, keys and values [row, 3, head, size] to the result [row, head, size]. Rows past the texts are filler."""


def plan_attention(lengths: Sequence[int], device: torch.device) -> Attend:
    """The attention for one batch, which every block then uses."""
    return dense_runs(lengths) if device.type == "cpu" else padded_batch(lengths, device)


def dense_runs(lengths: Sequence[int]) -> Attend:
    """One unmasked call for each run of equal lengths: no arithmetic is wasted, and calls are cheap on a CPU."""
    runs = [(sum(run), length) for length, run in groupby(lengths)]
    sizes = [rows for rows, _ in runs]

    def attend(qkv: Tensor, rule: Rule = PLAIN) -> Tensor:
        *texts, filler = qkv.float().split([*sizes, len(qkv) - sum(sizes)])
        parts = []
        for run, (_, length) in zip(texts, runs, strict=True):
            query, key, value = run.unflatten(0, (-1, length)).permute(2, 0, 3, 1, 4).unbind()
            parts.append(rule(query, key, value).transpose(1, 2).flatten(0, 1))
        return torch.cat([*parts, filler[:, 2]])

    return attend


def padded_batch(lengths: Sequence[int], device: torch.device) -> Attend:
    """One masked call, in plain PyTorch. Only attention sees the padding."""
    sizes, places = np.array(lengths), np.arange(max(lengths))
    real = places < sizes[:, None]
    arrays = (sizes.cumsum() - sizes)[:, None] + places * real, np.flatnonzero(real), real[:, None, None]
    rows, kept, mask = (to_device(array, device) for array in arrays)

    def attend(qkv: Tensor, rule: Rule = PLAIN) -> Tensor:
        query, key, value = qkv[rows].permute(2, 0, 3, 1, 4).unbind()
        attended = rule(query, key, value, attn_mask=mask)
        return torch.cat([attended.transpose(1, 2).flatten(0, 1)[kept], qkv[len(kept) :, 2]])

    return attend
