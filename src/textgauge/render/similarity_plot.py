"""The token similarity matrix, as a picture."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from textgauge.core.errors import InputError, StorageError, TextgaugeWarning
from textgauge.core.explanation import Similarities
from textgauge.core.extras import require
from textgauge.core.metric import Floats
from textgauge.core.outputs import write_output
from textgauge.core.printable import printable

_MOST_TOKENS_WITH_NUMBERS = 30
_MOST_LABELS = 200
_LONGEST_LABEL = 24
_INCHES_A_NUMBER, _INCHES_A_SHADE = 0.65, 0.22
_MOST_INCHES = 30


def plot_similarities(
    matrix: Floats, rows: Sequence[str], columns: Sequence[str], *, rescaled: bool, path: str, overwrite: bool = False
) -> None:
    """Draw the candidate's tokens down the side and the reference's along the foot, as pyplot's current figure."""
    pyplot = require("matplotlib.pyplot", extra="plot")
    title = "Token similarity" + (", rescaled" if rescaled else "")
    figure = _draw(pyplot.figure, Similarities(matrix, rows, columns), title, "Reference")
    if path:
        # As matplotlib names a file that has no suffix.
        file = Path(path if Path(path).suffix else f"{path}.png")
        with _saving(path):
            write_output(file, partial(figure.savefig, dpi=100, format=file.suffix[1:].lower()), overwrite)
    if pyplot.get_backend().lower() != "agg":
        pyplot.show()


def save_similarities(
    similarities: Similarities, *, title: str, across: str, path: Path, overwrite: bool = False
) -> None:
    """The same as a PNG, leaving pyplot alone."""
    figure = _draw(require("matplotlib.figure", extra="plot").Figure, similarities, title, across)
    with _saving(path):
        write_output(path, partial(figure.savefig, dpi=100, format="png"), overwrite)


def _draw(new_figure: Any, similarities: Similarities, title: str, across: str) -> Any:
    matrix, rows, columns = similarities
    if not matrix.size:
        raise InputError("There is nothing to plot, since a text is empty. Give a candidate and a reference.")
    longest = max(matrix.shape)
    numbered, step = longest <= _MOST_TOKENS_WITH_NUMBERS, -(-longest // _MOST_LABELS)
    cell = _INCHES_A_NUMBER if numbered else min(_INCHES_A_SHADE, _MOST_INCHES / longest)
    figure = new_figure(figsize=(3 + cell * len(columns), 2.2 + cell * len(rows)), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1), shrink=0.8)
    down, along = ([printable(token)[:_LONGEST_LABEL] for token in tokens[::step]] for tokens in (rows, columns))
    fonts = _fonts_for("".join([*down, *along]))
    style = {"fontsize": min(10, cell * step * 60), "fontfamily": fonts, "parse_math": False, "usetex": False}
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if numbered else {"rotation": 90}
    axes.set_xticks(range(0, len(columns), step), along, **slant, **style)
    axes.set_yticks(range(0, len(rows), step), down, **style)
    axes.set(xlabel=across, ylabel="Candidate", title=title + (f"; one token in {step} is named" if step > 1 else ""))
    axes.grid(False)
    if numbered:
        for (row, column), value in np.ndenumerate(matrix):
            axes.text(column, row, f"{value:.3f}", ha="center", va="center", color="white" if value > 0.5 else "black")
    return figure


def _fonts_for(text: str) -> list[str]:
    """The default font, then installed ones for the characters that it lacks."""
    from matplotlib import font_manager, rcParams

    def lacking(path: str, characters: set[str]) -> set[str]:
        font = font_manager.get_font(path)
        return {character for character in characters if not font.get_char_index(ord(character))}

    families = list(rcParams["font.family"])
    left = lacking(font_manager.findfont(font_manager.FontProperties()), set("".join(text.split())))
    plain = [f for f in font_manager.fontManager.ttflist if f.style == "normal" and f.weight == 400]
    # The last resort has a box for every character.
    for font in sorted(plain, key=lambda font: ("Sans" not in font.name, font.name)):
        if left and "Last Resort" not in font.name and Path(font.fname).is_file():
            still = lacking(font.fname, left)
            if still != left:
                families.append(font.name)
            left = still
    if left:
        warnings.warn(
            f"No installed font has {' '.join(sorted(left)[:5])}, so the picture shows boxes. Install the Noto "
            "fonts, or save as .html.",
            TextgaugeWarning,
            stacklevel=2,
        )
    return families


@contextmanager
def _saving(path: str | Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            yield
    except (OSError, ValueError) as error:
        raise StorageError(
            f"Cannot save the plot as {path}: {error}. Give a .png file in a folder that exists."
        ) from error
