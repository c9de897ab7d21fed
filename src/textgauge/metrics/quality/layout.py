"""What a model trained on ratings reads: a reference and a candidate, and numbers worked out from the two."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

from textgauge.core.rows import STREAMING, Row
from textgauge.core.runtime import Runtime
from textgauge.metrics.bertscore.metric import BERTScore
from textgauge.metrics.rating_outcomes import cut_note
from textgauge.metrics.text.english_words import words
from textgauge.models.loading.model import Model
from textgauge.models.loading.tokenizer import Ids
from textgauge.models.loading.tuned import Task, Tuned
from textgauge.models.pair_inputs import (
    MarkedText,
    PairInput,
    cut_pair,
    join_marked,
    join_pair,
    marked_tokens,
    pair_room,
    plain_ids,
)

COMPANION = "roberta-large"
# Raw BERTScore keeps to a narrow band.
_USUAL_SIMILARITY, _SIMILARITY_SPREAD = 0.93, 0.1
_COMPARED_CHARACTERS = 20_000


class TokenType(IntEnum):
    """A token's type. Trained models depend on these numbers."""

    REFERENCE = 0
    MISSING = 1
    CANDIDATE = 2
    ADDED = 3


@dataclass(frozen=True)
class Design:
    """What a model reads beside the two texts. Its manifest keeps this."""

    marks: bool
    """Each token's type says whether its word is in the other text."""
    companion: str | None
    """The model whose BERTScore is among the signals."""


TASK = Task("rating", inputs=1, check=lambda manifest: (Design(**manifest["design"]), manifest["against"]))


def design_of(model: Tuned) -> Design:
    return Design(**model.manifest["design"])


class Layout:
    """Turns (candidate, reference) pairs into a model's inputs, until it is closed."""

    def __init__(self, model: Model, design: Design, runtime: Runtime) -> None:
        self._tokenizer, self._marks = model.tokenizer, design.marks
        self.companion = BERTScore(model=design.companion).prepare(STREAMING, runtime) if design.companion else None

    def start(self, pairs: Sequence[tuple[str, str]]) -> tuple[list[Ids], Callable[[], list[PairInput]]]:
        """The tokens at once, so that the model can begin, and the call that waits for the whole inputs."""
        rows = [Row(id="", candidate=candidate, references=(reference,)) for candidate, reference in pairs]
        wait = self.companion.start(rows) if self.companion and rows else None
        tokens, notes = self._tokens(pairs)

        def finish() -> list[PairInput]:
            signals = [_signals(*pair) for pair in pairs]
            if wait:
                for some, outcome in zip(signals, wait(), strict=True):
                    some.extend(map(_spread, outcome.statistics or (0, 0, 0)))
            return list(map(PairInput, tokens, signals, notes))

        return tokens, finish

    def close(self) -> None:
        if self.companion:
            self.companion.close()

    def _tokens(self, pairs: Sequence[tuple[str, str]]) -> tuple[list[Ids], list[tuple[str, ...]]]:
        """Each pair's tokens, the reference's first, and its notes on what was cut."""
        tokenizer = self._tokenizer
        if self._marks:
            texts = []
            for candidate, reference in pairs:
                texts.append(_marked(reference, candidate, TokenType.REFERENCE, TokenType.MISSING))
                texts.append(_marked(candidate, reference, TokenType.CANDIDATE, TokenType.ADDED))
            whole = [plain.ids for plain in marked_tokens(tokenizer, texts)]
        else:
            whole = plain_ids(tokenizer, [text for candidate, reference in pairs for text in (reference, candidate)])
        halves, notes = [], []
        for wanted, said in zip(whole[::2], whole[1::2], strict=True):
            first, second = cut_pair(wanted, said, pair_room(tokenizer))
            was_cut = {"reference": len(first) < len(wanted), "candidate": len(second) < len(said)}
            halves.append((first, second))
            notes.append(tuple(cut_note(role, tokenizer.limit) for role in was_cut if was_cut[role]))
        if self._marks:
            return join_marked(tokenizer, halves, (TokenType.REFERENCE, TokenType.CANDIDATE)), notes
        return [join_pair(tokenizer, first, second) for first, second in halves], notes


def closest(candidate: str, references: Sequence[str]) -> str:
    """The reference that shares most with the candidate."""
    if len(references) == 1:
        return references[0]
    return max(references, key=lambda reference: math.prod(_shares(_grams(candidate, 4), _grams(reference, 4))))


def _marked(text: str, other: str, usual: TokenType, absent: TokenType) -> MarkedText:
    """Mark as absent the words beyond the number of times that the other text has them."""
    left, spans = Counter(word.key for word in words(other)), []
    for word in words(text):
        left[word.key] -= 1
        if left[word.key] < 0:
            spans.append((word.start, word.end, absent))
    return MarkedText(text, usual, spans)


def _signals(candidate: str, reference: str) -> list[float]:
    """The numeric features of a pair, each about 0 to 1. Trained models depend on their order."""
    said, wanted = ([word.key for word in words(text)] for text in (candidate, reference))
    ratio = math.log((len(candidate) + 5) / (len(reference) + 5))
    return [
        *_shares(_grams(candidate, 3), _grams(reference, 3)),
        *_shares(_grams(candidate, 6), _grams(reference, 6)),
        *_shares(said, wanted),
        *_shares(pairwise(said), pairwise(wanted)),
        min(max(ratio, 0), 1),
        min(max(-ratio, 0), 1),
        min(math.log1p(len(wanted)), 5) / 5,
    ]


def _spread(similarity: float) -> float:
    return max((similarity - _USUAL_SIMILARITY) / _SIMILARITY_SPREAD, -1.5)


def _grams(text: str, size: int) -> list[str]:
    text = f" {' '.join(text[:_COMPARED_CHARACTERS].lower().split())} "
    return [text[i : i + size] for i in range(max(1, len(text) - size + 1))]


def _shares(first: Iterable[Hashable], second: Iterable[Hashable]) -> tuple[float, float]:
    """The share of each text that the other has too."""
    one, other = Counter(first), Counter(second)
    shared = (one & other).total()
    return shared / max(one.total(), 1), shared / max(other.total(), 1)
