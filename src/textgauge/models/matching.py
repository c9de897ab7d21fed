"""Each token's best cosine in another text, computed on the device that holds the vectors."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from textgauge.core.metric import Floats
from textgauge.models.hardware import working_on

Pair = tuple[slice, slice]

_CPU_TOKENS = 512
_GPU_TOKENS = 8192


@torch.inference_mode()
def best_matches(vectors: Tensor, pairs: Sequence[Pair]) -> list[tuple[Floats, Floats]]:
    """For each pair of spans of unit vectors [token, layer, width], both sides' best matches [layer, token]."""
    budget = _CPU_TOKENS if vectors.device.type == "cpu" else _GPU_TOKENS
    found = {}
    for group in _groups(pairs, budget):
        first, second = (_rows([pairs[i][side] for i in group], vectors.device) for side in (0, 1))
        with working_on(vectors.device):
            forward, backward = (best.cpu().double().numpy() for best in _match(vectors, first, second, budget))
        for n, i in enumerate(group):
            found[i] = forward[n, :, : _size(pairs[i][0])], backward[n, :, : _size(pairs[i][1])]
    return [found[i] for i in range(len(pairs))]


def _size(span: slice) -> int:
    return int(span.stop - span.start)


def _groups(pairs: Sequence[Pair], budget: int) -> Iterator[list[int]]:
    sizes = [max(map(_size, pair)) for pair in pairs]
    waiting = sorted(range(len(pairs)), key=sizes.__getitem__, reverse=True)
    start = 0
    while start < len(waiting):
        stop = start + max(1, budget // sizes[waiting[start]])
        yield waiting[start:stop]
        start = stop


def _rows(spans: Sequence[slice], device: torch.device) -> Tensor:
    """Each span's rows, padded by repeating its last. A repeat changes no maximum, so no mask is needed."""
    starts, stops = np.array([(span.start, span.stop) for span in spans]).T[:, :, None]
    return torch.from_numpy(np.minimum(starts + np.arange((stops - starts).max()), stops - 1)).to(device)


def _match(vectors: Tensor, first: Tensor, second: Tensor, block: int) -> tuple[Tensor, Tensor]:
    """In blocks, so that two long texts never need their whole matrix of similarities."""

    def gathered(rows: Tensor) -> Tensor:
        return vectors.index_select(0, rows.flatten()).view(*rows.shape, *vectors.shape[1:]).transpose(1, 2)

    forward, backward = (vectors.new_full((len(r), vectors.shape[1], r.shape[1]), -torch.inf) for r in (first, second))
    for rows, best_of_rows in zip(first.split(block, 1), forward.split(block, 2), strict=True):
        left = gathered(rows)
        for columns, best_of_columns in zip(second.split(block, 1), backward.split(block, 2), strict=True):
            similarities = left @ gathered(columns).transpose(2, 3)
            best_of_rows.copy_(torch.maximum(best_of_rows, similarities.amax(3)))
            best_of_columns.copy_(torch.maximum(best_of_columns, similarities.amax(2)))
    return forward, backward
