"""Checking with a classifier that reads one claim at a time: any NLI checkpoint, or one of MiniCheck's encoders."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from textgauge.core.errors import ModelError, SettingsError
from textgauge.core.metric import Floats
from textgauge.core.runtime import Runtime
from textgauge.core.segments import Span, sentence_spans
from textgauge.metrics.facts.checker import Checked, CheckedClaim, Checker, Reasons, worst_of
from textgauge.metrics.facts.layout import Pair, Prepared, prepare
from textgauge.metrics.facts.tokens import Vocabulary
from textgauge.models.classifier import Classifier
from textgauge.models.head import label_names
from textgauge.models.loading.model import Model
from textgauge.models.loading.tokenizer import Ids
from textgauge.models.pair_inputs import cut_pair, join_pair, pair_room, plain_ids

_ENTAILMENT = {"entailment", "entail", "entails", "entailed", "supports", "supported"}
_CONTRADICTION = {"contradiction", "contradict", "contradicts", "refutes"}
_NLI_PREMISE_TOKENS = 160
"""Such models were trained on premises of a few sentences."""
_MINICHECK_CHUNK_TOKENS = 400


class _Premise(NamedTuple):
    text: str
    units: Sequence[int]
    """Those of the source that it holds."""


class _PairChecker(Checker):
    def __init__(self, model: Model, supported: int, contradicted: Sequence[int], runtime: Runtime) -> None:
        self._supported, self._contradicted = supported, list(contradicted)
        self._tokenizer, self._vocabulary = model.tokenizer, Vocabulary(model.tokenizer)
        self._classifier = classifier = Classifier(model, runtime)
        self.facts, self.warnings = classifier.facts, classifier.warnings
        self.chunk_characters = classifier.chunk_characters

    @abstractmethod
    def _premises(self, pair: Pair, prepared: Prepared) -> list[Sequence[_Premise]]:
        """For each claim. The best of them counts."""

    @abstractmethod
    def _input(self, premise: Ids, claim: Ids) -> Ids: ...

    def start(self, pairs: Sequence[Pair]) -> Callable[[], list[Checked]]:
        prepared = prepare(pairs, self._vocabulary)
        premises = [self._premises(*both) for both in zip(pairs, prepared, strict=True)]
        texts = [
            (premise.text, hypothesis)
            for pair, one, each in zip(pairs, prepared, premises, strict=True)
            for hypothesis, some in zip(_hypotheses(pair, one), each, strict=True)
            for premise in some
        ]
        distinct = list({text for both in texts for text in both})
        ids, room = dict(zip(distinct, plain_ids(self._tokenizer, distinct), strict=True)), pair_room(self._tokenizer)
        wait = self._classifier.start(
            [self._input(*cut_pair(ids[first], ids[second], room)) for first, second in texts]
        )

        def finish() -> list[Checked]:
            results = zip(wait(), (len(ids[first]) + len(ids[second]) > room for first, second in texts), strict=True)
            return [self._checked(one, each, results) for one, each in zip(prepared, premises, strict=True)]

        return finish

    def close(self) -> None:
        self._classifier.close()

    def _checked(
        self, pair: Prepared, premises: Sequence[Sequence[_Premise]], results: Iterator[tuple[Floats, bool]]
    ) -> Checked:
        claims, cut = [], False
        for number, (claim, some) in enumerate(zip(pair.claims, premises, strict=True)):
            logits, cuts = zip(*islice(results, len(some)), strict=True)
            chances, cut = softmax(np.array(logits), axis=1), cut or any(cuts)
            best = int(chances[:, self._supported].argmax())
            support = float(chances[best, self._supported])
            contradicted = bool(2 * chances[best, self._contradicted].sum() > 1 - support)
            claims.append(CheckedClaim(claim.span, support, contradicted, partial(_reasons, pair, number, some[best])))
        return worst_of(claims, ("a sentence and its evidence were cut at the model's limit",) if cut else ())


class NLIChecker(_PairChecker):
    def __init__(self, model: Model, entailment: int | None, runtime: Runtime) -> None:
        names = [name.strip().lower() for name in label_names(model)] or ["label_0", "label_1"]
        named = [i for i, name in enumerate(names) if name in _ENTAILMENT]
        if entailment is None and len(named) != 1:
            raise ModelError(
                f"{model.name} has the labels {', '.join(names)}, and none is entailment. Name a model for natural "
                "language inference, or add entailment=N, counting its labels from 0. For a copy of MiniCheck, add "
                "layout=minicheck."
            )
        supported = named[0] if entailment is None else entailment
        if not 0 <= supported < len(names) or len(names) < 2:
            raise SettingsError(f"{model.name} has {len(names)} labels, so entailment={entailment} cannot be right.")
        super().__init__(model, supported, [i for i, name in enumerate(names) if name in _CONTRADICTION], runtime)

    def _premises(self, pair: Pair, prepared: Prepared) -> list[Sequence[_Premise]]:
        source, room = prepared.source, min(_NLI_PREMISE_TOKENS, self._tokenizer.limit // 2)
        found: list[Sequence[_Premise]] = []
        for claim in range(len(prepared.claims)):
            units = source.excerpt([prepared.claim_query(claim)], room).numbers
            found.append([_Premise(source.text_of(units), units)])
        return found

    def _input(self, premise: Ids, claim: Ids) -> Ids:
        return join_pair(self._tokenizer, premise, claim)


class MiniCheckChecker(_PairChecker):
    """As in its authors' code, every claim is read with every chunk of the source (Tang et al., 2024)."""

    def __init__(self, model: Model, runtime: Runtime) -> None:
        if model.config.get("is_encoder_decoder") or len(label_names(model)) not in (0, 2):
            raise ModelError(f"{model.name} is not an encoder with two labels. Name MiniCheck's RoBERTa or DeBERTa.")
        super().__init__(model, 1, (), runtime)

    def _premises(self, pair: Pair, prepared: Prepared) -> list[Sequence[_Premise]]:
        spans, most = sentence_spans(pair.evidence), min(_MINICHECK_CHUNK_TOKENS, self._tokenizer.limit * 4 // 5)
        chunks: list[Span] = []
        size = 0
        for span, ids in zip(spans, self._tokenizer.encode([pair.evidence[a:b] for a, b in spans]), strict=True):
            size += len(ids)
            if chunks and size <= most:
                chunks[-1] = chunks[-1][0], span[1]
            else:
                chunks, size = [*chunks, span], len(ids)
        starts = np.array([unit.span[0] for unit in prepared.source.units])
        premises = [
            _Premise(pair.evidence[start:end], np.flatnonzero((start <= starts) & (starts < end)).tolist())
            for start, end in chunks or [(0, 0)]
        ]
        return [premises] * len(prepared.claims)

    def _input(self, premise: Ids, claim: Ids) -> Ids:
        """One text, with the end-of-text token between its halves."""
        return self._tokenizer.wrap(np.concatenate([premise, self._tokenizer.suffix[-1:], claim]))


def _hypotheses(pair: Pair, prepared: Prepared) -> Iterator[str]:
    for number, claim in enumerate(prepared.claims):
        context = (pair.question if not number else "", claim.lead) if claim.is_short else ()
        yield " ".join(filter(None, (*context, claim.text)))


def _reasons(pair: Prepared, claim: int, premise: _Premise) -> Reasons:
    return Reasons(pair.source.best_span(pair.claim_query(claim), premise.units))
