"""The best match that a token finds in unrelated text: the zero of an explanation's scale.

It is measured, since most models, layers and languages have no published baseline.
"""

import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from importlib.resources import files
from itertools import permutations

import numpy as np

from textgauge.core.metric import Floats

_LETTERS_READ = 200
_floors: dict[Hashable, float] = {}


def floor_for(text: str, identity: Hashable, embed: Callable[[Sequence[str]], list[Floats]]) -> float:
    """For texts in the script of `text`. `embed` gives unit vectors, and `identity` all that decides them."""
    sentences = _unrelated().get(_script(text), _unrelated()["LATIN"])
    if (key := (identity, sentences)) not in _floors:
        best = [(first @ second.T).max(axis=1).mean() for first, second in permutations(embed(sentences), 2)]
        # A model that cannot read the script finds all of it alike.
        _floors[key] = min(float(np.mean(best)), 0.999)
    return _floors[key]


def _script(text: str) -> str:
    names = Counter(unicodedata.name(c, "").partition(" ")[0] for c in text[:_LETTERS_READ] if c.isalpha())
    return "HIRAGANA" if "HIRAGANA" in names else max(names, key=names.__getitem__, default="LATIN")


@cache
def _unrelated() -> dict[str, tuple[str, ...]]:
    groups = files(__package__).joinpath("unrelated.txt").read_text(encoding="utf-8").split("\n\n")
    return {_script(group): tuple(group.splitlines()) for group in groups}
