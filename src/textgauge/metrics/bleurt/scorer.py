"""BLEURT, prepared for one run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from textgauge.core.errors import ModelError
from textgauge.core.metric import Outcome, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.metrics.bleurt.metric import BLEURT
from textgauge.metrics.rating_outcomes import ALTERNATIVE, best_of, cut_note
from textgauge.models.bleurt.forms import zip_of
from textgauge.models.classifier import Classifier
from textgauge.models.head import saved_head
from textgauge.models.loading.hub import DownloadError
from textgauge.models.loading.model import Model
from textgauge.models.loading.pool import get_model, shared
from textgauge.models.pair_inputs import cut_pair, join_pair, pair_room


class BLEURTScorer(Scorer):
    """Gives the model each distinct pair of a reference and a candidate, cut to its limit."""

    metric: BLEURT

    def __init__(self, metric: BLEURT, corpus: Corpus, runtime: Runtime) -> None:
        model, warnings = _open(metric.model)
        self._tokenizer = model.tokenizer
        self._classifier = classifier = Classifier(model, runtime)
        self.chunk_characters = classifier.chunk_characters
        super().__init__(replace(metric, model=model.name), classifier.facts, [*warnings, *classifier.warnings])

    def start(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        tokenizer, targets = self._tokenizer, self.metric.targets
        pairs = list(dict.fromkeys((target, row.candidate) for row in rows for target in targets(row)))
        texts = list(dict.fromkeys(text for pair in pairs for text in pair))
        ids = dict(zip(texts, tokenizer.encode(texts), strict=True))
        kept = {(a, b): cut_pair(ids[a], ids[b], pair_room(tokenizer)) for a, b in pairs}
        wait = self._classifier.start([join_pair(tokenizer, *kept[pair]) for pair in pairs])

        def notes(own: Sequence[tuple[str, str]]) -> Iterator[str]:
            for pair in own:
                for role, text, read in zip((self.metric.against, "candidate"), pair, kept[pair], strict=True):
                    if len(read) < len(ids[text]):
                        yield cut_note(role, tokenizer.limit)

        def finish() -> list[Outcome]:
            scores = dict(zip(pairs, wait().ravel().tolist(), strict=True))
            by_row = ([(target, row.candidate) for target in targets(row)] for row in rows)
            return [best_of([scores[pair] for pair in own], notes(own)) for own in by_row]

        return finish

    def close(self) -> None:
        self._classifier.close()


def _open(name: str) -> tuple[Model, list[str]]:
    """The checkpoint as a model, and any warning that it may not be BLEURT."""
    try:
        model = get_model(name)
    except DownloadError as error:
        url = zip_of(name)
        original = f"Google's own zip will also do: download {url} and give its path as model. " if url else ""
        raise DownloadError(f"{error} {original}{ALTERNATIVE}") from error
    kind, warnings = model.config.get("model_type"), []
    if kind == "bert":
        model = model.as_bleurt
        warnings.append(f"Nothing shows that {model.name} is a BLEURT checkpoint. It is read as a port of one.")
    head = shared("head", model, lambda: saved_head(model)) if kind in ("bert", "bleurt") else None
    if not head or len(head.tensors["out.weight"]) != 1:
        raise ModelError(
            f"{model.name} is not a BLEURT checkpoint, which is a BERT or a RemBERT with a head that gives one "
            "number. Give a released name such as BLEURT-20, Google's folder or zip, or a PyTorch port of one."
        )
    return model, warnings
