"""How well a text answers a question, by a cross-encoder that was trained to rank search results."""

from collections.abc import Callable, Iterable

from textgauge.core.runtime import Runtime
from textgauge.models.classifier import Classifier
from textgauge.models.loading.pool import get_model
from textgauge.models.pair_inputs import cut_pair, join_pair, pair_room, plain_ids


class RelevanceModel(Classifier):
    """A cross-encoder that gives one logit for a question and a text."""

    def __init__(self, name: str, runtime: Runtime) -> None:
        model = get_model(name)
        super().__init__(model, runtime)
        self._tokenizer = model.tokenizer

    def start_pairs(self, pairs: Iterable[tuple[str, str]]) -> Callable[[], dict[tuple[str, str], float]]:
        """Begin on pairs of a question and a text. The call returned gives each pair's logit."""
        distinct = list(dict.fromkeys(pairs))
        texts = list({text for pair in distinct for text in pair})
        ids, room = dict(zip(texts, plain_ids(self._tokenizer, texts), strict=True)), pair_room(self._tokenizer)
        wait = self.start([join_pair(self._tokenizer, *cut_pair(ids[a], ids[b], room)) for a, b in distinct])
        return lambda: {pair: float(logits[-1]) for pair, logits in zip(distinct, wait(), strict=True)}
