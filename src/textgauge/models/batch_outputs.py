"""Put what a model's batches give back into the order of their texts."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from textgauge.models.encoder.packed import ranges
from textgauge.models.loading.tokenizer import Ids


class BatchOutputs:
    """One output of a model, of which text `i` has `counts[i]` rows. It stays on the device until all is there."""

    def __init__(self, counts: Sequence[int] | Ids) -> None:
        self._counts = np.asarray(counts, dtype=np.int64)
        self._batches: list[tuple[Sequence[int], Tensor]] = []

    def add(self, texts: Sequence[int], rows: Tensor) -> None:
        """Keep the rows of these texts, laid end to end. Any thread may call it."""
        self._batches.append((texts, rows))

    def fetch(
        self, wait: Callable[[], None], then: Callable[[Callable[[], Tensor]], Callable[[], Tensor]]
    ) -> Callable[[], NDArray[Any]]:
        """Queue one copy of them all with a scheduler's `then`, to follow the batches that `wait` waits for.

        The call returned gives the rows of text 0, then those of text 1, and so on.
        """

        def joined() -> Tensor:
            wait()
            return torch.cat([rows for _, rows in self._batches] or [torch.zeros(0)])

        copied = then(joined)

        def in_order() -> NDArray[Any]:
            rows = copied().numpy()
            order = np.array([text for texts, _ in self._batches for text in texts], dtype=np.int64)
            starts = np.empty_like(self._counts)
            starts[order] = self._counts[order].cumsum() - self._counts[order]
            return rows[ranges(starts, self._counts)]

        return in_order
