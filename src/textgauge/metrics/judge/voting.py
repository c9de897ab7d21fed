"""Which of several samples for one question give the same final answer, by the rules alone."""

from collections.abc import Sequence

from textgauge.metrics.judge.closed import is_refusal
from textgauge.metrics.judge.matching import Context
from textgauge.metrics.judge.prose import stops_short
from textgauge.metrics.judge.rules import Text, decide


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
            known[answer] = next((first for first, other in firsts if _equal(text, other, context)), index)
            if known[answer] == index:
                firsts.append((index, text))
        groups.append(known[answer])
    return groups


def _equal(one: Text, other: Text, context: Context) -> bool:
    """Both ways round, since a reference may be a rounding of an answer, and not the reverse."""
    rulings = (decide(*pair, context) for pair in ((one, other), (other, one)))
    return all(ruling and ruling.comparison.agrees for ruling in rulings)
