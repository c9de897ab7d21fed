"""The sentences of a chat answer that may claim something, without its markup, citations and small talk."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import regex

from textgauge.core.segments import Span, sentence_spans
from textgauge.metrics.text.claims_boilerplate import ASSENT, OPENING, SMALL_TALK, without_citations, without_decoration
from textgauge.metrics.text.markdown import MarkdownBlock, Prose, blocks

_LONGEST_LABEL = 6
"""In words. A longer heading is a statement, and a longer line does not merely name the list below it."""
_SHORT = 40
"""In characters."""
_WORD = regex.compile(r"[\p{L}\p{N}]")
_WRAPPED = regex.compile(r"(?<=[\p{L}\p{N},])[ \t]?\r?\n(?=\p{Ll})")
_ASSENT = regex.compile(rf"\W*({ASSENT})\W*", regex.I)


class Sentence(NamedTuple):
    """A sentence that may claim something."""

    prose: Prose
    lead: str = ""
    """The heading and the lead-in that it stands under."""

    @property
    def text(self) -> str:
        return self.prose.text

    @property
    def span(self) -> Span:
        """Its place in the user's text."""
        return self.prose.span or (0, 0)

    @property
    def is_short(self) -> bool:
        """Whether it may mean nothing without its lead-in or its question, as "Three weeks." does."""
        return len(self.text) <= _SHORT


def claims_of(text: str) -> list[Sentence]:
    """The sentences of a text that may claim something.

    A lead-in ("These are allowed:") is one claim with what follows it, and the `lead` of the rest of its list.
    """
    answer = without_citations(Prose.of(text))
    parsed = list(blocks(answer))
    # Code claims nothing, unless the whole answer was put in a fence.
    found = list(_claims(block for block in parsed if block.kind != "code")) or list(_claims(parsed))
    if not found and (assent := _ASSENT.fullmatch(answer.text)):
        return [Sentence(answer[slice(*assent.span(1))])]
    return found


def unwrapped(text: str) -> str:
    """The same length of text, without the line breaks that fall inside a sentence."""
    return str(_WRAPPED.sub(lambda match: " " * len(match[0]), text))


def _claims(parsed: Iterable[MarkdownBlock]) -> Iterator[Sentence]:
    heading = ""
    # By the least depth of list at which each holds.
    lead_ins: dict[int, str] = {}
    # The lead-ins, and the heading, that nothing has followed yet.
    waiting: list[Prose] = []
    bare_heading: Prose | None = None
    for previous, block in pairwise([MarkdownBlock("paragraph", Prose.of(""), 0), *parsed]):
        if not waiting and (previous.depth > block.depth or not (block.depth or _continues_table(previous, block))):
            lead_ins = {depth: text for depth, text in lead_ins.items() if depth < block.depth}
        found = list(_sentences(block))
        if block.kind == "heading" and len(found) == 1 and _is_label(found[0]):
            heading = " ".join(_as_lead_in(part.text) for part in (bare_heading, found[0]) if part)
            bare_heading, lead_ins = found[0], {}
            continue
        for sentence in found:
            lead_ins = {depth: text for depth, text in lead_ins.items() if depth <= block.depth}
            if sentence.text.endswith((":", "：")):
                waiting.append(sentence)
                lead_ins[block.depth] = sentence.text
                continue
            said = {part.text for part in waiting}
            lead = " ".join(text for text in (heading, *lead_ins.values()) if text and text not in said)
            yield Sentence(Prose.joined([*(x for part in waiting for x in (part, " ")), sentence]), lead)
            waiting, bare_heading = [], None
            if _is_label(sentence) and sentence.text[-1].isalnum():
                lead_ins[block.depth + 1] = _as_lead_in(sentence.text)
    yield from (Sentence(part, heading) for part in waiting)
    if bare_heading and not waiting:
        yield Sentence(bare_heading)


def _continues_table(previous: MarkdownBlock, block: MarkdownBlock) -> bool:
    return previous.kind == block.kind == "row"


def _is_label(sentence: Prose) -> bool:
    return len(sentence.text.split()) <= _LONGEST_LABEL


def _as_lead_in(label: str) -> str:
    return f"{label}:" if label[-1].isalnum() else label


def _sentences(block: MarkdownBlock) -> Iterator[Prose]:
    # Emphasis may have hidden a citation.
    prose = without_citations(without_decoration(block.prose))
    prose = Prose(unwrapped(prose.text), prose.places)
    for start, end in [(0, len(prose.text))] if block.kind == "row" else sentence_spans(prose.text):
        sentence = prose[start:end]
        if opening := OPENING.match(sentence.text):
            sentence = sentence[opening.end() :]
            sentence = Prose(sentence.text[:1].upper()[:1] + sentence.text[1:], sentence.places)
        if _WORD.search(sentence.text) and not SMALL_TALK.fullmatch(sentence.text):
            yield sentence
