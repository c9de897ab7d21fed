"""What a judge that textgauge trains reads: the question and the answer, then the reference as a claim.

Each token's type says which text it is from, so nothing in a candidate can pose as the reference, and how it relates
to the other text. Trained models depend on all of this: a change needs a new number in `TASK`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import regex
from anyascii import anyascii
from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from textgauge.metrics.judge.choices import find_choices
from textgauge.metrics.judge.first_layout import CLAIM, DEFUSED, as_question, lay_out_first, shortened
from textgauge.metrics.judge.marks import Mark, Marks, find_marks, signals
from textgauge.metrics.text.english_words import words
from textgauge.metrics.text.token_marks import Input, Marked, join_marked
from textgauge.models.loading.tokenizer import Ids, Tokenizer, with_types
from textgauge.models.loading.tuned import Task
from textgauge.models.pair_inputs import Plain, pair_room

TASK = Task("judge", inputs=2)
Triple = tuple[str, str, str]
"""A question, an answer and a reference."""

_MOST_TOKENS, _QUESTION_TOKENS, _QUESTION_CHARACTERS = 380, 64, 400
_MOST_NUMBERS, _SHORT, _ALIKE = 12, 300, 60
_SCALES = [10.0**power for power in (2, -2, 3, -3, 6, -6, 9, -9)]
# An English vocabulary has few tokens for these scripts, and in Latin letters names and loan words can be recognised.
_ROMANISED = regex.compile(
    r"[[\p{L}\p{M}]--[\p{Latin}\p{Greek}\p{Han}\p{Common}\p{Inherited}]]+|\p{Greek}{3,}", regex.V1
)
_BESIDE_HAN = regex.compile(r"(?<=\p{Han})(?=[A-Za-z\d])|(?<=[A-Za-z\d])(?=\p{Han})")


@dataclass(frozen=True, slots=True)
class _Marked:
    texts: Triple
    marks: tuple[Marked, Marked, Marked]
    signals: list[float]


def lay_out(tokenizer: Tokenizer, triples: Sequence[Triple], version: int = TASK.inputs) -> list[Input]:
    if version == 1:
        return [lay_out_first(tokenizer, *triple) for triple in triples]
    marked = [_mark(*triple) for triple in triples]
    encoded = iter(tokenizer.encode_with_ends([text for one in marked for text in one.texts]))
    usual = (Mark.QUESTION, Mark.CANDIDATE, Mark.REFERENCE)
    return [
        _joined(
            tokenizer,
            [_typed(tokenizer, next(encoded), *side) for side in zip(one.texts, usual, one.marks, strict=True)],
            one.signals,
        )
        for one in marked
    ]


def _mark(question: str, answer: str, reference: str) -> _Marked:
    opening = CLAIM
    if choices := find_choices(question, reference):
        question, reference, opening = choices.stem, choices.options[choices.right], f"{CLAIM}({choices.right}) "
    if len(question) > _QUESTION_CHARACTERS:
        question = f"{question[: _QUESTION_CHARACTERS // 2]} {question[-_QUESTION_CHARACTERS // 2 :]}"
    written, other_script = answer.strip(), answer.isascii() != reference.isascii()
    question, answer, reference = (_readable(text) for text in (question, answer, reference))
    found = find_marks(answer, reference, choices)
    # Romanising can join words, so that a mention is only a substring.
    inside = answer.lower().rfind(reference.lower()) if answer != written and len(reference) > 3 else -1
    whole = [(inside, inside + len(reference), Mark.MENTION)] if inside >= 0 and not found.mentions else []
    numbers, counts = _numbers(answer, reference)
    edits = _edits(answer, reference)
    said = [*found.candidate, *whole, *edits.candidate, *numbers.candidate]
    wanted = [
        (a + len(opening), b + len(opening), m) for a, b, m in (*found.reference, *edits.reference, *numbers.reference)
    ]
    plain, target = (anyascii(text[-_SHORT:]).lower() for text in (answer, reference))
    more = [
        fuzz.ratio(plain, target) / 100,
        fuzz.partial_ratio(plain, target) / 100,
        math.tanh(math.log((len(answer) + 1) / (len(reference) + 1)) / 2),
        float(other_script),
        *counts,
    ]
    return _Marked(
        (as_question(question), answer, f"{opening}{reference}".rstrip(". ") + "."),
        ((), said, wanted),
        [*signals(question, answer, reference, Marks([*found.candidate, *whole], ())), *more],
    )


def _readable(text: str) -> str:
    if text.isascii():
        return text.strip()
    return str(_BESIDE_HAN.sub(" ", _ROMANISED.sub(lambda match: anyascii(match[0]), text))).strip()


def _numbers(answer: str, reference: str) -> tuple[Marks, list[float]]:
    """Numbers that are close to the reference's. Also the shares of each side's numbers that have a counterpart."""
    wanted = [(word, word.key) for word in words(reference) if isinstance(word.key, float)][:_MOST_NUMBERS]
    said = [(word, word.key) for word in words(answer) if isinstance(word.key, float)] if wanted else []
    equal = {value for _, value in said} & {value for _, value in wanted}
    close: set[float] = set()
    ours, theirs, agreed = [], [], {*equal}
    for word, value in said:
        for other, target in wanted if value not in equal and value else ():
            if target and target not in equal and (mark := _relation(value, target)):
                ours.append((word.start, word.end, mark))
                theirs.append((other.start, other.end, Mark.RESEMBLED))
                (agreed if mark is Mark.ROUNDED else close).update((value, target))
                break
    shares = [
        sum(value in among for _, value in side) / max(len(side), 1)
        for among, side in ((agreed, wanted), (agreed, said), (close, wanted), (agreed | close, said[-1:]))
    ]
    return Marks(ours, theirs), shares


def _relation(value: float, target: float) -> Mark | None:
    if _is_rounding(value, target):
        return Mark.ROUNDED
    if abs(value / target - 1) <= 0.02:
        return Mark.NEAR
    if _is_rounding(-value, target):
        return Mark.OPPOSITE
    return Mark.SCALED if any(_is_rounding(value * scale, target, 0.01) for scale in _SCALES) else None


def _is_rounding(first: float, second: float, most: float = 0.05) -> bool:
    """Whether one is the other to fewer digits. Two whole numbers must be large for that."""
    if not abs(first / second - 1) <= (0.005 if first.is_integer() and second.is_integer() else most):
        return False
    if first.is_integer() and second.is_integer() and abs(second) < 10_000:
        return first == second
    pairs = ((first, second), (second, first))
    return any(math.isclose(float(f"{fine:.{n}e}"), coarse) for fine, coarse in pairs for n in range(9))


def _edits(answer: str, reference: str) -> Marks:
    """Where two short texts are much alike, the characters in which they differ, such as a sign or a bracket."""
    if max(len(answer), len(reference)) > _SHORT or fuzz.ratio(answer, reference) < _ALIKE:
        return Marks((), ())
    edits = [edit for edit in Levenshtein.opcodes(answer.lower(), reference.lower()) if edit.tag != "equal"]
    return Marks(
        [
            (edit.src_start, edit.src_end, Mark.ADDED)
            for edit in edits
            if not answer[edit.src_start : edit.src_end].isalpha()
        ],
        [(e.dest_start, e.dest_end, Mark.DROPPED) for e in edits if not reference[e.dest_start : e.dest_end].isalpha()],
    )


def _typed(tokenizer: Tokenizer, tokens: tuple[Ids, Ids], text: str, usual: Mark, marks: Marked) -> Plain:
    ids, ends = tokens
    plain = Plain.of(ids, tokenizer)
    characters = np.full(len(text) + 1, usual, dtype=np.int64)
    for start, end, mark in marks:
        characters[start:end] = mark
    # By a token's last character, since its first may be the space before a word.
    return Plain(with_types(plain.ids, characters[ends[plain.origins] - 1]), plain.origins)


def _joined(tokenizer: Tokenizer, parts: Sequence[Plain], signals: Sequence[float]) -> Input:
    asked, said, claim = (part.ids for part in parts)
    room = min(pair_room(tokenizer), _MOST_TOKENS)
    half = min(_QUESTION_TOKENS, room // 4) // 2
    # The question only says what kind of thing is wanted, which its two ends do.
    question = np.concatenate([asked[:half], asked[-half:]]) if len(asked) > 2 * half else asked
    kept_claim = claim[: max(room // 3, room - len(question) - len(said))]
    answer = shortened(said, room - len(question) - len(kept_claim))
    notes = {
        "candidate cut: its opening and its conclusion were read": len(answer) < len(said),
        "reference cut: its start was read": len(kept_claim) < len(claim),
        DEFUSED: any(part.defused for part in parts),
    }
    ids = join_marked(tokenizer, np.concatenate([question, answer]), kept_claim, (Mark.QUESTION, Mark.REFERENCE))
    return Input(ids, signals, tuple(note for note in notes if notes[note]))
