"""The settings and scores of `rag`."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from textgauge.core.metric import Floats, Metric, Score
from textgauge.core.rows import Row
from textgauge.core.settings import setting
from textgauge.rows.passage_ids import passage_ids


@dataclass(frozen=True, kw_only=True)
class RAG(Metric):
    """Whether an answer written from retrieved passages is good, and if not, which step failed. It is for English.

    Each row gets a `rag.cause`: ok, retrieval, generation, refused or off_topic. `rag` is 1 where that is ok.
    `rag.relevance` is how well the answer addresses the question. `rag.context_recall` is how much of the reference
    the passages hold, and `rag.context_precision` whether the useful passages come first; both need a reference or
    passage ids. `rag.citations` is the share of cited claims that the cited passages support. A corpus value is the
    mean of the rows that have one.
    """

    kind: ClassVar[str] = "rag"
    scorer_path: ClassVar[str] = "textgauge.metrics.rag.scorer:RAGScorer"
    gives_reasons: ClassVar[bool] = True
    causes: ClassVar[tuple[str, ...]] = ("ok", "retrieval", "generation", "refused", "off_topic")
    cost: ClassVar[int] = 2
    fact_keys: ClassVar[tuple[str, ...]] = ("models", "precision")
    needs = ("question", "source")
    scores = (
        Score(pass_mark=0.5),
        Score(part="relevance", pass_mark=0.5),
        Score(part="context_recall", optional=True, pass_mark=1.0),
        Score(part="context_precision", optional=True),
        Score(part="citations", optional=True, pass_mark=1.0),
    )
    width = 2 * len(scores) + 1
    """Each score or else 0, then whether the row has each, then its cause."""

    facts_model: str | None = setting(None, "The model that checks claims, as `model` of `facts`.")
    relevance_model: str = setting(
        "cross-encoder/ms-marco-MiniLM-L6-v2", "A cross-encoder trained on MS MARCO, whose logits run from -11 to 11."
    )

    def reads(self, row: Row) -> object:
        return row.candidate, row.question, row.passages, row.references, passage_ids(row)

    def aggregate(self, sums: Floats, rows: Floats) -> Floats:
        totals, counts = np.split(sums[..., :-1], 2, axis=-1)
        return np.asarray(totals / np.where(counts > 0, counts, np.nan))
