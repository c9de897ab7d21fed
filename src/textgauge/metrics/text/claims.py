"""The sentences of a chat answer that may claim something, without its markup, citations and small talk."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import regex

from textgauge.core.segments import Span, sentence_spans
from textgauge.metrics.text.claims_boilerplate import ASSENT, CITATIONS, DECORATION, OPENING, SMALL_TALK
from textgauge.metrics.text.markdown import Block, Prose, blocks

_LONGEST_LABEL = 6
"""In words. A longer heading is a statement, and a longer line does not merely name the list below it."""
_SHORT = 40
"""In characters."""
_WORD = regex.compile(r"[\p{L}\p{N}]")
_WRAPPED = regex.compile(r"(?<=[\p{L}\p{N},])[ \t]?\r?\n(?=\p{Ll})")
_ASSENT = regex.compile(rf"\W*({ASSENT})\W*", regex.I)


class Sentence(NamedTuple):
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
    """A lead-in ("These are allowed:") is one claim with what follows it, and the `lead` of the rest of its list."""
    answer = _after_reasoning(Prose.of(text)).without(CITATIONS)
    parsed = list(blocks(answer))
    # Code claims nothing, unless the whole answer was put in a fence.
    found = list(_claims(block for block in parsed if block.kind != "code")) or list(_claims(parsed))
    if not found and (assent := _ASSENT.fullmatch(answer.text)):
        return [Sentence(answer[slice(*assent.span(1))])]
    return found


def unwrapped(text: str) -> str:
    """The same length of text, without the line breaks that fall inside a sentence."""
    return str(_WRAPPED.sub(lambda match: " " * len(match[0]), text))


def _after_reasoning(reply: Prose) -> Prose:
    """Some chat templates open the block themselves, so that only its end is in the reply."""
    before, end, _ = reply.text.partition("</think>")
    opened = before.lstrip().startswith("<think>")
    if end and (opened or "<think>" not in before):
        return reply[len(before) + len(end) :]
    return reply[:0] if opened else reply


def _claims(parsed: Iterable[Block]) -> Iterator[Sentence]:
    heading = ""
    lead_ins: dict[int, str] = {}
    waiting: list[Prose] = []
    """Lead-ins that nothing has followed yet."""
    unused: Prose | None = None
    """A heading that nothing has followed yet."""
    for block in parsed:
        found = list(_sentences(block))
        if block.kind == "heading" and len(found) == 1 and len(found[0].text.split()) <= _LONGEST_LABEL:
            heading = " ".join(_as_lead_in(part.text) for part in (unused, found[0]) if part)
            unused, lead_ins = found[0], {}
            continue
        depth = block.depth + (block.kind == "row")
        for sentence in found:
            lead_ins = {level: text for level, text in lead_ins.items() if level < depth}
            if sentence.text.endswith((":", "：")):
                waiting.append(sentence)
                lead_ins[depth] = sentence.text
                continue
            said = {part.text for part in waiting}
            lead = " ".join(text for text in (heading, *lead_ins.values()) if text and text not in said)
            yield Sentence(Prose.joined([*(x for part in waiting for x in (part, " ")), sentence]), lead)
            waiting, unused = [], None
            if len(sentence.text.split()) <= _LONGEST_LABEL and sentence.text[-1].isalnum():
                lead_ins[depth] = _as_lead_in(sentence.text)
    yield from (Sentence(part, heading) for part in waiting)
    if unused and not waiting:
        yield Sentence(unused)


def _as_lead_in(label: str) -> str:
    return f"{label}:" if label[-1].isalnum() else label


def _sentences(block: Block) -> Iterator[Prose]:
    prose = block.prose.without(DECORATION)
    prose = Prose(unwrapped(prose.text), prose.places)
    for start, end in [(0, len(prose.text))] if block.kind == "row" else sentence_spans(prose.text):
        sentence = prose[start:end]
        if opening := OPENING.match(sentence.text):
            sentence = sentence[opening.end() :]
            sentence = Prose(sentence.text[:1].upper()[:1] + sentence.text[1:], sentence.places)
        if _WORD.search(sentence.text) and not SMALL_TALK.fullmatch(sentence.text):
            yield sentence
