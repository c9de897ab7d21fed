"""The token similarity matrix, as a picture."""

from collections.abc import Sequence

import numpy as np

from textgauge.core.errors import InputError, StorageError
from textgauge.core.extras import require
from textgauge.core.metric import Floats

_MOST_TOKENS_WITH_NUMBERS = 30
_INCHES_A_TOKEN = 0.65
_MOST_INCHES = 30


def plot_similarities(
    matrix: Floats, rows: Sequence[str], columns: Sequence[str], *, rescaled: bool, path: str
) -> None:
    """Draw the candidate's tokens down the side and the reference's along the foot, as pyplot's current figure."""
    pyplot = require("matplotlib.pyplot", extra="plot")
    if not matrix.size:
        raise InputError("There is nothing to plot, since a text is empty. Give a candidate and a reference.")
    longest = max(matrix.shape)
    cell = min(_INCHES_A_TOKEN, _MOST_INCHES / longest)
    figure, axes = pyplot.subplots(figsize=(3 + cell * len(columns), 2.2 + cell * len(rows)), layout="constrained")
    figure.colorbar(axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1), shrink=0.8)
    style = {"fontsize": min(10, cell * 60), "parse_math": False, "usetex": False}
    axes.set_xticks(range(len(columns)), columns, rotation=45, ha="right", rotation_mode="anchor", **style)
    axes.set_yticks(range(len(rows)), rows, **style)
    axes.set(xlabel="Reference", ylabel="Candidate", title="Token similarity" + (", rescaled" if rescaled else ""))
    axes.grid(False)
    if longest <= _MOST_TOKENS_WITH_NUMBERS:
        for (row, column), value in np.ndenumerate(matrix):
            axes.text(column, row, f"{value:.3f}", ha="center", va="center", color="white" if value > 0.5 else "black")
    if path:
        try:
            figure.savefig(path, dpi=100)
        except (OSError, ValueError) as error:
            raise StorageError(
                f"Cannot save the plot as {path}: {error}. Give a .png file in a folder that exists."
            ) from error
    if pyplot.get_backend().lower() != "agg":
        pyplot.show()
