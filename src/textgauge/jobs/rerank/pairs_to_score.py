from textgauge.jobs.rerank.choice import CandidatePairs  # noqa: F401  MOVED
