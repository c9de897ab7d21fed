"""What every encoder offers: unpadded tokens in, hidden states out, through products whose kernels can be swapped."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from textgauge.models.encoder.float_kernels import FloatKernel, Kernel, Parameters
from textgauge.models.encoder.packed import Packed
from textgauge.models.loading.tokenizer import Ids


def filler_rows(rows: int) -> int:
    """How many rows to add to a product's input.

    oneDNN compiles and keeps a few megabytes for each number of rows that it meets, so there must be few. And MKL
    has other kernels for fewer than 16, which would round a text differently alone and in company.
    """
    return -rows % (16 if rows <= 64 else 32 if rows <= 192 else 64)


class Linear:
    """One of the model's linear layers. Its kernel, fp32 unless another is chosen, is made when first called."""

    def __init__(self, read: Callable[[], Parameters], device: torch.device) -> None:
        self.read = read
        self._lock = threading.Lock()
        self.use(lambda: FloatKernel(self.read(), torch.float32, device))

    def use(self, make: Callable[[], Kernel]) -> None:
        self._make: Callable[[], Kernel] | None = make

    def kernel(self) -> Kernel:
        with self._lock:
            if self._make:
                self._kernel, self._make = self._make(), None
        return self._kernel

    def __call__(self, x: Tensor) -> Tensor:
        return self.kernel()(x)


class Encoder(ABC):
    """A model's embeddings and first `depth` blocks. Several threads may call it at once.

    On a CPU it gives a text the same bits in any batch. Cheap arithmetic depends on that, since rounding between
    products turns a difference in the last bit into a visible one.
    """

    depth: int
    width: int
    device: torch.device
    products: list[Linear]
    tunable: list[Linear]
    """Those that training may change."""
    types: Tensor | None = None
    """The embedding of each token type, where training may replace it."""
    settled = False
    """Whether its kernels are final, so that a GPU may fuse the passes around them and record graphs."""
    bf16_attention = False
    """Whether our own encoder computes attention in bf16 on a CPU."""
    cpu_batch_tokens = 768
    int8_batch_tokens = 512
    """Fewer would wait on reading the weights, and more would push the passes around each product out of cache."""

    @abstractmethod
    def __call__(self, texts: Sequence[Ids], every_layer: bool = False) -> Tensor:
        """States [token, layer, width] in fp32, for texts sorted longest first and laid end to end.

        The one layer is the last, or with `every_layer` they run from the embeddings to the last.
        """

    def layer_by_layer(self, texts: Sequence[Ids]) -> Iterator[Tensor]:
        """The states [token, width] of the embeddings, then of each block, for a caller that need not hold them all."""
        yield from self(texts, every_layer=True).unbind(1)

    def read_out(self, texts: Sequence[Ids]) -> Tensor:
        """One vector for each text, in fp32: the last state of its first token."""
        return self(texts)[Packed.of(texts).starts.tolist(), 0]

    def shape_for(self, length: int) -> int:
        """Texts for which this is the same make one pass through the model together."""
        return 0
