"""From a chunk's vectors to the reasons for one row's score. Only `explain` and stored runs ask for them."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.resources import files
from itertools import permutations

import numpy as np
from torch import Tensor

from textgauge.core.explanation import Against, Findings
from textgauge.core.metric import Floats
from textgauge.core.runtime import Runtime
from textgauge.metrics.bertscore import reasons
from textgauge.metrics.bertscore.pairs import Matches, Pairs
from textgauge.metrics.bertscore.tokens import TokenReader
from textgauge.models.embedder import Embedder
from textgauge.models.loading.model import Model
from textgauge.models.matching import nearest

_LETTERS_READ = 200
_floors: dict[Hashable, float] = {}


@dataclass(frozen=True)
class Explainer:
    """Explains a row against its target with the best F1, at the metric's layer."""

    model: Model
    layer: int
    runtime: Runtime
    reader: TokenReader
    against: Against
    precision: str

    def findings(self, pairs: Pairs, matches: Matches, row: int) -> Findings:
        pair = _best_pair(pairs, matches, row)
        return self._findings(pairs, row, pair, self._sides(pairs, matches, pair))

    def with_similarities(self, pairs: Pairs, matches: Matches, row: int) -> Findings:
        """The findings, and a way to draw every token against every other."""
        pair = _best_pair(pairs, matches, row)
        sides = self._sides(pairs, matches, pair)
        vectors = (
            self._embed([side.text for side in sides])
            if not pairs.matched[pair]
            else [self._own(text) for text in _vectors(pairs, matches, pair)]
        )
        similarities = partial(reasons.similarities, sides, vectors, self._floor(sides[0].text))
        return replace(self._findings(pairs, row, pair, sides), similarities=similarities)

    def _findings(self, pairs: Pairs, row: int, pair: int, sides: Sequence[reasons.Matched]) -> Findings:
        candidate, target = sides
        floor = self._floor(candidate.text) if pairs.matched[pair] else 0.0
        return reasons.findings(candidate, target, floor, self.against, pair - int(pairs.of_row(row).start))

    def _sides(self, pairs: Pairs, matches: Matches, pair: int) -> list[reasons.Matched]:
        texts, own = pairs.pairs[pair], self.reader.unwrapped
        if pairs.matched[pair]:
            found = nearest(*_vectors(pairs, matches, pair))
        else:
            copy = pairs.copies[pair]
            found = [
                (np.full(n, float(copy)), np.arange(n) if copy else np.full(n, -1)) for n in pairs.tokens.lengths[texts]
            ]
        return [
            reasons.Matched(
                pairs.texts[text],
                self.reader.offsets(pairs.texts[text])[: len(best[own])],
                best[own],
                partner[own] - own.start,
            )
            for text, (best, partner) in zip(texts, found, strict=True)
        ]

    def _floor(self, candidate: str) -> float:
        identity = self.model.weights_hash, self.model.config_hash, self.precision, self.layer
        return _unrelated_match(candidate, (*identity, self.reader.leading_space), self._embed)

    def _embed(self, texts: Sequence[str]) -> list[Floats]:
        # An embedder of its own, since what the run's one has read decides its arithmetic.
        tokens = self.reader.tokenize(texts)
        with closing(Embedder(self.model, self.layer, self.runtime)) as embedder:
            embedded = embedder.start([text.ids for text in tokens if not text.empty])()
        found = (self._own(embedded.of(text)[:, -1]) for text in range(len(texts)))
        return [np.zeros((0, embedded.vectors.shape[2])) if text.empty else next(found) for text in tokens]

    def _own(self, vectors: Tensor) -> Floats:
        return vectors[self.reader.unwrapped].cpu().numpy().astype(np.float64)


def _best_pair(pairs: Pairs, matches: Matches, row: int) -> int:
    def merit(pair: int) -> tuple[bool, float, bool]:
        target = pairs.texts[pairs.pairs[pair, 1]]
        return pairs.matched[pair] or pairs.copies[pair], matches.scores[pair, -1, 2], bool(target)

    own = pairs.of_row(row)
    return max(range(own.start, own.stop), key=merit)


def _vectors(pairs: Pairs, matches: Matches, pair: int) -> list[Tensor]:
    return [matches.embedded.of(text)[:, -1] for text in np.searchsorted(pairs.needed, pairs.pairs[pair])]


def _unrelated_match(text: str, identity: Hashable, embed: Callable[[Sequence[str]], list[Floats]]) -> float:
    """The best match that a token finds in unrelated text of the same script: the zero of an explanation's scale.

    It is measured, since most models, layers and languages have no published baseline. `embed` gives unit vectors,
    and `identity` is all that decides them.
    """
    sentences = _unrelated().get(_script(text), _unrelated()["LATIN"])
    if (key := (identity, sentences)) not in _floors:
        best = [(first @ second.T).max(axis=1).mean() for first, second in permutations(embed(sentences), 2)]
        # A model that cannot read the script finds all of it alike.
        _floors[key] = min(float(np.mean(best)), 0.999)
    return _floors[key]


def _script(text: str) -> str:
    names = Counter(unicodedata.name(c, "").partition(" ")[0] for c in text[:_LETTERS_READ] if c.isalpha())
    return "HIRAGANA" if "HIRAGANA" in names else max(names, key=names.__getitem__, default="LATIN")


@cache
def _unrelated() -> dict[str, tuple[str, ...]]:
    groups = files(__package__).joinpath("unrelated.txt").read_text(encoding="utf-8").split("\n\n")
    return {_script(group): tuple(group.splitlines()) for group in groups}
