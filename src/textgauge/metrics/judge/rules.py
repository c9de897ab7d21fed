"""What can be settled without a model: whether an answer agrees with a reference, or with another sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import regex

from textgauge.core.segments import Span, sentence_spans
from textgauge.metrics.judge.bounded import time_limit
from textgauge.metrics.judge.closed_answers import compare_options, compare_refusal, compare_yes_or_no, is_refusal
from textgauge.metrics.judge.compare import compare
from textgauge.metrics.judge.final_answer import (
    Answer,
    marked_answer,
    stated_values,
    stops_short,
    unmarked_answer,
    without_next_question,
)
from textgauge.metrics.judge.matching import AnswerMatch, Context
from textgauge.metrics.judge.notation import bare, compiled, tidy

_LONGEST_WHOLE, _SHORT_REPLY, _OPENING, _CLOSING = 2000, 600, 1000, 3000
_WORDS_OF_A_SENTENCE, _WORDS_OF_A_STATEMENT, _WORDS_OF_A_PARAGRAPH = 3, 4, 9
_LEADS_UP = regex.compile(r"\b(?:is|are|was|equals) [^ ]*(?:\d|\\)|=|^(?:So|Therefore|Thus|Hence)\b")
_VALUE = regex.compile(r"[\d\\]")
_NUMBER = regex.compile(r"\d+(?:[.,]\d+)*")
_FALLS = regex.compile(r"(?i)\b(?:decreas|declin|drop|fell|fall|loss|lost|lose|down|reduc|outflow|negative|deficit)")
_HEDGE = regex.compile(r"(?i)(?:it(?:'s| is| was| could be| might be) )?either [^.!?;]+ or [^.!?;]+")


class Text:
    """A candidate or a reference, and where its final answer is."""

    def __init__(self, text: str, question: str, *, is_reference: bool = False) -> None:
        self.original = text
        self.whole = text if is_reference else without_next_question(text, question)
        self._question, self._is_reference = question, is_reference
        self.marked = marked_answer(self.whole)

    @cached_property
    def answer(self) -> Answer | None:
        """The final answer, whether the text marks it or only states it."""
        if self.marked:
            return self.marked
        found = unmarked_answer(self.whole, self._question)
        # In a reference, bold words and "so" stress one point among others, unless it is a calculation.
        if found and self._is_reference and len(sentence_spans(self.whole)) > 1 and "=" not in self.whole:
            return None
        return found

    @property
    def span(self) -> Span:
        """Where the final answer is, or else the whole text."""
        return (self.answer.start, self.answer.end) if self.answer else (0, len(self.whole))

    @cached_property
    def forms(self) -> list[str]:
        """The tidy texts that may be the whole answer."""
        texts = [] if self.marked or len(self.whole) > _LONGEST_WHOLE else [self.whole]
        if self.answer:
            texts.append(self.answer.text)
        # Tags or a JSON field may hold several sentences, with a conclusion of their own.
        if self.marked and ". " in self.marked.text and (inner := unmarked_answer(self.marked.text, self._question)):
            texts.append(inner.text)
        return list(dict.fromkeys(map(tidy, texts)))

    @cached_property
    def shown(self) -> str:
        """The part of the text that the model reads."""
        text = self.whole
        if self.answer and self._is_reference and self.answer.place != "in bold":
            text = self.answer.text
        elif self.marked and self.marked.delimited:
            text = ", ".join([*self.marked.earlier[-2:], self.marked.text])
        elif self.marked and len(text) > _SHORT_REPLY and self.marked.start > len(text) / 2:
            text = text[text.rfind("\n", 0, max(0, self.marked.start - 30)) + 1 :]
        if len(text) > _OPENING + _CLOSING:
            text = f"{text[:_OPENING]} {text[-_CLOSING:]}"
        return tidy(text) or text

    @cached_property
    def has_key_points(self) -> bool:
        """Whether it is prose of several sentences, with no final answer to single out."""
        lengths = [len(compiled(r"\p{L}{2,}|\p{Han}").findall(self.whole[a:b])) for a, b in sentence_spans(self.whole)]
        several = (
            sum(length >= _WORDS_OF_A_SENTENCE for length in lengths) > 1 and sum(lengths) >= _WORDS_OF_A_PARAGRAPH
        )
        return several and not self.answer and not compiled(r"\\[a-z]{3}").search(self.whole)


@dataclass(frozen=True, slots=True)
class Ruling:
    """What a rule decided, and the two texts that it compared."""

    comparison: AnswerMatch
    found: str | None
    """The candidate's answer as it was compared. None where it gives none."""
    wanted: str = ""


def decide(candidate: Text, reference: Text, context: Context) -> Ruling | None:
    """Compare the final answers by the rules. None where no rule has read both whole."""
    if candidate.whole.strip() == reference.whole.strip():
        return Ruling(AnswerMatch(True, "text"), candidate.whole, reference.whole)
    if not candidate.marked and stops_short(candidate.whole):
        return Ruling(AnswerMatch(False, "", "the reasoning stops short"), None)
    with time_limit():
        for said, wanted in product(candidate.forms, reference.forms):
            if ruling := _decide(said, wanted, context):
                return _with_earlier_boxes(ruling, candidate, wanted, context)
        if candidate.answer and reference.answer:
            return _decide_by_value(candidate.forms[-1], reference.forms[-1], context)
    return None


def same_answers(candidates: Sequence[str], question: str | None = None) -> list[int | None]:
    """For each sample, the index of the first with an equal answer. None where it is empty, refuses or stops short."""
    context = Context(question or "", tolerance=0.0)
    firsts: list[tuple[int, Text]] = []
    known: dict[str, int] = {}
    groups: list[int | None] = []
    for index, candidate in enumerate(candidates):
        text = Text(candidate, context.question)
        answer = text.forms[-1] if text.answer else text.whole.strip()
        if not answer or is_refusal(answer) or (not text.marked and stops_short(text.whole)):
            groups.append(None)
            continue
        if answer not in known:
            known[answer] = next((first for first, other in firsts if _is_same_answer(text, other, context)), index)
            if known[answer] == index:
                firsts.append((index, text))
        groups.append(known[answer])
    return groups


def _is_same_answer(one: Text, other: Text, context: Context) -> bool:
    """It is checked both ways round, since a reference may be a rounding of an answer, and not the reverse."""
    rulings = (decide(*pair, context) for pair in ((one, other), (other, one)))
    return all(ruling and ruling.comparison.agrees for ruling in rulings)


def _decide(said: str, wanted: str, context: Context) -> Ruling | None:
    found = compare_options(said, wanted, context) or compare_yes_or_no(said, wanted)
    if not found and is_refusal(said):
        return Ruling(refusal, said, wanted) if (refusal := compare_refusal(wanted)) else None
    if not found and _HEDGE.fullmatch(bare(said)) and not compiled(r"\bor\b|[,/]|\\pm").search(wanted):
        return Ruling(AnswerMatch(False, "", "it hedges between several"), None)
    found = found or compare(said, wanted, context)
    return Ruling(found, said, wanted) if found else None


def _with_earlier_boxes(ruling: Ruling, candidate: Text, wanted: str, context: Context) -> Ruling | None:
    """Boxes that stand apart may be the parts of one answer, or the answers to a question's several parts."""
    if ruling.comparison.agrees or not (candidate.marked and candidate.marked.earlier):
        return ruling
    earlier = [tidy(text) for text in candidate.marked.earlier[-5:]]
    together = _decide(", ".join([*earlier, ruling.found or ""]), wanted, context)
    return together if together and together.comparison.agrees else ruling


def _decide_by_value(said: str, wanted: str, context: Context) -> Ruling | None:
    """Decide where either is a sentence that states one value, apart from those that it repeats from the question."""
    given = {*_NUMBER.findall(context.question)}
    readings = stated_values(said)
    if ruling := _decide_by_reading(readings, said, wanted, given, context):
        return ruling
    # Only a reference that leads up to its value is read for that alone: "Smith in 1990" also names someone.
    if not _LEADS_UP.search(wanted):
        return None
    for values in stated_values(wanted):
        new = [value for value in values if not _repeats(value, given)]
        if len(new) == 1 and _VALUE.search(new[0]) and not _FALLS.search(f"{said} {wanted}"):
            is_sentence = len(wanted.split()) > _WORDS_OF_A_STATEMENT and len(said.split()) > _WORDS_OF_A_STATEMENT
            ruling = _decide(said, new[0], context) or _decide_by_reading(readings, said, new[0], given, context)
            # Two long sentences can share a number and still say different things.
            if ruling and not (is_sentence and ruling.comparison.agrees and not context.question):
                return ruling
    return None


def _decide_by_reading(
    readings: list[list[str]], said: str, wanted: str, given: set[str], context: Context
) -> Ruling | None:
    for values in readings:
        new = [value for value in values if not _repeats(value, given)] or values
        if len(new) == 1 and (ruling := _decide(new[0], wanted, context)):
            others = (compare(value, wanted, context) for value in values if value != new[0])
            # "Fell by 3%" has its sign in a word, and the answer may be a number that the question has too.
            doubtful = _FALLS.search(said) or any(other and other.agrees for other in others)
            return None if doubtful and not ruling.comparison.agrees else ruling
    return None


def _repeats(value: str, given: set[str]) -> bool:
    """Whether a value holds only numbers that the question gave."""
    numbers = _NUMBER.findall(value)
    return bool(numbers) and {*numbers} <= given and not compiled(r"[\\=/^]").search(value)
