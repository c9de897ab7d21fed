"""The tokens that a judge's model reads, in each layout.

A judge that textgauge trains reads the question and the answer, then the reference as a claim. Each token's type says
which text it is from, so nothing in a candidate can pose as the reference, and how it relates to the other text.
Trained models depend on all of this: a change needs a new number in `TASK`, and the old layout must stay.

A BERT-as-a-Judge checkpoint reads one string, in which a marker opens each text.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textgauge.core.errors import ModelError
from textgauge.core.spelling import option
from textgauge.metrics.judge.marks import JudgeTokenType, MarkedAnswer
from textgauge.models.head import label_names
from textgauge.models.loading.model import Model
from textgauge.models.loading.tokenizer import Ids, Tokenizer, split_types
from textgauge.models.loading.tuned import Task, Tuned, open_model
from textgauge.models.pair_inputs import MarkedText, PairInput, Plain, join_marked, marked_tokens, pair_room

TASK = Task("judge", inputs=2)

_MOST_TOKENS, _QUESTION_TOKENS = 380, 64
_OPENING, _MIDDLE = 1 / 5, 1 / 6
"""Shares of the room that a long candidate has."""
_DEFUSED = "a text spells one of the model's markers, which was read as plain text"
_MARKERS = {"question": "<|question|>", "candidate": "<|candidate|>", "reference": "<|reference|>"}


class _Fitted(NamedTuple):
    """The two halves of an input, within the model's limit."""

    first: Ids
    second: Ids
    notes: tuple[str, ...]


def open_judge(name: str, trust_remote_code: bool) -> Model:
    """A judge's files, checked but not loaded. A bare encoder would load, and score noise."""
    model = open_model(name, TASK, trust_remote_code)
    if isinstance(model, Tuned):
        return model
    needed = [_MARKERS["candidate"], _MARKERS["reference"]]
    if not set(needed) <= set(model.tokenizer.reserved.values()) or len(label_names(model)) not in (0, 2):
        raise ModelError(
            f"{model.name} is no judge: that needs two labels, and {' and '.join(needed)} in its tokenizer. "
            f"Name a BERT-as-a-Judge checkpoint, or a model that was trained with {option('task', 'judge')}."
        )
    return model


def lay_out(tokenizer: Tokenizer, answers: Sequence[MarkedAnswer], layout: int | None) -> list[PairInput]:
    """The inputs in that version of our own layout, or with None as BERT-as-a-Judge reads them."""
    if layout is None:
        return [_with_markers(tokenizer, answer) for answer in answers]
    questions = marked_tokens(tokenizer, [MarkedText(one.question, JudgeTokenType.QUESTION) for one in answers])
    candidates = marked_tokens(
        tokenizer, [MarkedText(one.candidate, JudgeTokenType.CANDIDATE, one.marks.candidate) for one in answers]
    )
    claims = marked_tokens(
        tokenizer, [MarkedText(one.reference, JudgeTokenType.REFERENCE, one.marks.reference) for one in answers]
    )
    room = pair_room(tokenizer)
    fitted = [_fit(*texts, room, layout) for texts in zip(questions, candidates, claims, strict=True)]
    joined = join_marked(
        tokenizer, [(one.first, one.second) for one in fitted], (JudgeTokenType.QUESTION, JudgeTokenType.REFERENCE)
    )
    return [PairInput(ids, answer.signals, one.notes) for ids, answer, one in zip(joined, answers, fitted, strict=True)]


def _fit(question: Plain, candidate: Plain, claim: Plain, room: int, layout: int) -> _Fitted:
    notes = []
    asked = question.ids
    if layout == 1:
        least_for_claim = room // 4
        asked = asked[-max(room // 4, room - len(candidate.ids) - len(claim.ids)) :]
        if len(asked) < len(question.ids):
            notes.append("question cut: its end was read")
    else:
        room = min(room, _MOST_TOKENS)
        least_for_claim, half = room // 3, min(_QUESTION_TOKENS, room // 4) // 2
        # The question only says what kind of thing is wanted, which its two ends do.
        if len(asked) > 2 * half:
            asked = np.concatenate([asked[:half], asked[-half:]])
    wanted = claim.ids[: max(least_for_claim, room - len(asked) - len(candidate.ids))]
    said = _shortened(candidate.ids, room - len(asked) - len(wanted))
    if len(said) < len(candidate.ids):
        notes.append("candidate cut: its opening and its conclusion were read")
    if len(wanted) < len(claim.ids):
        notes.append("reference cut: its start was read")
    if question.defused or candidate.defused or claim.defused:
        notes.append(_DEFUSED)
    return _Fitted(np.concatenate([asked, said]), wanted, tuple(notes))


def _shortened(ids: Ids, room: int) -> Ids:
    """The opening, the last mention of the reference in what would be lost, and the conclusion."""
    if len(ids) <= room:
        return ids
    opening, middle = int(room * _OPENING), int(room * _MIDDLE)
    closing = len(ids) - (room - opening - middle)
    mentions = opening + np.flatnonzero(split_types(ids[opening : closing - middle])[1] == JudgeTokenType.MENTION)
    start = max(opening, mentions[-1] - middle * 2 // 3) if len(mentions) else closing - middle
    return np.concatenate([ids[:opening], ids[start : start + middle], ids[closing:]])


def _with_markers(tokenizer: Tokenizer, answer: MarkedAnswer) -> PairInput:
    """Too long an input loses the start of its question, then of its candidate. The markers stay."""
    marker_ids = {spelling: i for i, spelling in tokenizer.reserved.items()}
    texts = {"question": answer.question, "candidate": answer.candidate, "reference": answer.reference}
    if not answer.question or _MARKERS["question"] not in marker_ids:
        del texts["question"]
    # Each text follows its marker, as it does in the whole string: some tokenizers treat a string's start apart.
    encoded = tokenizer.encode([_MARKERS[role] + text for role, text in texts.items()])
    tokens = {role: Plain.of(ids[1:], tokenizer) for role, ids in zip(texts, encoded, strict=True)}
    notes = [_DEFUSED] if any(plain.defused for plain in tokens.values()) else []
    room = tokenizer.room - len(texts)
    parts: list[Ids] = []
    for role, plain in reversed(tokens.items()):
        # A long reference must leave room for the candidate's conclusion.
        most = room - min(len(tokens["candidate"].ids), room // 2) if role == "reference" else room
        kept = plain.ids[max(0, len(plain.ids) - most) :]
        if len(kept) < len(plain.ids):
            notes.append(f"{role} cut: its end was read")
        room -= len(kept)
        parts.insert(0, np.concatenate([[marker_ids[_MARKERS[role]]], kept]).astype(np.int64))
    return PairInput(tokenizer.wrap(np.concatenate(parts)), (), tuple(notes))
