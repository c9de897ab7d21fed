"""The score by which `rerank` chooses among replies that have a source and no reference."""

from dataclasses import dataclass
from typing import ClassVar

from textgauge.core.metric import Metric, Needed, Score
from textgauge.core.rows import Row
from textgauge.core.settings import setting
from textgauge.metrics.text.language import corpus_language, language_code
from textgauge.rows.candidate_pools import Pools

EXPONENTS = {"supported": 0.35, "covered": 0.18, "complete": 0.48, "fluent": 0.27, "concise": 1.0}
"""How much each part counts, as benchmarks/rerank_replies.py fits them."""


@dataclass(frozen=True, kw_only=True)
class ReplyMetric(Metric):
    """The product of five parts, each from 0 to 1 and raised to its exponent. It is for English.

    supported: `facts` finds the reply's claims in the source, and it makes some.
    covered: the share of the source that `facts` finds in it.
    complete: it conveys the source's sentences that answer the question, or all if there is no question. A reply
        that is off the topic fails here.
    fluent: a language model finds it no more surprising than ordinary prose.
    concise: it neither repeats itself nor copies out the source.

    It ranks the replies to one source, and says little across sources, so it is no metric of `score`.
    """

    kind: ClassVar[str] = "reply"
    scorer_path: ClassVar[str] = "textgauge.jobs.rerank.reply_scorer:ReplyScorer"
    against: ClassVar[str] = "source"
    fact_keys: ClassVar[tuple[str, ...]] = ("models", "precision")

    facts_model: str | None = setting(None, "The model of `facts`. By default, its own default.")
    relevance_model: str = setting("cross-encoder/ms-marco-MiniLM-L6-v2", "Scores a sentence against a question.")
    fluency_model: str = setting("distilgpt2", "A causal language model.")

    @property
    def needs(self) -> tuple[Needed, ...]:
        return ("source",)

    @property
    def scores(self) -> tuple[Score, ...]:
        return Score(), *(Score(part=part) for part in EXPONENTS)

    def reads(self, row: Row) -> object:
        return row.candidate, row.source, row.question or ""


def are_replies(pools: Pools, lang: str | None) -> bool:
    """Whether rows have only a source to go by, and all is in English. Translations are left to consensus."""
    has_source = False
    for pool in pools:
        if any(map(str.strip, pool.row.references)):
            return False
        has_source = has_source or bool((pool.row.source or "").strip())
    if not has_source or language_code(lang or "en") != "en":
        return False
    sources = corpus_language([pool.row.source or ""] for pool in pools)
    candidates = corpus_language([text] for pool in pools for text in pool.candidates)
    return {sources, candidates} <= {"en", None}
