"""Which passages each claim of an answer cites."""

from collections.abc import Iterator, Sequence

import regex

from textgauge.core.segments import Span
from textgauge.metrics.text.claims_boilerplate import without_citations
from textgauge.metrics.text.markdown import Prose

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
    return cited or dict.fromkeys(claims if listed else (), listed)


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
