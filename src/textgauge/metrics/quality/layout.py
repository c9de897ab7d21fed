"""What a model trained on ratings reads: a reference and a candidate, and numbers worked out from the two."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from textgauge.core.rows import STREAMING, Row
from textgauge.core.runtime import Runtime
from textgauge.metrics.bertscore.metric import BERTScore
from textgauge.metrics.quality.marks import MarkedPair, QualityTokenType, mark_pairs
from textgauge.metrics.rating_outcomes import cut_note
from textgauge.metrics.worker_pool import SharedWork
from textgauge.models.loading.model import Model
from textgauge.models.loading.tokenizer import Ids
from textgauge.models.loading.tuned import Task, Tuned
from textgauge.models.pair_inputs import (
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
_LEAST_PAIRS_FOR_A_WORKER = 16


@dataclass(frozen=True)
class Design:
    """What a model reads beside the two texts. Its manifest keeps this."""

    marks: bool
    """Whether each token's type says if its word is in the other text."""
    companion: str | None
    """The model whose BERTScore is among the signals."""


TASK = Task("rating", inputs=1, check=lambda manifest: (Design(**manifest["design"]), manifest["against"]))


def design_of(model: Tuned) -> Design:
    return Design(**model.manifest["design"])


class Layout:
    """Turns (candidate, reference) pairs into a model's inputs, until it is closed."""

    def __init__(self, model: Model, design: Design, runtime: Runtime, against: str | None = None) -> None:
        """With `against`, the second text's role, an English model's inputs note texts in other languages."""
        self._tokenizer, self._marks = model.tokenizer, design.marks
        self.companion = BERTScore(model=design.companion).prepare(STREAMING, runtime) if design.companion else None
        # Only the built-in model and those adapted from it, which have a companion, are known to be for English.
        mark = partial(mark_pairs, english_against=against if design.companion else None)
        self._marking = SharedWork(mark, runtime, least_items=_LEAST_PAIRS_FOR_A_WORKER)

    def start(
        self, pairs: Sequence[tuple[str, str]], *, share: bool = False
    ) -> tuple[list[Ids], Callable[[], list[PairInput]]]:
        """The tokens at once, so that the model can begin, and the call that waits for the whole inputs.

        With `share`, worker processes help to mark the pairs.
        """
        marking = self._marking.start(pairs, share=share)
        rows = [Row(id="", candidate=candidate, references=(reference,)) for candidate, reference in pairs]
        wait = self.companion.start(rows) if self.companion and rows else None
        marked = marking()
        tokens, notes = self._tokens(marked)

        def finish() -> list[PairInput]:
            signals = [list(pair.signals) for pair in marked]
            if wait:
                for some, outcome in zip(signals, wait(), strict=True):
                    some.extend(map(_spread, outcome.statistics or (0, 0, 0)))
            return list(map(PairInput, tokens, signals, notes))

        return tokens, finish

    def close(self) -> None:
        self._marking.close()
        if self.companion:
            self.companion.close()

    def _tokens(self, pairs: Sequence[MarkedPair]) -> tuple[list[Ids], list[tuple[str, ...]]]:
        """Each pair's tokens, the reference's first, and its notes."""
        tokenizer, texts = self._tokenizer, [text for pair in pairs for text in (pair.reference, pair.candidate)]
        if self._marks:
            whole = [plain.ids for plain in marked_tokens(tokenizer, texts)]
        else:
            whole = plain_ids(tokenizer, [one.text for one in texts])
        halves, notes = [], []
        for pair, wanted, said in zip(pairs, whole[::2], whole[1::2], strict=True):
            first, second = cut_pair(wanted, said, pair_room(tokenizer))
            was_cut = {"reference": len(first) < len(wanted), "candidate": len(second) < len(said)}
            halves.append((first, second))
            notes.append((*(cut_note(role, tokenizer.limit) for role in was_cut if was_cut[role]), *pair.notes))
        if self._marks:
            return join_marked(tokenizer, halves, (QualityTokenType.REFERENCE, QualityTokenType.CANDIDATE)), notes
        return [join_pair(tokenizer, first, second) for first, second in halves], notes


def _spread(similarity: float) -> float:
    return max((similarity - _USUAL_SIMILARITY) / _SIMILARITY_SPREAD, -1.5)
