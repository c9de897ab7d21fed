"""A row's passages, and how well they were retrieved."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from textgauge.core.rows import Row
from textgauge.core.segments import sentence_spans
from textgauge.metrics.text.english_words import words
from textgauge.rows.passage_ids import passage_ids

_LABEL = re.compile(r"^[ \t#*]*(?:\[(\d+)\]|\[?(?:passage|source|document|doc|chunk) ?(\d+)\b)", re.I | re.M)
_WEIGHT_OF_THE_QUESTION = 0.5
_AS_GOOD = 0.8
"""A passage that matches a claim this well, as a share of the best passage's match, is useful too."""


class Retrieval(NamedTuple):
    recall: float
    precision: float


def passages_of(row: Row) -> Sequence[str]:
    """As the row lists them. A single text is split where its lines number them from 1, as a prompt does."""
    if len(row.passages) != 1:
        return row.passages
    (text,) = row.passages
    labels = list(_LABEL.finditer(text))
    if [int(label[1] or label[2]) for label in labels] != list(range(1, len(labels) + 1)):
        return [text]
    return [text[a:b] for a, b in pairwise([0, *(label.start() for label in labels[1:]), len(text)])]


def by_ids(row: Row) -> Retrieval | None:
    """None unless the row has the ids of the retrieved passages and of those that it needs."""
    retrieved, reference = passage_ids(row)
    wanted = set(filter(None, reference or ()))
    if retrieved is None or not wanted:
        return None
    return Retrieval(
        len(wanted.intersection(retrieved)) / len(wanted), average_precision([i in wanted for i in retrieved])
    )


def average_precision(useful: Sequence[bool]) -> float:
    """The mean, over the useful passages, of the share of useful ones down to its rank. With none, it is 0."""
    shares = [so_far / rank for rank, so_far in enumerate(accumulate(map(int, useful)), 1) if useful[rank - 1]]
    return sum(shares) / max(len(shares), 1)


def holding(claims: Sequence[str], question: str, passages: Sequence[str]) -> list[bool]:
    """Which passages hold any of the claims, given that the passages together support them all.

    A claim is placed by the words that it and the question share with a sentence. Rare words count for more.
    """
    sentences = [[terms_of(text[a:b]) for a, b in sentence_spans(text)] for text in passages]
    counts = Counter(term for some in sentences for term in set().union(*some))
    rarity = {term: math.log(1 + len(passages) / count) for term, count in counts.items()}
    useful = [False] * len(passages)
    for claim in claims:
        weights = dict.fromkeys(terms_of(question), _WEIGHT_OF_THE_QUESTION) | dict.fromkeys(terms_of(claim), 1.0)
        matches = [
            max((math.fsum(weights.get(term, 0) * rarity[term] for term in terms) for terms in some), default=0.0)
            for some in sentences
        ]
        least = _AS_GOOD * max(matches, default=0.0)
        useful = [was or match >= least for was, match in zip(useful, matches, strict=True)]
    return useful


def spelling_out(claim: str, passages: Sequence[str]) -> list[str]:
    """The passages that have the claim's words in a row, leaving aside function words and a bare yes or no."""
    wanted = _content(claim)
    if wanted in ([], ["yes"], ["no"]):
        return []
    return [
        passage
        for passage, own in zip(passages, map(_content, passages), strict=True)
        if any(own[i : i + len(wanted)] == wanted for i in range(len(own)))
    ]


def terms_of(text: str) -> set[str | float]:
    return set(_content(text))


def _content(text: str) -> list[str | float]:
    return [word.key for word in words(text) if word.has_content]
