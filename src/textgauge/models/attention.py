"""Self-attention over texts laid end to end. This is the only part of the encoder that differs by device."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate, groupby

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

Rule = Callable[..., Tensor]
"""Attention within texts of one length, called as `scaled_dot_product_attention` is."""
PLAIN: Rule = scaled_dot_product_attention

Attend = Callable[[Tensor, Rule], Tensor]
"""Queries, keys and values [row, 3, head, size] to the result [row, head, size]. Rows past the texts are filler."""


def plan_attention(lengths: Sequence[int], device: torch.device) -> Attend:
    """The attention for one batch, which every block then uses."""
    if device.type == "cpu":
        return dense_runs(lengths)
    padded, variable = cache(lambda: padded_batch(lengths, device)), cache(lambda: variable_length(lengths, device))

    def attend(qkv: Tensor, rule: Rule) -> Tensor:
        unpadded = rule is PLAIN and _variable_length_works(qkv.device, qkv.dtype, qkv.shape[-1])
        return (variable if unpadded else padded)()(qkv, rule)

    return attend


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
    sizes = torch.tensor(lengths)
    real = torch.arange(max(lengths)) < sizes[:, None]
    rows = ((sizes.cumsum(0) - sizes)[:, None] + torch.arange(max(lengths)) * real).to(device)
    kept, mask = real.flatten().nonzero()[:, 0].to(device), real[:, None, None].to(device)

    def attend(qkv: Tensor, rule: Rule = PLAIN) -> Tensor:
        query, key, value = qkv[rows].permute(2, 0, 3, 1, 4).unbind()
        attended = rule(query, key, value, attn_mask=mask)
        return torch.cat([attended.transpose(1, 2).flatten(0, 1)[kept], qkv[len(kept) :, 2]])

    return attend


def variable_length(lengths: Sequence[int], device: torch.device) -> Attend:
    """One call of FlashAttention with no padding, which needs CUDA and half precision."""
    from torch.nn.attention.varlen import varlen_attn

    starts = torch.tensor([0, *accumulate(lengths)], dtype=torch.int32).to(device)
    tokens, longest = sum(lengths), max(lengths)

    def attend(qkv: Tensor, rule: Rule = PLAIN) -> Tensor:
        query, key, value = qkv[:tokens].unbind(1)
        attended = varlen_attn(query, key, value, starts, starts, longest, longest)
        assert isinstance(attended, Tensor)
        return torch.cat([attended, qkv[tokens:, 2]])

    return attend


@cache
def _variable_length_works(device: torch.device, dtype: torch.dtype, head_size: int) -> bool:
    """It depends on the GPU, the type and PyTorch's version, so it is tried once against the padded call."""
    lengths = [7, 4, 2]
    qkv = torch.randn(16, 3, 2, head_size, generator=torch.Generator().manual_seed(0)).to(device, dtype)
    try:
        found = variable_length(lengths, device)(qkv, PLAIN)
    except (ImportError, RuntimeError, TypeError):
        return False
    return torch.allclose(found, padded_batch(lengths, device)(qkv, PLAIN), atol=0.05)
