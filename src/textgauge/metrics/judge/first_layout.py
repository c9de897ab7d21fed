"""The inputs of a judge whose manifest says `"inputs": 1`. They must stay as such models learnt them."""

import numpy as np

from textgauge.metrics.judge.choices import find_choices
from textgauge.metrics.judge.marks import Mark, find_marks, signals
from textgauge.metrics.text.token_marks import Input, join_marked, marked_tokens
from textgauge.models.loading.tokenizer import Ids, Tokenizer, split_types
from textgauge.models.pair_inputs import pair_room

DEFUSED = "a text spells one of the model's markers, which was read as plain text"
CLAIM = "The answer is "
# Shares of the model's limit, and then of what is left for a long candidate.
_QUESTION, _REFERENCE = 1 / 4, 1 / 4
_OPENING, _MIDDLE = 1 / 5, 1 / 6


def lay_out_first(tokenizer: Tokenizer, question: str, candidate: str, reference: str) -> Input:
    candidate, opening = candidate.strip(), CLAIM
    if choices := find_choices(question, reference):
        question, reference, opening = choices.stem, choices.options[choices.right], f"{CLAIM}({choices.right}) "
    marks = find_marks(candidate, reference, choices)
    claimed = [(start + len(opening), end + len(opening), mark) for start, end, mark in marks.reference]
    asked = marked_tokens(tokenizer, as_question(question), Mark.QUESTION)
    said = marked_tokens(tokenizer, candidate, Mark.CANDIDATE, marks.candidate)
    claim = marked_tokens(tokenizer, f"{opening}{reference}".rstrip(". ") + ".", Mark.REFERENCE, claimed)

    room = pair_room(tokenizer)
    spare = room - len(asked.ids) - len(said.ids) - len(claim.ids)
    kept_question = asked.ids[-max(int(room * _QUESTION), len(asked.ids) + spare) :]
    kept_claim = claim.ids[: max(int(room * _REFERENCE), room - len(kept_question) - len(said.ids))]
    kept_candidate = shortened(said.ids, room - len(kept_question) - len(kept_claim))
    notes = {
        "question cut: its end was read": len(kept_question) < len(asked.ids),
        "candidate cut: its opening and its conclusion were read": len(kept_candidate) < len(said.ids),
        "reference cut: its start was read": len(kept_claim) < len(claim.ids),
        DEFUSED: asked.defused or said.defused or claim.defused,
    }
    ids = join_marked(
        tokenizer, np.concatenate([kept_question, kept_candidate]), kept_claim, (Mark.QUESTION, Mark.REFERENCE)
    )
    return Input(ids, signals(question, candidate, reference, marks), tuple(note for note in notes if notes[note]))


def as_question(text: str) -> str:
    text = text.strip()
    return f"{text}?" if text[-1:].isalnum() else text


def shortened(ids: Ids, room: int) -> Ids:
    """The opening, the last mention of the reference in what would be lost, and the conclusion."""
    if len(ids) <= room:
        return ids
    opening, middle = int(room * _OPENING), int(room * _MIDDLE)
    closing = len(ids) - (room - opening - middle)
    mentions = opening + np.flatnonzero(split_types(ids[opening : closing - middle])[1] == Mark.MENTION)
    start = max(opening, mentions[-1] - middle * 2 // 3) if len(mentions) else closing - middle
    return np.concatenate([ids[:opening], ids[start : start + middle], ids[closing:]])
