from dataclasses import dataclass
from textgauge.core.metric import Metric


@dataclass(frozen=True, kw_only=True)
class LLM(Metric):
    """Placeholder."""

    kind = "llm"

    def prepare(self, corpus, runtime):
        raise NotImplementedError
