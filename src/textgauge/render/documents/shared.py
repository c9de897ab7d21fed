from textgauge.analysis.primary_score import featured_scores as leading  # noqa: F401  MOVED
