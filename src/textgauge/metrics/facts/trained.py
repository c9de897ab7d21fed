"""Checking with a model from `textgauge train --task facts`, such as the built-in one."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import xxhash
from scipy.special import expit

from textgauge.core.explanation import ScoredSpan
from textgauge.core.metric import Floats
from textgauge.core.runtime import Runtime
from textgauge.metrics.facts.calibration import ClaimCalibration, claim_features, claims_something
from textgauge.metrics.facts.checker import Checked, CheckedClaim, Checker, Reasons, as_words
from textgauge.metrics.facts.layout import Label, Output, Pair, Part, Prepared, Window, lay_out, token_spans, windows
from textgauge.metrics.facts.tokens import Vocabulary
from textgauge.metrics.worker_pool import SharedWork
from textgauge.models.claim_reader import ClaimReader, Heads, Logits
from textgauge.models.loading.tuned import Task, Tuned

TASK = Task("facts", inputs=1, check=ClaimCalibration.of)

_LEAST_DOUBT, _MARGIN_BELOW_WORST = -1.0, 2.0
"""In log-odds. A word of a rejected claim is marked from the first up, or within the second of the worst word."""
_LEAST_PAIRS_FOR_A_WORKER = 4

_Read = Sequence[tuple[Window, Logits]]


class _Reading(NamedTuple):
    """What the model said of one part of a claim."""

    part: Part
    window: Window
    log_support: float
    labels: Floats
    words: Floats


class TrainedChecker(Checker):
    """Reads a source once for several claims, and gives calibrated probabilities."""

    gives_coverage = True

    def __init__(self, model: Tuned, runtime: Runtime) -> None:
        self._calibration = ClaimCalibration.of(model.manifest)
        self._vocabulary = Vocabulary(model.tokenizer)
        self._reader = reader = ClaimReader(model, Heads.of(model.tensors, model.head), runtime)
        self._lay_out = SharedWork(partial(lay_out, self._vocabulary), runtime, least_items=_LEAST_PAIRS_FOR_A_WORKER)
        self.warnings, self.chunk_characters = reader.warnings, reader.chunk_characters
        self.facts = {
            "weights": model.weights_hash,
            "head": xxhash.xxh3_64_hexdigest(repr(tuple(self._calibration)).encode())[:8],
            "config": model.config_hash,
            "precision": reader.precision,
        }

    def start(self, pairs: Sequence[Pair]) -> Callable[[], list[Checked]]:
        # Waiting here costs the device nothing, since it still has the previous chunk.
        laid_out = self._lay_out.start(pairs, share=self._reader.leaves_cores_free)()
        prepared = [pair for pair, _ in laid_out]
        wait = self._read([inputs for _, inputs in laid_out])

        def finish() -> list[Checked]:
            read = wait()
            # Small talk is taken out and the rest is read again, so that it cannot move a score.
            again = {}
            for i, pair in enumerate(prepared):
                claiming = _claiming(read[i])
                if len(parts := [part for part in pair.parts if part.claim in claiming]) < len(pair.parts):
                    prepared[i] = replace(pair, parts=parts)
                    again[i] = windows(prepared[i], self._vocabulary)
            for i, found in zip(again, self._read(list(again.values()))(), strict=True):
                read[i] = found
            return [self._checked(*each) for each in zip(pairs, prepared, read, strict=True)]

        return finish

    def close(self) -> None:
        self._lay_out.close()
        self._reader.close()

    def _read(self, laid_out: Sequence[Sequence[Window]]) -> Callable[[], list[_Read]]:
        wait = self._reader.start([window.input for some in laid_out for window in some])

        def finish() -> list[_Read]:
            logits = iter(wait())
            return [[(window, next(logits)) for window in some] for some in laid_out]

        return finish

    def _checked(self, pair: Pair, prepared: Prepared, read: _Read) -> Checked:
        readings: dict[int, list[_Reading]] = defaultdict(list)
        for window, logits in read:
            supports = self._calibration.log_support(claim_features(window, logits)).tolist()
            for part, support, labels, words in zip(window.parts, supports, logits.claims, window.words, strict=True):
                reading = _Reading(part, window, support, labels, logits.tokens[words, Output.UNSUPPORTED])
                readings[part.claim].append(reading)
        claims = []
        for number, some in readings.items():
            worst = min(some, key=lambda reading: reading.log_support)
            claims.append(
                CheckedClaim(
                    prepared.claims[number].span,
                    math.exp(sum(reading.log_support for reading in some)),
                    bool(worst.labels[Label.CONTRADICTED] > worst.labels[Label.UNSUPPORTED]),
                    partial(self._reasons, pair.text, prepared, some, worst),
                )
            )
        return Checked(claims, math.prod(claim.support for claim in claims), _covered(prepared, read))

    def _reasons(self, text: str, pair: Prepared, readings: Sequence[_Reading], worst: _Reading) -> Reasons:
        claim = pair.claims[worst.part.claim]
        evidence = pair.source.best_span(pair.claim_query(worst.part.claim), [unit for unit, _ in worst.window.units])
        words = np.concatenate([reading.words for reading in readings])
        least = min(_LEAST_DOUBT, words.max() - _MARGIN_BELOW_WORST)
        tokens = zip(token_spans(claim, self._vocabulary), words.tolist(), strict=True)
        marked = (ScoredSpan(*span, float(expit(-doubt))) for span, doubt in tokens if span and doubt >= least)
        return Reasons(evidence, as_words(text, claim.span, marked))


def _claiming(read: _Read) -> set[int]:
    """The numbers of the sentences that the model takes for claims."""
    return {
        part.claim
        for window, logits in read
        for part, claims in zip(window.parts, claims_something(logits), strict=True)
        if claims
    }


def _covered(pair: Prepared, read: _Read) -> float:
    """A unit that a claim copies is covered. One that no window showed shares too little with the claims."""
    best: Mapping[int, list[float]] = defaultdict(list)
    for window, logits in read:
        sums = np.concatenate([[0], logits.tokens[:, Output.COVERED].cumsum()]).tolist()
        for unit, place in window.units:
            if place.stop > place.start:
                best[unit].append((sums[place.stop] - sums[place.start]) / (place.stop - place.start))
    chances = dict(zip(best, expit([max(some) for some in best.values()]).tolist(), strict=True))
    copied, units = {pair.claims[part.claim].text for part in pair.parts}, pair.source.units
    covered = [1.0 if unit.text in copied else chances.get(i, 0.0) for i, unit in enumerate(units) if unit.text]
    return sum(covered) / max(len(covered), 1)
