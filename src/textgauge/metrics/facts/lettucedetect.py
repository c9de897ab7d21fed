"""Checking with LettuceDetect's token classifiers, which read a prompt and its answer (Kovács and Recski, 2025)."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.special import softmax

from textgauge.core.errors import ModelError
from textgauge.core.explanation import ScoredSpan
from textgauge.core.metric import Floats
from textgauge.core.runtime import Runtime
from textgauge.metrics.facts.checker import Checked, CheckedClaim, Checker, Reasons, as_words, worst_of
from textgauge.metrics.facts.layout import Pair, Prepared, prepare
from textgauge.metrics.facts.tokens import Vocabulary
from textgauge.models.claim_reader import ClaimReader, Heads
from textgauge.models.head import head_hash
from textgauge.models.loading.model import Model
from textgauge.models.loading.pool import shared
from textgauge.models.loading.tokenizer import Ids
from textgauge.models.loading.weights import Weights
from textgauge.models.pair_inputs import ClaimInput, Plain, join_pair, plain_ids

# The models were trained on these prompts, word for word.
_FOR_A_QUESTION = (
    "Briefly answer the following question:\n{question}\n"
    "Bear in mind that your response should be strictly based on the following {count} passages:\n{passages}\n"
    "In case the passages do not contain the necessary information to answer the question, please reply with: "
    '"Unable to answer based on given passages."\noutput:'
)
_FOR_A_SUMMARY = "Summarize the following text:\n{passages}\noutput:"
_MOST_TOKENS = 4096
_HEAD_NAMES = {"classifier": "out", "head.dense": "dense", "head.norm": "norm"}


class LettuceDetectChecker(Checker):
    def __init__(self, model: Model, runtime: Runtime) -> None:
        self._tokenizer, self._vocabulary = model.tokenizer, Vocabulary(model.tokenizer)
        self._room = min(model.tokenizer.limit, _MOST_TOKENS) - sum(map(len, model.tokenizer.pair_layout.around))
        self._reader = reader = ClaimReader(model, shared("token head", model, lambda: _heads(model)), runtime)
        self.warnings, self.chunk_characters = reader.warnings, reader.chunk_characters
        self.facts = {
            "weights": model.weights_hash,
            "head": shared("head hash", model, lambda: head_hash(model)),
            "config": model.config_hash,
            "precision": reader.precision,
        }

    def start(self, pairs: Sequence[Pair]) -> Callable[[], list[Checked]]:
        prepared = prepare(pairs, self._vocabulary)
        answers = [Plain.of(ids, self._tokenizer) for ids in self._tokenizer.encode([pair.text for pair in pairs])]
        halves = [self._halves(*each) for each in zip(pairs, prepared, answers, strict=True)]
        inputs = [
            ClaimInput(join_pair(self._tokenizer, prompt, answer)) for some in halves for prompt, answer, _ in some
        ]
        wait, after = self._reader.start(inputs), len(self._tokenizer.pair_layout.around[2])

        def finish() -> list[Checked]:
            logits, checked = iter(wait()), []
            for pair, one, answer, some in zip(pairs, prepared, answers, halves, strict=True):
                own = [next(logits).tokens[::-1][after : after + len(part)][::-1] for _, part, _ in some]
                supports = softmax(np.concatenate([np.zeros((0, 2)), *own]), axis=1)[:, 0] if own else np.zeros(0)
                offsets = np.array(self._tokenizer.offsets(pair.text), np.int64).reshape(-1, 2)[answer.origins]
                notes = ("the source was cut at the model's limit",) if any(cut for *_, cut in some) else ()
                checked.append(
                    worst_of([_claim(pair, one, i, offsets, supports) for i in range(len(one.claims))], notes)
                )
            return checked

        return finish

    def close(self) -> None:
        self._reader.close()

    def _halves(self, pair: Pair, prepared: Prepared, answer: Plain) -> list[tuple[Ids, Ids, bool]]:
        """Prompts and answers, and whether each prompt was cut. A long source gives way to its best evidence."""
        if not prepared.claims:
            return []
        prompt = self._prompt(pair.question, pair.evidence.split("\n\n"))
        if len(prompt) + len(answer.ids) <= self._room:
            return [(prompt, answer.ids, False)]
        found, source = [], prepared.source
        for part in np.array_split(answer.ids, -(-len(answer.ids) // (self._room // 3))):
            room = self._room - len(part)
            spare = (room - len(self._prompt(pair.question, [""]))) * 9 // 10
            units = source.excerpt([self._vocabulary.keys_of(part)], max(spare, 0)).numbers
            prompt = self._prompt(pair.question, [source.text_of(units)])
            found.append((prompt[:room], part, len(prompt) > room))
        return found

    def _prompt(self, question: str, passages: Sequence[str]) -> Ids:
        listed = "\n".join(f"passage {number}: {text}" for number, text in enumerate(passages, 1))
        template = _FOR_A_QUESTION if question else _FOR_A_SUMMARY
        return plain_ids(self._tokenizer, [template.format(question=question, count=len(passages), passages=listed)])[0]


def _claim(pair: Pair, prepared: Prepared, number: int, offsets: Ids, supports: Floats) -> CheckedClaim:
    """A claim is as well supported as its worst token."""
    start, end = span = prepared.claims[number].span
    inside = (offsets[:, 0] < end) & (offsets[:, 1] > start)
    rejected = [
        ScoredSpan(int(a), int(b), p) for a, b, p in np.column_stack([offsets, supports])[inside].tolist() if p < 0.5
    ]
    reasons = partial(_reasons, pair.text, prepared, number, rejected)
    return CheckedClaim(span, float(supports[inside].min(initial=1.0)), False, reasons)


def _reasons(text: str, pair: Prepared, claim: int, rejected: Sequence[ScoredSpan]) -> Reasons:
    evidence = pair.source.best_span(pair.claim_query(claim), range(len(pair.source.units)))
    return Reasons(evidence, as_words(text, pair.claims[claim].span, rejected))


def _heads(model: Model) -> Heads:
    weights = Weights(model.folder)
    tensors = {
        f"{ours}.{part}": weights[f"{theirs}.{part}"].float().clone()
        for theirs, ours in _HEAD_NAMES.items()
        for part in ("weight", "bias")
        if f"{theirs}.{part}" in weights.names
    }
    if len(tensors.get("out.weight", ())) != 2 or model.config.get("classifier_activation", "gelu") != "gelu":
        raise ModelError(
            f"{model.name} does not give each token two labels, as LettuceDetect does. Name another model."
        )
    return Heads(tensors, epsilon=model.config.get("norm_eps", 1e-5))
