"""Moved to `job`."""

from textgauge.analysis.reranking import Reranking
from textgauge.jobs.rerank.job import rerank

__all__ = ["Reranking", "rerank"]
