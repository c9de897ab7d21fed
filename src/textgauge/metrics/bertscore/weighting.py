"""How much each token counts."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import xxhash
from numpy.typing import NDArray

from textgauge.core.metric import Floats
from textgauge.models.encoder.packed import Packed
from textgauge.models.loading.tokenizer import Ids


class TokenWeights:
    """A weight for each token id."""

    def __init__(self, listed: Mapping[int, float], others: float) -> None:
        self.listed, self.others = listed, others
        # The last entry stands for every id past the listed ones.
        self._table = np.full(max(listed, default=0) + 2, others, dtype=np.float64)
        self._table[list(listed)] = list(listed.values())

    @classmethod
    def equal(cls, markers: Iterable[int]) -> "TokenWeights":
        """Every token counts once, and CLS and SEP not at all."""
        return cls(dict.fromkeys(markers, 0.0), 1.0)

    @classmethod
    def idf(cls, texts: Iterable[Ids]) -> "TokenWeights":
        """A token in c of M texts weighs log((M + 1) / (c + 1))."""
        counts: Counter[int] = Counter()
        total = 0
        for ids in texts:
            counts.update(set(ids.tolist()))
            total += 1
        return cls({token: math.log((total + 1) / (count + 1)) for token, count in counts.items()}, math.log(total + 1))

    def __call__(self, ids: Ids) -> Floats:
        return self._table.take(ids, mode="clip")

    def shares(self, texts: Packed, otherwise: "TokenWeights") -> tuple[Floats, NDArray[np.bool_]]:
        """Each token's share of its text's weight; and which texts weigh nothing, and so are weighed `otherwise`."""
        text = texts.for_each_token(np.arange(len(texts)))
        weights = self(texts.ids)
        totals = np.bincount(text, weights, len(texts))
        weightless = totals == 0
        for fallback in (otherwise, np.ones_like):
            if totals.all():
                break
            weights = np.where(totals[text] == 0, fallback(texts.ids), weights)
            totals = np.bincount(text, weights, len(texts))
        return weights / totals[text], weightless

    @property
    def hash(self) -> str:
        # Rounded, since the last bit of a logarithm differs between platforms.
        return xxhash.xxh3_64_hexdigest(self._table.astype("<f4").tobytes())[:12]
