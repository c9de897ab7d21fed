"""A text as claims to check, and as a place to look for evidence."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import regex

from textgauge.core.segments import Span, sentence_spans
from textgauge.metrics.text.english_words import Word, words

Key = str | float

_LONGEST_SENTENCE = 600
_BREAKS = tuple(map(regex.compile, (r"(?r)[;:] ", r"(?r), ", r"(?r)\s")))
_STEM_LETTERS = 6
_REFERS_BACK = frozenset(("he she they it his her their its him them this that these those").split())
# In characters. A short text is read whole. Otherwise a claim gets more to read the less of it was found.
_READ_WHOLE, _MOST_FOUND, _MOST_SOUGHT = 420, 700, 1100
_SHARE_FOR_FOUND = 0.85
_MOST_SENTENCES_A_WORD = 200


@dataclass(frozen=True)
class Sentence:
    text: str
    span: Span

    @cached_property
    def words(self) -> tuple[Word, ...]:
        return words(self.text)

    @cached_property
    def stems(self) -> frozenset[Key]:
        """Its words of content, cut short so that most forms of a word are one."""
        return frozenset(stem(word.key) for word in self.words if word.has_content)

    @cached_property
    def bigrams(self) -> frozenset[tuple[Key, Key]]:
        return frozenset(pairwise(word.key for word in self.words))


def stem(key: Key) -> Key:
    return regex.sub(r"(?<=...)(?:ing|ed|e)$", "", key)[:_STEM_LETTERS] if isinstance(key, str) else key


class Passage:
    def __init__(self, text: str) -> None:
        self.text = text
        every = [Sentence(text[start:end], (start, end)) for start, end in _pieces(text)]
        self.sentences = [s for s in every if s.words] or every
        self._holding: dict[Key | tuple[Key, Key], list[int]] = defaultdict(list)
        for i, sentence in enumerate(self.sentences):
            for term in (*sentence.stems, *sentence.bigrams):
                self._holding[term].append(i)

    def __contains__(self, term: Key | tuple[Key, Key]) -> bool:
        """Whether it has a stem or a bigram."""
        return term in self._holding

    def evidence(self, claim: Sentence) -> list[Sentence]:
        """The sentences to check a claim against, likeliest first. The cost hardly grows with the passage."""
        weights = {
            term: self._weight(term) for term in (*sorted(claim.stems, key=str), *sorted(claim.bigrams, key=str))
        }
        ranked = self._ranked(weights)
        if len(self.text) <= _READ_WHOLE:
            return [self.sentences[i] for i in dict.fromkeys([*ranked, *range(len(self.sentences))])]
        chosen = ranked[:1] or [0]
        found = self._share(claim, chosen) >= _SHARE_FOR_FOUND
        room = _MOST_FOUND if found else _MOST_SOUGHT

        def take(i: int) -> bool:
            fits = i not in chosen and sum(len(self.sentences[n].text) for n in (*chosen, i)) <= room
            chosen.extend([i] * fits)
            return fits

        while True:
            lacking = claim.stems.difference(*(self.sentences[i].stems for i in chosen))
            if not any(take(i) for i in self._ranked({term: weights[term] for term in sorted(lacking, key=str)})[:3]):
                break
        opening = {word.key for word in self.sentences[chosen[0]].words[:4]}
        if chosen[0] and opening & _REFERS_BACK:
            take(chosen[0] - 1)
        # Where words do not find it, a claim may sum up the text, or put part of it in other words.
        for i in () if found else (*ranked[1:4], *range(min(len(self.sentences), 6))):
            take(i)
        return [self.sentences[i] for i in chosen]

    def _weight(self, term: Key | tuple[Key, Key]) -> float:
        rarity = math.log(1 + len(self.sentences) / (len(self._holding.get(term, ())) or 1))
        return rarity / 2 if isinstance(term, tuple) else rarity

    def _ranked(self, weights: dict[Key | tuple[Key, Key], float]) -> list[int]:
        scores: dict[int, float] = defaultdict(float)
        for term, weight in weights.items():
            for i in self._holding.get(term, ())[:_MOST_SENTENCES_A_WORD]:
                scores[i] += weight
        return sorted(scores, key=lambda i: (-scores[i], len(self.sentences[i].text), i))

    def _share(self, claim: Sentence, chosen: Sequence[int]) -> float:
        return len(claim.stems & frozenset().union(*(self.sentences[i].stems for i in chosen))) / max(
            len(claim.stems), 1
        )


passage = lru_cache(maxsize=32)(Passage)
"""Several rows in turn often share a source."""


def _pieces(text: str) -> Iterator[Span]:
    """Sentences, and of one too long for a model, its parts."""
    for start, end in sentence_spans(text):
        while end - start > _LONGEST_SENTENCE:
            window = (start + _LONGEST_SENTENCE // 2, start + _LONGEST_SENTENCE)
            cut = next((match.end() for rule in _BREAKS if (match := rule.search(text, *window))), window[1])
            yield start, cut
            start = cut
        yield start, end
