"""The parts of the `reply` score, from three models."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import lru_cache

import numpy as np
import xxhash
from scipy.special import softmax

from textgauge.core.metric import Floats, Outcome, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.jobs.rerank.reply import EXPONENTS, ReplyMetric
from textgauge.metrics.facts.metric import Facts
from textgauge.metrics.facts.sources import units_of
from textgauge.metrics.perplexity.metric import Perplexity
from textgauge.metrics.rag.relevance import RelevanceModel
from textgauge.metrics.text.english_words import words

FLOOR = 0.01
"""Each part counts as at least this, so that replies which all fail in one are still ranked by the others."""
_TEMPERATURE = 6.0
"""Softens the relevance model, as the sentences that go on from the best one often belong in the answer too."""
_ORDINARY_NATS = 5.0
"""The surprise of a token in ordinary prose. Few fluent replies surprise the default model more."""
_MOST_SENTENCES_THAT_ANSWER = 5
_KEPT_BY_A_PARAPHRASE = 0.6
"""A reply that has this share of a sentence's words counts as conveying all of it."""
_STEM_LETTERS, _PHRASE_WORDS = 5, 3
_LIST_MARKER = re.compile(r"^(?:[-+•]|\d{1,2}[.)]) +")
_NO_MARKUP = str.maketrans("", "", "*`#")


class ReplyScorer(Scorer):
    """Runs the fact checker, a language model and a relevance model on each reply, and multiplies the parts."""

    def __init__(self, metric: ReplyMetric, corpus: Corpus, runtime: Runtime) -> None:
        with ExitStack() as stack:
            facts = Facts(model=metric.facts_model, against="source")
            self._facts = stack.enter_context(closing(facts.prepare(corpus, runtime)))
            fluency = Perplexity(model=metric.fluency_model)
            self._fluency = stack.enter_context(closing(fluency.prepare(corpus, runtime)))
            self._relevance = stack.enter_context(closing(RelevanceModel(metric.relevance_model, runtime)))
            self._open = stack.pop_all()
        self.chunk_characters = self._facts.chunk_characters
        models = repr([self._facts.signature, self._fluency.signature, self._relevance.facts]).encode()
        own = {"models": xxhash.xxh3_64_hexdigest(models), "precision": self._facts.facts["precision"]}
        super().__init__(metric, own, [*self._facts.warnings, *self._relevance.warnings])

    def start(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        wait_for_facts = self._facts.start(rows)
        wait_for_fluency = self._fluency.start([replace(row, candidate=_plain(row.candidate)) for row in rows])
        wait_for_relevance = self._start_relevance(rows)
        return lambda: list(map(self._outcome, rows, wait_for_facts(), wait_for_fluency(), wait_for_relevance()))

    def close(self) -> None:
        self._open.close()

    def _start_relevance(self, rows: Sequence[Row]) -> Callable[[], list[Floats]]:
        """Begin on the logit that each sentence of a row's source answers its question, which is 0 if it has none."""
        asked = [((row.question or "").strip(), _sentences(row.source or "")) for row in rows]
        wait = self._relevance.start_pairs((question, text) for question, texts in asked if question for text in texts)

        def finish() -> list[Floats]:
            logits = wait()
            return [np.array([logits.get((question, text), 0.0) for text in answers]) for question, answers in asked]

        return finish

    def _outcome(self, row: Row, facts: Outcome, fluency: Outcome, relevance: Floats) -> Outcome:
        if facts.statistics is None or fluency.statistics is None:
            return Outcome((0.0,) * self.metric.width, facts.notes)
        checked = dict(zip(self._facts.metric.score_names, facts.statistics, strict=True))
        nats, tokens, _ = fluency.statistics
        # In a long source, the many sentences that are beside the point would outweigh the few that answer.
        least = np.sort(relevance)[-_MOST_SENTENCES_THAT_ANSWER:][0]
        weights = softmax(np.where(relevance >= least, relevance / _TEMPERATURE, -np.inf))
        parts = {
            "supported": checked["facts.supported"] * checked["facts.answered"],
            "covered": checked["facts.covered"],
            "complete": float(_shares_conveyed(row) @ weights),
            "fluent": math.exp(min(0.0, _ORDINARY_NATS - nats / tokens)),
            "concise": _conciseness(row.candidate, row.source or ""),
        }
        score = math.prod(max(parts[name], FLOOR) ** exponent for name, exponent in EXPONENTS.items())
        return Outcome((score, *parts.values()), facts.notes)


def _plain(text: str) -> str:
    """Remove Markdown's signs and line breaks, which would surprise a model of prose."""
    lines = (_LIST_MARKER.sub("", line.strip()) for line in text.translate(_NO_MARKUP).splitlines())
    return " ".join(f"{line}." if line[-1].isalnum() else line for line in lines if line)


@lru_cache(maxsize=64)
def _sentences(source: str) -> tuple[str, ...]:
    return tuple(" ".join([*unit.headers, unit.text]) for unit in units_of(source) if unit.text) or (source,)


def _stems(text: str) -> set[str | float]:
    keys = (word.key for word in words(text) if word.has_content)
    return {key[:_STEM_LETTERS] if isinstance(key, str) else key for key in keys}


def _shares_conveyed(row: Row) -> Floats:
    """For each sentence of the source, how much of it the reply has, by words that the question lacks."""
    said, asked = _stems(row.candidate), _stems(row.question or "")
    sentences = [stems - asked or stems for stems in map(_stems, _sentences(row.source or ""))]
    return np.minimum([len(stems & said) / max(len(stems), 1) / _KEPT_BY_A_PARAPHRASE for stems in sentences], 1.0)


def _conciseness(reply: str, source: str) -> float:
    """The share of its phrases that are not repeats, less where it copies more than half of a source of some length."""
    own, given = _phrases(reply), set(_phrases(source))
    new = len(set(own)) / len(own) if own else 1.0
    copied = len(given.intersection(own)) / max(len(given), 1) if len(_sentences(source)) > 1 else 0.0
    return new * min(1.0, 2 * (1 - copied))


def _phrases(text: str) -> list[tuple[str | float, ...]]:
    keys = [word.key for word in words(text)]
    return [tuple(keys[start : start + _PHRASE_WORDS]) for start in range(len(keys) - _PHRASE_WORDS + 1)]
