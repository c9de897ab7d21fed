"""The answer in a reply that does not mark it: the whole of a short reply, or what its conclusion states."""

from functools import lru_cache
from itertools import pairwise

import regex

from textgauge.core.segments import sentence_spans
from textgauge.metrics.judge.amounts import in_digits
from textgauge.metrics.judge.final_answer import SECOND_THOUGHTS, Answer
from textgauge.metrics.judge.notation import FUNCTIONS, bare, compiled
from textgauge.metrics.judge.times import DATE

_LONGEST_SENTENCE, _CONCLUSION, _LONG_REASONING = 400, 1200, 1000
_CONCLUDES = regex.compile(
    r"(?i)[\W_]*(?:(?:so|therefore|thus|hence|consequently|finally|altogether|in (?:total|all|conclusion|summary|short)"
    r"|the (?:final )?result is|we conclude)\b|所以|因此)"
)
# A formula or a value on its own after a line of prose, at the very end.
_LAST_LINE = regex.compile(
    r"(?:\p{L}{3}[.:]?|[\p{L}$)][.:]\**) *\n\s*(?P<answer>\\\[(?:(?!\\\[).)*\\\]|\$\$[^$]*\$\$|(?![-*•] |\d+[.)] )"
    r"(?:(?!(?<![\\a-z])[a-z]{4})[^\n])*\d[^\n]{0,4}?)\.?\s*\Z",
    regex.DOTALL,
)
# Words after which a value in the sentence may not be what it asserts.
_QUALIFIED = regex.compile(
    r"(?i)(?<!\\)\b(?:not|no|never|neither|nor|cannot|but|however|though|although|whereas|while|if|unless|either|or|than|least"
    r"|most|under|over|above|below|before|after|between|until|except|instead|wrong|incorrect|mistake\w*|myth|tempting"
    r"|some|many|people|thought|would|could|might|maybe|perhaps|twice|half"
    r"|divided|multiplied|double|squared?|root|times|up to"
    r"|nicht|kein\w*|pas|não|non|не)\b|n't|\?|:$|[不没]|ない"
)
_BOLD = regex.compile(r"\*\*(?=\S)([^*\n]{1,200})(?<![:\s])\*\*(?!:)")
_COPULA = regex.compile(r"(?:\b(?:is|are|was|were|equals|equal to|be)\b|'s):? |: ")
_PROSE = regex.compile(rf"(?!(?:{FUNCTIONS}|pi)$)[(\"]?(?:\p{{L}}[\p{{L}}'-]+|[aAI])[,.:;!)\"]*")
_ENDS_A_UNIT = regex.compile(
    r"(?i)(?:an?|the|of|in|on|at|for|from|by|with|as|to|and|is|are|was|were|each|that|which|when|after|this|it|left)\b"
)
_DELIBERATES = regex.compile(r"(?i)\b(?:wait|hmm+|alternatively|maybe|perhaps|let me|let's|I need|I think)\b")
_FINISHED = regex.compile(
    r"(?:[.!。\"”]|\\\]|\$\$|```|\*\*|\p{Lu}{3}|(?:^|\n|\. )(?:So|Therefore|Thus),? [\w ]+ (?:is|are) [\d.,]+)['\")*]*$"
)
_MOST_UNIT_WORDS = 3


def unmarked_answer(text: str, question: str) -> Answer | None:
    """The sentence, or the bold words, in which the reply settles on its answer."""
    offset = max(0, len(text) - _CONCLUSION)
    spans = [(offset + start, offset + end) for start, end in sentence_spans(text[offset:])]
    if not spans or SECOND_THOUGHTS.search(text, spans[-1][0]):
        return None
    bold = [match for match in _BOLD.finditer(text, offset) if match[1] not in question]
    for start, end in [spans[-1], *([spans[0]] if len(bold) == 1 and not offset else [])]:
        inside = [match for match in bold if start <= match.start() < end]
        context = text[start:end] if end == spans[-1][1] else text
        if len(inside) == 1 and not _QUALIFIED.search(context.replace(inside[0][0], "")):
            return Answer(inside[0][1], inside[0].start(1), inside[0].end(1), "in bold")
    if len(spans) == 1 and not offset:
        return Answer(text[slice(*spans[0])], *spans[0], "as the whole reply")
    if (line := _LAST_LINE.search(text, offset)) and not _QUALIFIED.search(
        text[: line.start("answer")].rstrip(": \n*").rpartition("\n")[2][-100:]
    ):
        return Answer(line["answer"], line.start("answer"), line.end("answer"), "on the last line")
    for start, end in reversed(spans[-3:]):
        if _CONCLUDES.match(text, start):
            return Answer(text[start:end], start, end, "in the conclusion")
        if compiled(r"\d").search(text[start:end]) or _QUALIFIED.search(text, start, end):
            break
    return None


def stops_short(text: str) -> bool:
    """Whether it is a long deliberation that ends in the middle of a sentence."""
    if len(text) < _LONG_REASONING or _FINISHED.search(text[-200:].rstrip()):
        return False
    return len(_DELIBERATES.findall(text[-8 * _LONG_REASONING :])) > 3


@lru_cache(maxsize=64)
def stated_values(sentence: str) -> list[list[str]]:
    """Ways to read a tidy sentence as giving a value. Each is a list of every value that it then holds."""
    if len(sentence) > _LONGEST_SENTENCE or _QUALIFIED.search(sentence.replace("and a half", "")):
        return []
    readings = [_values(sentence)]
    if copulas := list(_COPULA.finditer(sentence)):
        head, tail = sentence[: copulas[-1].start()], sentence[copulas[-1].end() :]
        if len(copulas) == 1 or not compiled(r"\d|\b[B-J]\b").search(head):
            readings.insert(0, [*_values(head), bare(tail)])
    return readings


def _values(sentence: str) -> list[str]:
    """Each date, and each run of mathematics with the words of its unit."""
    found: list[str] = [match[0] for match in DATE.finditer(sentence)]
    words = in_digits(DATE.sub("then", sentence)).split()
    run: list[str] = []
    unit_words = 0
    for word, following in pairwise([*words, ""]):
        is_prose = bool(_PROSE.fullmatch(word))
        joins = word in ("and", "to", "minus", "negative", "plus") and not _PROSE.fullmatch(following or "end")
        in_unit = run and unit_words < _MOST_UNIT_WORDS and run[-1][-1] not in ",;:." and not _ENDS_A_UNIT.match(word)
        if not is_prose or (joins and (run or word not in ("and", "to"))):
            run, unit_words = [*run, word], 0
        elif in_unit:
            run, unit_words = [*run, word], unit_words + 1
        elif run:
            found.append(" ".join(run))
            run = []
    return [bare(value) for value in (*found, " ".join(run)) if compiled(r"[\d\\π]").search(value)]
