"""Where a candidate mentions the reference, or a rival to it. The model is told, and decides what is meant.

This is the part of the model's input that needs no tokenizer. Trained models depend on it, as they do on `layout.py`.
"""

import math
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import regex
from anyascii import anyascii
from rapidfuzz import fuzz, process
from rapidfuzz.distance import Levenshtein

from textgauge.metrics.judge.closed_answers import Choices, find_choices
from textgauge.metrics.text.characters import squad_normalised
from textgauge.metrics.text.english_words import Word, words

_CLAIM = "The answer is "
_ARTICLES = ("a", "an", "the")
_QUESTION_CHARACTERS, _SHORT_TEXT = 400, 300
_LEAST_LETTERS, _LEAST_WORD_SIMILARITY, _LEAST_TEXT_SIMILARITY = 4, 78, 60
_MOST_NUMBERS_TO_ROUND, _MOST_NUMBERS_TO_RELATE = 20, 12
_SCALES = [10.0**power for power in (2, -2, 3, -3, 6, -6, 9, -9)]
# An English vocabulary has few tokens for these scripts, and in Latin letters names and loan words can be recognised.
_ROMANISED = regex.compile(
    r"[[\p{L}\p{M}]--[\p{Latin}\p{Greek}\p{Han}\p{Common}\p{Inherited}]]+|\p{Greek}{3,}", regex.V1
)
_BESIDE_HAN = regex.compile(r"(?<=\p{Han})(?=[A-Za-z\d])|(?<=[A-Za-z\d])(?=\p{Han})")


class JudgeTokenType(IntEnum):
    """A token's type. Trained models depend on these numbers."""

    QUESTION = 0
    CANDIDATE = 1
    SIMILAR = 2
    SHARED = 3
    MENTION = 4
    RIVAL = 5
    REFERENCE = 6
    ABSENT = 7
    RESEMBLED = 8
    FOUND = 9
    # Only from the second layout on.
    ROUNDED = 10
    NEAR = 11
    SCALED = 12
    OPPOSITE = 13
    ADDED = 14
    DROPPED = 15

    @property
    def is_in_reference(self) -> bool:
        return JudgeTokenType.REFERENCE <= self <= JudgeTokenType.FOUND or self is JudgeTokenType.DROPPED


class Marks(NamedTuple):
    """The start, end and type of spans in each text. A later span overrides an earlier."""

    candidate: Sequence[tuple[int, int, JudgeTokenType]] = ()
    reference: Sequence[tuple[int, int, JudgeTokenType]] = ()

    @property
    def mentions(self) -> list[tuple[int, int]]:
        return [(start, end) for start, end, mark in self.candidate if mark is JudgeTokenType.MENTION]


class MarkedAnswer(NamedTuple):
    """The three texts that the model reads, with the marks in two of them, and the signals for its head."""

    question: str
    candidate: str
    reference: str
    marks: Marks = Marks()
    signals: Sequence[float] = ()


def mark_answer(question: str, candidate: str, reference: str, layout: int) -> MarkedAnswer:
    """The texts as that version of the layout shows them, with the reference worded as a claim."""
    candidate_as_given, candidate, opening = candidate, candidate.strip(), _CLAIM
    if choices := find_choices(question, reference):
        question, reference, opening = choices.stem, choices.options[choices.right], f"{_CLAIM}({choices.right}) "
    if layout == 1:
        marks = find_marks(candidate, reference, choices)
        signals = _word_signals(question, candidate, reference, marks)
    else:
        if len(question) > _QUESTION_CHARACTERS:
            question = f"{question[: _QUESTION_CHARACTERS // 2]} {question[-_QUESTION_CHARACTERS // 2 :]}"
        in_other_script = candidate_as_given.isascii() != reference.isascii()
        romanised = _readable(candidate) != candidate
        question, candidate, reference = _readable(question), _readable(candidate), _readable(reference)
        marks = find_marks(candidate, reference, choices)
        if romanised:
            marks = _with_joined_mention(marks, candidate, reference)
        numbers, shares = _numbers(candidate, reference)
        signals = [
            *_word_signals(question, candidate, reference, marks),
            *_spelling_signals(candidate, reference),
            float(in_other_script),
            *shares,
        ]
        edits = _edits(candidate, reference)
        marks = Marks(
            [*marks.candidate, *edits.candidate, *numbers.candidate],
            [*marks.reference, *edits.reference, *numbers.reference],
        )
    question = question.strip()
    return MarkedAnswer(
        f"{question}?" if question[-1:].isalnum() else question,
        candidate,
        f"{opening}{reference}".rstrip(". ") + ".",
        Marks(
            marks.candidate, [(start + len(opening), end + len(opening), mark) for start, end, mark in marks.reference]
        ),
        signals,
    )


def find_marks(candidate: str, reference: str, choices: Choices | None = None) -> Marks:
    """Mark the words that the texts share or nearly share. With choices, `reference` is the right option's text."""
    said, wanted = words(candidate), words(reference)
    keys, said_keys = {word.key for word in wanted}, {word.key for word in said}
    alike = _alike(said_keys - keys, keys - said_keys)
    numeric = any(isinstance(key, float) for key in keys)
    marked = []
    for word in said:
        if word.key in keys and word.has_content:
            marked.append((word.start, word.end, JudgeTokenType.SHARED))
        elif word.key in alike:
            marked.append((word.start, word.end, JudgeTokenType.SIMILAR))
        elif numeric and isinstance(word.key, float):
            marked.append((word.start, word.end, JudgeTokenType.RIVAL))
    whole = [(*span, JudgeTokenType.MENTION) for span in _occurrences(wanted, said)]
    if choices:
        rivals = [text for letter, text in choices.options.items() if letter != choices.right]
        whole = [(*span, JudgeTokenType.RIVAL) for text in rivals for span in _occurrences(words(text), said)] + whole
        # One option's text can lie within another's.
        whole.sort(key=lambda span: span[1] - span[0])
        whole += [
            (at, at + 1, JudgeTokenType.MENTION if letter == choices.right else JudgeTokenType.RIVAL)
            for letter, at in choices.letters_in(candidate)
        ]
    states = dict.fromkeys(alike.values(), JudgeTokenType.RESEMBLED) | dict.fromkeys(said_keys, JudgeTokenType.FOUND)
    return Marks(
        marked + whole, [(word.start, word.end, states.get(word.key, JudgeTokenType.ABSENT)) for word in wanted]
    )


def preselect(candidate: str, references: Sequence[str], most: int) -> list[str]:
    """The references that the candidate is likeliest to mean, likeliest first."""
    distinct = list(dict.fromkeys(text.strip() for text in references if text.strip()))
    return sorted(distinct, key=lambda text: -_overlap(candidate, text))[:most] if len(distinct) > 1 else distinct


def _overlap(candidate: str, reference: str) -> float:
    """How likely a reference is to be the one that the candidate means, to choose among many."""
    said, wanted = words(candidate), words(reference)
    mentioned = 2 if any(_occurrences(wanted, said)) else 0
    return mentioned + _recall(wanted, said) + _trigram_recall(reference, candidate) + min(len(wanted), 5) / 100


def _word_signals(question: str, candidate: str, reference: str, marks: Marks) -> list[float]:
    """Numbers for the model's head, each about 0 to 1. Trained models depend on their order."""
    said, wanted, asked = words(candidate), words(reference), {word.key for word in words(question)}
    plain_candidate, plain_reference = _normalised(candidate), _normalised(reference)
    numbers = [word for word in wanted if isinstance(word.key, float)]
    return [
        float(bool(marks.mentions)),
        float(bool(plain_reference) and plain_reference in plain_candidate),
        float(any(_occurrences(said, wanted))),
        _recall(wanted, said),
        _recall([word for word in wanted if word.key not in asked], said),
        _recall([word for word in said if word.key not in asked], wanted),
        _trigram_recall(reference, candidate),
        _trigram_recall(candidate, reference),
        float(bool(numbers)),
        _recall(numbers, said),
        min(math.log1p(len(said)), 5) / 5,
        min(math.log1p(len(wanted)), 3) / 3,
    ]


def _spelling_signals(candidate: str, reference: str) -> list[float]:
    """How alike the texts' last characters are in Latin letters, and how their lengths compare."""
    said, wanted = (anyascii(text[-_SHORT_TEXT:]).lower() for text in (candidate, reference))
    return [
        fuzz.ratio(said, wanted) / 100,
        fuzz.partial_ratio(said, wanted) / 100,
        math.tanh(math.log((len(candidate) + 1) / (len(reference) + 1)) / 2),
    ]


def _with_joined_mention(marks: Marks, candidate: str, reference: str) -> Marks:
    """Romanising can join words, so that a mention of the reference is only a substring."""
    start = candidate.lower().rfind(reference.lower())
    if marks.mentions or len(reference) < _LEAST_LETTERS or start < 0:
        return marks
    return Marks([*marks.candidate, (start, start + len(reference), JudgeTokenType.MENTION)], marks.reference)


def _occurrences(phrase: Sequence[Word], text: Sequence[Word]) -> Iterator[tuple[int, int]]:
    keys = [word.key for word in phrase if word.key not in _ARTICLES]
    kept = [word for word in text if word.key not in _ARTICLES]
    if not keys:
        return
    for i, word in enumerate(kept):
        if word.key == keys[0] and [later.key for later in kept[i : i + len(keys)]] == keys:
            yield word.start, kept[i + len(keys) - 1].end


def _alike(said: set[str | float], wanted: set[str | float]) -> dict[str | float, str | float]:
    """For words that are nearly in the reference, such as another spelling or a rounding, what they resemble."""
    spelt = sorted(key for key in wanted if isinstance(key, str) and len(key) >= _LEAST_LETTERS)
    numbers = sorted(key for key in wanted if isinstance(key, float))[:_MOST_NUMBERS_TO_ROUND]
    found: dict[str | float, str | float] = {}
    for key in said:
        near: list[str | float] = []
        if isinstance(key, float):
            near = [number for number in numbers if _rounds_to(key, number) or _rounds_to(number, key)]
        elif len(key) >= _LEAST_LETTERS:
            nearest = process.extractOne(key, spelt, scorer=fuzz.ratio, score_cutoff=_LEAST_WORD_SIMILARITY)
            near = [nearest[0]] if nearest else [word for word in spelt if word.startswith(key) or key.startswith(word)]
        if near:
            found[key] = near[0]
    return found


def _rounds_to(fine: float, coarse: float) -> bool:
    """Whether `coarse` is `fine` to fewer decimals, or as a percentage."""
    rounded = not coarse.is_integer() and any(round(fine, places) == coarse for places in range(1, 7))
    return rounded or (0 < fine < 1 and math.isclose(fine * 100, coarse))


def _recall(wanted: Sequence[Word], text: Sequence[Word]) -> float:
    keys = {word.key for word in wanted if word.has_content}
    return len(keys & {word.key for word in text}) / max(len(keys), 1)


def _trigram_recall(wanted: str, text: str) -> float:
    grams = _trigrams(wanted)
    return len(grams & _trigrams(text)) / max(len(grams), 1)


# A candidate is compared with each of its references, and then again for the model's input.
_normalised = lru_cache(maxsize=16)(squad_normalised)


@lru_cache(maxsize=16)
def _trigrams(text: str) -> frozenset[str]:
    text = f" {_normalised(text)} "
    return frozenset([text[i : i + 3] for i in range(len(text) - 2)])


def _readable(text: str) -> str:
    """The text with most other scripts in Latin letters."""
    if text.isascii():
        return text.strip()
    return str(_BESIDE_HAN.sub(" ", _ROMANISED.sub(lambda match: anyascii(match[0]), text))).strip()


def _numbers(candidate: str, reference: str) -> tuple[Marks, list[float]]:
    """Numbers that are close to the reference's. Also the shares of each side's numbers that have a counterpart."""
    wanted = [(word, word.key) for word in words(reference) if isinstance(word.key, float)][:_MOST_NUMBERS_TO_RELATE]
    said = [(word, word.key) for word in words(candidate) if isinstance(word.key, float)] if wanted else []
    equal = {value for _, value in said} & {value for _, value in wanted}
    close: set[float] = set()
    ours, theirs, agreed = [], [], {*equal}
    for word, value in said:
        if value in equal or not value:
            continue
        for other, target in wanted:
            if target and target not in equal and (mark := _relation(value, target)):
                ours.append((word.start, word.end, mark))
                theirs.append((other.start, other.end, JudgeTokenType.RESEMBLED))
                (agreed if mark is JudgeTokenType.ROUNDED else close).update((value, target))
                break
    shares = [
        sum(value in among for _, value in side) / max(len(side), 1)
        for among, side in ((agreed, wanted), (agreed, said), (close, wanted), (agreed | close, said[-1:]))
    ]
    return Marks(ours, theirs), shares


def _relation(value: float, target: float) -> JudgeTokenType | None:
    if _is_rounding(value, target):
        return JudgeTokenType.ROUNDED
    if abs(value / target - 1) <= 0.02:
        return JudgeTokenType.NEAR
    if _is_rounding(-value, target):
        return JudgeTokenType.OPPOSITE
    return JudgeTokenType.SCALED if any(_is_rounding(value * scale, target, 0.01) for scale in _SCALES) else None


def _is_rounding(first: float, second: float, most: float = 0.05) -> bool:
    """Whether one is the other to fewer digits. Two whole numbers must be large for that."""
    if not abs(first / second - 1) <= (0.005 if first.is_integer() and second.is_integer() else most):
        return False
    if first.is_integer() and second.is_integer() and abs(second) < 10_000:
        return first == second
    pairs = ((first, second), (second, first))
    return any(math.isclose(float(f"{fine:.{n}e}"), coarse) for fine, coarse in pairs for n in range(9))


def _edits(candidate: str, reference: str) -> Marks:
    """Where two short texts are much alike, the characters in which they differ, such as a sign or a bracket."""
    if max(len(candidate), len(reference)) > _SHORT_TEXT or fuzz.ratio(candidate, reference) < _LEAST_TEXT_SIMILARITY:
        return Marks()
    edits = [edit for edit in Levenshtein.opcodes(candidate.lower(), reference.lower()) if edit.tag != "equal"]
    added = [(edit.src_start, edit.src_end, JudgeTokenType.ADDED) for edit in edits]
    dropped = [(edit.dest_start, edit.dest_end, JudgeTokenType.DROPPED) for edit in edits]
    return Marks(
        [(start, end, mark) for start, end, mark in added if not candidate[start:end].isalpha()],
        [(start, end, mark) for start, end, mark in dropped if not reference[start:end].isalpha()],
    )
