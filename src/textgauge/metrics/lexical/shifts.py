"""TER's count of edits: sacrebleu's search for shifts, with a quicker edit distance that gives the same result.

sacrebleu aligns every shift that it tries within a beam, in Python. The plain Levenshtein distance is far cheaper and
never larger. So if the shift that wins by it is as good within the beam, it is the one that sacrebleu would choose.
"""

import math
from collections.abc import Callable
from functools import partial

from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics.lib_ter import _BEAM_WIDTH, _MAX_SHIFT_CANDIDATES, _shift

Alignment = tuple[int, str]
"""A distance, and its steps in sacrebleu's letters: a space for a match, s, i or d."""

_OUTSIDE = 1 << 29


def count_edits(words: list[str], reference: list[str]) -> int:
    """Shifts of phrases, and then insertions, deletions and substitutions, that turn `words` into the reference."""
    if not words or not reference:
        return len(words) + len(reference)
    within_beam = partial(_align, reference)
    aligned, shifts, tried_before = within_beam(words), 0, 0

    def best_shift(distance: Callable[[list[str]], Alignment]) -> tuple[int, list[str], int]:
        return _shift(words, reference, lambda these: aligned if these is words else distance(these), tried_before)

    while aligned[0]:
        gain, shifted, tried = best_shift(lambda these: (Levenshtein.distance(these, reference), ""))
        if gain <= 0 or tried >= _MAX_SHIFT_CANDIDATES:
            break
        realigned = within_beam(shifted)
        if aligned[0] - realigned[0] != gain:
            gain, shifted, _ = best_shift(within_beam)
            if gain <= 0:
                break
            realigned = within_beam(shifted)
        words, aligned, shifts, tried_before = shifted, realigned, shifts + 1, tried
    return shifts + aligned[0]


def _align(reference: list[str], words: list[str]) -> Alignment:
    """The edit distance within a beam around the diagonal. Only the beam is kept, so memory is linear."""
    slope, columns = len(reference) / len(words), len(reference) + 1
    width = math.ceil(slope / 2 + _BEAM_WIDTH) if slope / 2 > _BEAM_WIDTH else _BEAM_WIDTH
    rows = [(0, list(range(columns)))]
    for i, word in enumerate(words, 1):
        middle = math.floor(i * slope)
        first, end = max(0, middle - width), columns if i == len(words) else min(columns, middle + width)
        start = first or 1
        above = _costs(rows[-1], start - 1, end)
        cost, costs = (_OUTSIDE, []) if first else (i, [i])
        for theirs, diagonal, up in zip(reference[start - 1 : end - 1], above, above[1:], strict=False):
            cost = (up if up < cost else cost) + 1
            if diagonal < cost:
                cost = diagonal + (word != theirs)
            costs.append(cost)
        rows.append((first, costs))

    i, j, steps = len(words), len(reference), []
    while i and j:
        (here,), (diagonal, up) = _costs(rows[i], j, j + 1), _costs(rows[i - 1], j - 1, j + 1)
        differ = words[i - 1] != reference[j - 1]
        step = " s"[differ] if here == diagonal + differ else "d" if here == up + 1 else "i"
        steps.append(step)
        i, j = i - (step != "i"), j - (step != "d")
    return rows[-1][1][-1], "d" * i + "i" * j + "".join(reversed(steps))


def _costs(row: tuple[int, list[int]], start: int, end: int) -> list[int]:
    """A row's costs from column `start` to `end`, whether or not its beam reaches them."""
    first, costs = row
    found = [_OUTSIDE] * (min(first, end) - start) + costs[max(0, start - first) : max(0, end - first)]
    return found + [_OUTSIDE] * (end - start - len(found))
