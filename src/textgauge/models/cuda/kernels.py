"""Triton kernels for the passes between matrix products. Only `fused.py` imports it, once it needs Triton."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from textgauge.models.cuda.split import BALANCE, TAIL
from textgauge.models.encoder.attention import Attend, Rule, dot_product
from textgauge.models.encoder.relative_attention import RelativeAttention

_SPLIT_BLOCK = 1024
# Rows in a tile of attention, and warps for it, by the bytes of a number. Picking distances is quickest in small tiles.
_TILES = {2: (64, 4), 4: (32, 2)}
_RELATIVE_TILE = 16, 2


def add_norm(y: Tensor, x: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
    """The layer norm of `x + y`, in fp32."""
    rows, width = x.shape
    out, block = torch.empty_like(x), triton.next_power_of_2(width)
    _add_norm[(rows,)](y, x, weight, bias, out, epsilon, width, block, num_warps=max(1, min(8, block // 256)))
    return out


def split(x: Tensor, gelu: bool = False) -> Tensor:
    """As `split.split_rows`, after an exact GELU if asked."""
    rows, width = x.shape
    out = torch.empty(rows, 3 * width + TAIL, dtype=torch.float16, device=x.device)
    _split[rows, triton.cdiv(width, _SPLIT_BLOCK)](x.contiguous(), out, width, gelu, BALANCE, TAIL, _SPLIT_BLOCK)
    return out


def attention(bounds: Tensor) -> Attend:
    """Attention with no padding. `bounds` [2, row] has the first row of each row's text, and the one after its last."""

    def attend(qkv: Tensor, rule: Rule = dot_product) -> Tensor:
        rows, _, heads, size = qkv.shape
        out = qkv.new_empty(rows, heads, size)
        relative = rule.distances() if isinstance(rule, RelativeAttention) else None
        keys, queries = relative.tables(qkv.dtype) if relative else (qkv, qkv)
        tile, warps = _RELATIVE_TILE if relative else _TILES[qkv.element_size()]
        _attention[triton.cdiv(rows, tile), heads](
            *(qkv, bounds[0], bounds[1], keys, queries, out, rows),
            scale=relative.scale if relative else size**-0.5,
            longest=relative.longest if relative else 0,
            heads=heads,
            size=size,
            padded=max(16, triton.next_power_of_2(size)),
            tile=tile,
            num_warps=warps,
            num_stages=1,
        )
        return out

    return attend


@triton.jit
def _add_norm(
    y: tl.tensor,
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    epsilon: tl.tensor,
    width: tl.constexpr,
    block: tl.constexpr,
) -> None:
    column = tl.arange(0, block)
    at, real = tl.program_id(0).to(tl.int64) * width + column, column < width
    total = tl.load(x + at, real, 0.0) + tl.load(y + at, real, 0.0).to(tl.float32)
    centred = tl.where(real, total - tl.sum(total, 0) / width, 0.0)
    normed = centred / tl.sqrt_rn(tl.sum(centred * centred, 0) / width + epsilon)
    tl.store(out + at, normed * tl.load(weight + column, real) + tl.load(bias + column, real), real)


@triton.jit
def _split(
    x: tl.tensor,
    out: tl.tensor,
    width: tl.constexpr,
    gelu: tl.constexpr,
    balance: tl.constexpr,
    tail: tl.constexpr,
    block: tl.constexpr,
) -> None:
    row, column = tl.program_id(0).to(tl.int64), tl.program_id(1) * block + tl.arange(0, block)
    real, start = column < width, out + row * (3 * width + tail)
    value = tl.load(x + row * width + column, real, 0.0).to(tl.float32)
    if gelu:
        value = 0.5 * value * (1.0 + tl.erf(value * 0.7071067811865476))
    high = value.to(tl.float16).to(tl.float32)
    tl.store(start + column, ((value - high) * balance).to(tl.float16), real)
    tl.store(start + width + column, (high * (1.0 / balance)).to(tl.float16), real)
    tl.store(start + 2 * width + column, high.to(tl.float16), real)
    if tl.program_id(1) == 0:
        place = tl.arange(0, tail)
        tl.store(start + 3 * width + place, tl.where(place == 0, 1.0, tl.where(place == 1, 1.0 / balance, 0.0)))


@triton.jit(do_not_specialize=["rows"])
def _attention(
    qkv: tl.tensor,
    firsts: tl.tensor,
    stops: tl.tensor,
    by_key_distance: tl.tensor,
    by_query_distance: tl.tensor,
    out: tl.tensor,
    rows: tl.tensor,
    scale: tl.tensor,
    longest: tl.constexpr,
    heads: tl.constexpr,
    size: tl.constexpr,
    padded: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    """A tile of rows, whichever texts they are in, against every key of those texts, with a running softmax."""
    begin, head = tl.program_id(0) * tile, tl.program_id(1)
    place, channel = tl.arange(0, tile), tl.arange(0, padded)[None, :]
    row = tl.minimum(begin + place, rows - 1)
    first, stop = tl.load(firsts + row).to(tl.int32), tl.load(stops + row).to(tl.int32)
    own, stride = qkv + head * size + channel, 3 * heads * size
    query = tl.load(own + row.to(tl.int64)[:, None] * stride, channel < size, 0.0)

    peak = tl.full([tile], -1e30, tl.float32)
    total, weighted = tl.zeros([tile], tl.float32), tl.zeros([tile, padded], tl.float32)
    start, end = tl.min(first, 0), tl.max(stop, 0)
    while start < end:
        column = start + place
        at = own + tl.minimum(column, end - 1).to(tl.int64)[:, None] * stride
        key, value = (
            tl.load(at + heads * size, channel < size, 0.0),
            tl.load(at + 2 * heads * size, channel < size, 0.0),
        )
        score = tl.dot(query, tl.trans(key), input_precision="tf32x3") * scale
        if longest:
            # The tile has 2 * tile - 1 distances. Score every query and key against each, and pick each pair's own.
            distance = (start - begin - tile + 1 + tl.arange(0, 2 * tile))[:, None]
            known = (distance > -longest) & (distance < longest) & (channel < size)
            zero, pick = (head * 2 * longest + longest - 1) * size + channel, place[None, :] - place[:, None] + tile - 1
            ahead = tl.load(by_key_distance + zero + distance * size, known, 0.0)
            score += tl.gather(tl.dot(query, tl.trans(ahead), input_precision="tf32x3"), pick, 1)
            behind = tl.load(by_query_distance + zero - distance * size, known, 0.0)
            score += tl.gather(tl.dot(behind, tl.trans(key), input_precision="tf32x3"), pick, 0)
        same_text = (column[None, :] >= first[:, None]) & (column[None, :] < stop[:, None])
        score = tl.where(same_text, score, -float("inf"))
        higher = tl.maximum(peak, tl.max(score, 1))
        share, decay = tl.exp(score - higher[:, None]), tl.exp(peak - higher)
        total = total * decay + tl.sum(share, 1)
        weighted = weighted * decay[:, None] + tl.dot(share.to(value.dtype), value, input_precision="tf32x3")
        peak, start = higher, start + tile
    target = out + (row.to(tl.int64)[:, None] * heads + head) * size + channel
    tl.store(target, weighted / total[:, None], ((begin + place)[:, None] < rows) & (channel < size))
