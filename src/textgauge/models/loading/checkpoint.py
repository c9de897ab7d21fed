"""The weights that our encoder reads, checked for their shapes before any is used."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from textgauge.models.loading.errors import unfit
from textgauge.models.loading.weights import Shape, Weights

WORDS = "embeddings.word_embeddings.weight"


class Checkpoint:
    """Weights by their names in the bare model, whatever prefix and spelling they were saved with."""

    def __init__(self, path: Path) -> None:
        self._weights = Weights(path)
        prefix = next((name.removesuffix(WORDS) for name in self._weights.names if name.endswith(WORDS)), "")
        self._saved_as = {
            name.removeprefix(prefix).replace(".gamma", ".weight").replace(".beta", ".bias"): name
            for name in self._weights.names
        }

    def which(self, layers: Sequence[str]) -> str | None:
        """The first of these layers that it has."""
        return next((name for name in layers if f"{name}.weight" in self._saved_as), None)

    def matrix(self, name: str, least_rows: int = 1) -> Shape:
        """The shape of a weight that decides the shapes of others."""
        shape = self._shape(name)
        if len(shape) != 2 or shape[0] < least_rows or not shape[1]:
            raise unfit(self._weights.folder, f"{name} has the shape {shape}, and not {least_rows} rows")
        return shape

    def layer(self, name: str, shape: Shape) -> tuple[str, str]:
        """The names of a layer's weight, which has this shape, and of its bias."""
        return self.require(f"{name}.weight", shape), self.require(f"{name}.bias", shape[:1])

    def require(self, name: str, shape: Shape) -> str:
        if self._shape(name) != shape:
            raise unfit(self._weights.folder, f"{name} has the shape {self._shape(name)}, and not {shape}")
        return name

    def raw(self, name: str) -> Tensor:
        tensor = self._weights[self._saved_as[name]].detach()
        if not tensor.is_floating_point():
            raise unfit(self._weights.folder, f"{name} is in {tensor.dtype}, with nothing to say how it was quantised")
        return tensor

    def __getitem__(self, name: str) -> Tensor:
        return self.raw(name).float()

    def _shape(self, name: str) -> Shape:
        if name not in self._saved_as:
            raise unfit(self._weights.folder, f"there is no {name}")
        return self._weights.shapes[self._saved_as[name]]
