"""TER (Snover et al., 2006), from sacrebleu's tokeniser and its search for shifts.

sacrebleu aligns every shift that it tries within a beam, in Python. The plain Levenshtein distance is far cheaper and
never larger. So if the shift that wins by it is as good within the beam, it is the one that sacrebleu would choose.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from textgauge.core.errors import SettingsError
from textgauge.core.metric import Floats, Outcome, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting
from textgauge.metrics.lexical.error_rates import EditRate
from textgauge.metrics.lexical.sacrebleu_tokenizers import uncached
from textgauge.metrics.lexical.tokenizing import raw_setting, script_notes
from textgauge.metrics.rowwise_scorer import RowScorer
from textgauge.metrics.text.characters import composed, split_words

_MOST_WORDS = 10_000
_TOO_LONG = (f"unscored: a text has over {_MOST_WORDS:,} words; split it, or use wer",)

_OUTSIDE = 1 << 29
"""The cost of a cell outside the beam."""


class _Alignment(NamedTuple):
    distance: int
    steps: str
    """In sacrebleu's letters: a space for a match, s, i or d."""


@dataclass(frozen=True, kw_only=True)
class TER(EditRate):
    """Word edits for each 100 reference words, where moving a phrase is one edit. Lower is better; can exceed 100.

    Each row takes the fewest edits over its references and their mean length. Both are pooled over the corpus.
    """

    kind = "ter"
    revision = 2

    lowercase: bool = setting(True, "Ignore case.")
    punctuation: bool = setting(True, "Keep punctuation.")
    normalize: bool = setting(False, "Split punctuation from words, as Tercom's normalising does.")
    asian_support: bool = setting(False, "Extend normalize and punctuation=false to Chinese and Japanese.")
    raw: bool = raw_setting("sacrebleu")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.asian_support and self.punctuation and not self.normalize:
            raise SettingsError("ter's asian_support does nothing by itself. Add normalize=true.")

    def aggregate(self, sums: Floats, rows: Floats) -> Floats:
        edits, length = sums[..., :1], sums[..., 1:]
        return 100 * np.where(length == 0, edits > 0, edits / np.where(length == 0, 1, length))

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        from sacrebleu.tokenizers.tokenizer_ter import TercomTokenizer

        tokenizer = TercomTokenizer(self.normalize, not self.punctuation, self.asian_support, not self.lowercase)
        return RowScorer(self, partial(self._measure, uncached(tokenizer)), runtime)

    def _measure(self, tokenize: Callable[[str], str], row: Row) -> Outcome:
        read = str if self.raw else composed
        split = str.split if self.raw or self.asian_support else split_words
        words = split(tokenize(read(row.candidate).rstrip()))
        # sacrebleu tokenises a reference twice, and normalising does not always settle in one pass.
        references = [split(tokenize(tokenize(read(text).rstrip()))) for text in self.targets(row)]
        if max(len(words), *map(len, references)) > _MOST_WORDS:
            return Outcome(None, _TOO_LONG)
        edits = min(count_edits(words, reference) for reference in references)
        notes = script_notes(row.candidate, len(words), "raw=false,asian_support=false")
        return Outcome((edits, sum(map(len, references)) / len(references)), notes)


def count_edits(words: list[str], reference: list[str]) -> int:
    """Shifts of phrases, and then insertions, deletions and substitutions, that turn `words` into the reference."""
    from sacrebleu.metrics.lib_ter import _BEAM_WIDTH, _MAX_SHIFT_CANDIDATES, _shift

    if not words or not reference:
        return len(words) + len(reference)
    within_beam = partial(_align, reference, _BEAM_WIDTH)
    aligned, shifts, tried_before = within_beam(words), 0, 0

    def best_shift(distance: Callable[[list[str]], tuple[int, str]]) -> tuple[int, list[str], int]:
        return _shift(words, reference, lambda these: aligned if these is words else distance(these), tried_before)

    while aligned.distance:
        gain, shifted, tried = best_shift(lambda these: (Levenshtein.distance(these, reference), ""))
        if gain <= 0 or tried >= _MAX_SHIFT_CANDIDATES:
            break
        realigned = within_beam(shifted)
        if aligned.distance - realigned.distance != gain:
            gain, shifted, _ = best_shift(within_beam)
            if gain <= 0:
                break
            realigned = within_beam(shifted)
        words, aligned, shifts, tried_before = shifted, realigned, shifts + 1, tried
    return shifts + aligned.distance


def _align(reference: list[str], beam: int, words: list[str]) -> _Alignment:
    """The edit distance within a beam around the diagonal. Only the beam is kept, so memory is linear."""
    slope, columns = len(reference) / len(words), len(reference) + 1
    width = math.ceil(slope / 2 + beam) if slope / 2 > beam else beam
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
        if here == diagonal + differ:
            steps.append("s" if differ else " ")
            i, j = i - 1, j - 1
        elif here == up + 1:
            steps.append("d")
            i -= 1
        else:
            steps.append("i")
            j -= 1
    _, last_costs = rows[-1]
    return _Alignment(last_costs[-1], "d" * i + "i" * j + "".join(reversed(steps)))


def _costs(row: tuple[int, list[int]], start: int, end: int) -> list[int]:
    """A row's costs from column `start` to `end`, whether or not its beam reaches them."""
    first, costs = row
    found = [_OUTSIDE] * (min(first, end) - start) + costs[max(0, start - first) : max(0, end - first)]
    return found + [_OUTSIDE] * (end - start - len(found))
