"""A row's passages: how well they were retrieved, and which of them each claim of the answer cites."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import regex

from textgauge.core.rows import Row
from textgauge.core.segments import Span, sentence_spans
from textgauge.metrics.text.claims import without_citations
from textgauge.metrics.text.english_words import words
from textgauge.metrics.text.markdown import Prose
from textgauge.rows.passage_ids import passage_ids

_LABEL = re.compile(r"^[ \t#*]*(?:\[(\d+)\]|\[?(?:passage|source|document|doc|chunk) ?(\d+)\b)", re.I | re.M)
_WEIGHT_OF_THE_QUESTION = 0.5
_AS_GOOD = 0.8
"""A passage that matches a claim this well, as a share of the best passage's match, is useful too."""

_NUMBERS = r"\d{1,3}(?: ?(?:[,;&–-]|,? ?and) ?\d{1,3}){0,20}"
_MARK = regex.compile(
    rf"[\[【]\^?(?<numbers>{_NUMBERS})[\]】]"
    rf"|\b(?<named>passage|source|document|doc|context|chunk|excerpt)s?[ _]?#?(?<numbers>{_NUMBERS})\b(?![.,]\d|\.\w)",
    regex.I,
)
_RANGE = regex.compile(r"(\d+)(?: ?[–-] ?(\d+))?")
_CODE = regex.compile(r"```.*?```|`[^`\n]*`", regex.S)
_LIST_OF_SOURCES = regex.compile(
    r"^[ \t#*_]{0,8}(?:sources?|references?|citations?)[*_ ]{0,3}(?::|$)", regex.I | regex.M
)
_WORD = regex.compile(r"\p{L}")


class Retrieval(NamedTuple):
    """How much of what is needed the passages hold, and whether the useful ones come first."""

    recall: float
    precision: float


def passages_of(row: Row) -> Sequence[str]:
    """The row's passages. A single text is split where its lines number them from 1, as a prompt does."""
    if len(row.passages) != 1:
        return row.passages
    (text,) = row.passages
    labels = list(_LABEL.finditer(text))
    if [int(label[1] or label[2]) for label in labels] != list(range(1, len(labels) + 1)):
        return [text]
    return [text[a:b] for a, b in pairwise([0, *(label.start() for label in labels[1:]), len(text)])]


def by_ids(row: Row) -> Retrieval | None:
    """The scores from the ids of the retrieved passages and of the needed ones, if the row has both."""
    retrieved, reference = passage_ids(row)
    wanted = set(filter(None, reference or ()))
    if retrieved is None or not wanted:
        return None
    recall = len(wanted.intersection(retrieved)) / len(wanted)
    return Retrieval(recall, average_precision([passage in wanted for passage in retrieved]))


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
    """The text's distinct words and numbers, without function words."""
    return set(_content(text))


def _content(text: str) -> list[str | float]:
    return [word.key for word in words(text) if word.has_content]


def cited_passages(answer: str, claims: Sequence[Span]) -> dict[Span, list[int]]:
    """The numbers that each claim cites, for those that cite any. `claims` are in the answer's order.

    A list of sources at the end counts for every claim, unless some have marks of their own.
    """
    text = _CODE.sub(lambda code: " " * len(code[0]), answer)
    if not _MARK.search(text):
        return {}
    listing = _LIST_OF_SOURCES.search(text, claims[-1][1]) if claims else None
    cited: dict[Span, list[int]] = {}
    listed: list[int] = []
    kept = set(without_citations(Prose.of(text)).places)
    words = "".join(character if place in kept else " " for place, character in enumerate(text))
    for mark in _MARK.finditer(text):
        # The brackets of "the range is [10, 20]" are no citation, and so are still there.
        if not mark["named"] and words[mark.start()] != " ":
            continue
        if listing and mark.start() >= listing.start():
            listed += _numbers(mark["numbers"])
        elif claim := _claim_at(mark.start(), claims, words):
            cited.setdefault(claim, []).extend(_numbers(mark["numbers"]))
    return dict.fromkeys(claims, listed) if listed and not cited else cited


def _claim_at(place: int, claims: Sequence[Span], words: str) -> Span | None:
    """The claim that a mark stands in or straight after, or else the one that it opens."""
    before = next((claim for claim in reversed(claims) if claim[0] <= place), None)
    after = next((claim for claim in claims if claim[0] > place), None)
    opens = after if after and "\n" not in words[place : after[0]] else None
    if before and not _WORD.search(gap := words[before[1] : place + 1]) and not (opens and "\n" in gap):
        return before
    return opens


def _numbers(text: str) -> Iterator[int]:
    for first, last in _RANGE.findall(text):
        yield from range(int(first), max(int(first), int(last or first)) + 1)
