"""Each token's best cosine in another text, computed on the device that holds the vectors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from textgauge.core.metric import Floats
from textgauge.models.device.hardware import working_on
from textgauge.models.device.transfer import to_device
from textgauge.models.encoder.packed import ranges
from textgauge.models.loading.tokenizer import Ids

# The numbers that one side of a group of pairs may hold, which on a CPU must fit in its cache; and the tokens of one
# text that are matched at once, so that two long texts never need their whole matrix of cosines.
_CPU_LIMITS = 1 << 19, 512
_GPU_LIMITS = 1 << 25, 4096
_COSINES_AT_ONCE = 1 << 23


class Embedded(NamedTuple):
    """The vectors [row, layer, width] of some texts, and each text's rows in them."""

    vectors: Tensor
    starts: Ids
    sizes: Ids

    def of(self, text: int) -> Tensor:
        return self.vectors[self.starts[text] : self.starts[text] + self.sizes[text]]


@torch.inference_mode()
def mean_best_cosines(texts: Embedded, pairs: Ids, weights: Floats) -> Tensor:
    """For pairs [pair, 2] of texts, each side's weighted sum of its tokens' best cosines in the other [pair, layer, 2].

    `weights` has one for each token of the texts, laid end to end. Nothing here waits for the device.
    """
    vectors, device = texts.vectors, texts.vectors.device
    numbers, block = _CPU_LIMITS if device.type == "cpu" else _GPU_LIMITS
    by_row = np.zeros(len(vectors), np.float32 if device.type == "mps" else np.float64)
    by_row[ranges(texts.starts, texts.sizes)] = weights
    weight = to_device(by_row, device)

    order = np.argsort(-texts.sizes[pairs].max(1), kind="stable")
    sizes = texts.sizes[pairs[order]]
    spans = to_device(np.stack([texts.starts[pairs[order]], sizes]).transpose(2, 0, 1)[..., None].copy(), device)
    sums = weight.new_empty(len(pairs), vectors.shape[1], 2)
    for group in _groups(sizes.max(1), numbers // (vectors.shape[1] * vectors.shape[2])):
        rows, shares = [], []
        for (start, size), longest in zip(spans[:, :, group], sizes[group].max(0).tolist(), strict=True):
            # A text is padded by repeating its last row, which changes no maximum.
            place = torch.arange(longest, device=device)
            rows.append(start + torch.minimum(place, size - 1))
            shares.append(weight[rows[-1]] * (place < size))
        for side, best in enumerate(_best_cosines(vectors, rows[0], rows[1], block)):
            sums[group, :, side] = (best * shares[side][:, None]).sum(2)
    return sums[to_device(np.argsort(order), device)]


@torch.inference_mode()
def nearest(first: Tensor, second: Tensor) -> list[tuple[Floats, Ids]]:
    """For each of two texts' unit vectors [token, width], its tokens' best cosines in the other, and their places."""
    block = max(16, _COSINES_AT_ONCE // len(second))
    with working_on(first.device):
        cosines = (rows @ second.T for rows in first.split(block))
        forward, backward = zip(*((some.max(1), some.max(0)) for some in cosines), strict=True)
        best, winner = torch.stack([values for values, _ in backward]).max(0)
        places = torch.stack([places for _, places in backward]).gather(0, winner[None])[0] + winner * block
        sides = [torch.cat(parts) for parts in zip(*forward, strict=True)], (best, places)
    return [(values.cpu().numpy().astype(np.float64), places.cpu().numpy()) for values, places in sides]


def _groups(lengths: Ids, tokens: int) -> Iterator[slice]:
    """Runs of pairs, which are sorted longest first, that have about that many tokens a side once padded."""
    start = 0
    while start < len(lengths):
        stop = start + max(1, tokens // int(lengths[start]))
        yield slice(start, stop)
        start = stop


def _best_cosines(vectors: Tensor, first: Tensor, second: Tensor, block: int) -> tuple[Tensor, Tensor]:
    """For both sides' rows [pair, token], the best cosines [pair, layer, token]."""

    def gathered(rows: Tensor) -> Tensor:
        return vectors.index_select(0, rows.flatten()).view(*rows.shape, *vectors.shape[1:]).transpose(1, 2)

    forward, backward = (vectors.new_full((len(r), vectors.shape[1], r.shape[1]), -torch.inf) for r in (first, second))
    for rows, best_of_rows in zip(first.split(block, 1), forward.split(block, 2), strict=True):
        left = gathered(rows)
        for columns, best_of_columns in zip(second.split(block, 1), backward.split(block, 2), strict=True):
            similarities = left @ gathered(columns).transpose(2, 3)
            torch.maximum(best_of_rows, similarities.amax(3), out=best_of_rows)
            torch.maximum(best_of_columns, similarities.amax(2), out=best_of_columns)
    return forward, backward
