"""What a BERT-as-a-Judge checkpoint reads: one string, in which a marker opens each text."""

import numpy as np

from textgauge.core.errors import ModelError
from textgauge.metrics.judge.first_layout import DEFUSED
from textgauge.metrics.text.token_marks import Input
from textgauge.models.head import label_names
from textgauge.models.loading.model import Model
from textgauge.models.loading.tokenizer import Ids, Tokenizer
from textgauge.models.pair_inputs import Plain

_MARKERS = ("<|question|>", "<|candidate|>", "<|reference|>")


def require_judge(model: Model) -> None:
    """A bare encoder would load, and score noise."""
    if not {*_MARKERS[1:]} <= {*model.tokenizer.reserved.values()} or len(label_names(model)) not in (0, 2):
        raise ModelError(
            f"{model.name} is no judge: that needs two labels, and {_MARKERS[1]} and {_MARKERS[2]} in its tokenizer. "
            "Name a BERT-as-a-Judge checkpoint, or a folder from `textgauge train --task judge`."
        )


def lay_out_marked(tokenizer: Tokenizer, question: str, candidate: str, reference: str) -> Input:
    """Too long an input loses the start of its question, then of its candidate. The markers stay."""
    ids = {spelling: i for i, spelling in tokenizer.reserved.items()}
    fields = [(ids.get(marker), text) for marker, text in zip(_MARKERS, (question, candidate, reference), strict=True)]
    fields = fields if question and fields[0][0] is not None else fields[1:]
    # Each text follows its marker, as it does in the whole string: some tokenizers treat a string's start apart.
    encoded = tokenizer.encode([tokenizer.reserved[marker or 0] + text for marker, text in fields])
    texts = [Plain.of(one[1:], tokenizer) for one in encoded]
    notes = [DEFUSED] if any(text.defused for text in texts) else []
    room = tokenizer.room - len(fields)
    parts: list[Ids] = []
    for role, (marker, _), text in zip(("reference", "candidate", "question"), fields[::-1], texts[::-1], strict=False):
        # A long reference must leave room for the candidate's conclusion.
        most = room - min(len(texts[-2].ids), room // 2) if role == "reference" else room
        kept = text.ids[max(0, len(text.ids) - most) :]
        if len(kept) < len(text.ids):
            notes.append(f"{role} cut: its end was read")
        room -= len(kept)
        parts.insert(0, np.concatenate([[marker], kept]).astype(np.int64))
    return Input(tokenizer.wrap(np.concatenate(parts)), (), tuple(notes))
