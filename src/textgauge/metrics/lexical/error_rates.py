"""Word and character error rates, and the base that they share with TER."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import regex
from rapidfuzz.distance import Levenshtein

from textgauge.core.metric import Floats, Outcome, PairMetric, Score, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting
from textgauge.metrics.lexical.tokenizing import raw_setting, script_notes
from textgauge.metrics.rowwise_scorer import RowScorer
from textgauge.metrics.text.characters import plain, split_words

_PUNCTUATION = regex.compile(r"\p{P}+")
_SHORTEST_BANDED = 2000
_MOST_WORK = 10**11
_TOO_UNLIKE = (
    "unscored: the texts are too long and too unlike to align (length times edits is over 1e11); split them",
)

_BETWEEN_WORDS = re.compile(r"\s\s+| ")


@dataclass(frozen=True, kw_only=True)
class EditRate(PairMetric):
    """A metric whose statistics for a row are its edits and the length of its reference."""

    scores = (Score(high=None, higher_is_better=False),)
    width = 2


@dataclass(frozen=True, kw_only=True)
class ErrorRate(EditRate):
    """Edits for each unit of the reference. A row takes the reference with the lowest rate, and rows are pooled."""

    revision = 2

    lowercase: bool = setting(False, "Ignore case.")
    punctuation: bool = setting(True, "Keep punctuation.")
    collapse_whitespace: bool = setting(False, "Read any run of white space, such as a line break, as one space.")
    raw: bool = raw_setting("jiwer")

    def aggregate(self, sums: Floats, rows: Floats) -> Floats:
        # With no reference at all, the rate is the number of insertions, as in jiwer.
        return sums[..., :1] / np.maximum(sums[..., 1:], 1)

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        return RowScorer(self, self._measure, runtime)

    @abstractmethod
    def _units(self, text: str, notes: list[str]) -> Sequence[str]:
        """Split a text that is stripped, and add to `notes` what the user should know of that."""

    def _measure(self, row: Row) -> Outcome:
        notes: list[str] = []
        candidate, counts = self._units(self._clean(row.candidate), notes), []
        for text in self.targets(row):
            reference = self._units(self._clean(text), notes)
            if (edits := _edits(reference, candidate)) is None:
                return Outcome(None, _TOO_UNLIKE)
            counts.append((edits, len(reference)))
        best = min(counts, key=_rank) if len(counts) > 1 else counts[0]
        return Outcome(best, tuple(dict.fromkeys(notes)) if notes else ())

    def _clean(self, text: str) -> str:
        if not self.raw:
            text = plain(text)
        if self.lowercase:
            text = text.lower()
        if not self.punctuation:
            text = _PUNCTUATION.sub("", text)
        return " ".join(text.split()) if self.collapse_whitespace else text.strip()


def _edits(reference: Sequence[str], candidate: Sequence[str]) -> int | None:
    """The edit distance, unless finding it would take too long."""
    shorter = min(len(reference), len(candidate))
    if shorter < _SHORTEST_BANDED:
        return Levenshtein.distance(reference, candidate)
    # Given a hint, it searches a band around the diagonal and widens it, in time that grows with length times edits.
    most = _MOST_WORK // shorter
    edits = Levenshtein.distance(reference, candidate, score_hint=len(reference) // 32, score_cutoff=most)
    return edits if edits <= most else None


def _rank(counts: tuple[int, int]) -> tuple[float, int]:
    """A sort key for references: the lowest rate, then the longest, so that their order does not matter."""
    edits, length = counts
    return edits / max(length, 1), -length


@dataclass(frozen=True, kw_only=True)
class WER(ErrorRate):
    """Word edits for each word of the reference. Lower is better; can exceed 1.

    Each row takes the reference with the lowest rate, and counts are pooled over the corpus. In scripts without
    spaces, each letter is a word.
    """

    kind = "wer"

    def _units(self, text: str, notes: list[str]) -> list[str]:
        if not self.raw:
            return split_words(text)
        # In jiwer a lone tab, line break or no-break space joins two words.
        words = _BETWEEN_WORDS.split(text) if text else []
        notes += script_notes(text, len(words), "raw=false")
        return words


@dataclass(frozen=True, kw_only=True)
class CER(ErrorRate):
    """Character edits for each character of the reference, spaces included. Lower is better; can exceed 1.

    Each row takes the reference with the lowest rate, and counts are pooled over the corpus.
    """

    kind = "cer"

    def _units(self, text: str, notes: list[str]) -> str:
        return text if self.raw else text.replace("\r\n", "\n")
