"""Answers put together from pieces, in the styles of chat models, with a span for each labelled piece."""

import random
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent
PHRASES = tomllib.loads((HERE / "phrases.toml").read_text(encoding="utf-8"))

Row = dict[str, Any]


class Piece(NamedTuple):
    text: str
    spans: tuple[dict[str, Any], ...] = ()

    @classmethod
    def labelled(cls, text: str, label: str | None, exact: bool = True) -> "Piece":
        return cls(text, ({"start": 0, "end": len(text), "label": label, "exact": exact},))


def joined(*pieces: Piece | str) -> Piece:
    text, spans = "", []
    for piece in pieces:
        piece = Piece(piece) if isinstance(piece, str) else piece
        spans += [span | {"start": span["start"] + len(text), "end": span["end"] + len(text)} for span in piece.spans]
        text += piece.text
    return Piece(text, tuple(spans))


def small_talk(kind: str, language: str, rng: random.Random, topic: str | None = None) -> Piece:
    phrases = PHRASES[language]
    text = rng.choice(phrases[kind]).replace("TOPIC", topic or rng.choice(phrases["topics"]))
    return Piece.labelled(text, "no_claim")


def continued(start: Piece | str, sentence: Piece) -> Piece:
    common = sentence.text[1:12] == sentence.text[1:12].lower()
    return joined(start, sentence._replace(text=sentence.text[0].lower() + sentence.text[1:]) if common else sentence)


def styled(sentences: list[Piece], rng: random.Random, language: str = "en", chatty: float = 0.3) -> Piece:
    phrases = PHRASES[language]
    sentences = [continued(rng.choice(phrases["links"]), s) if rng.random() < chatty / 3 else s for s in sentences]
    if rng.random() < chatty / 8 and (refusal := small_talk("refusals", language, rng).text).endswith("."):
        # A claim is no less a claim for following an apology.
        sentences[0] = continued(refusal[:-1].split(". ")[0] + phrases["but"], sentences[0])
    if len(sentences) > 1 and rng.random() < 0.3:
        body = joined(rng.choice(phrases["lead_ins"]), *(x for s in sentences for x in ("\n- ", s)))
    else:
        body = joined(*(x for i, s in enumerate(sentences) for x in (" " if i else "", s)))
    if rng.random() < chatty:
        body = joined(small_talk("openings", language, rng), "\n\n", body)
    if rng.random() < chatty:
        body = joined(body, "\n\n", small_talk(rng.choice(["closings", "closings", "refusals"]), language, rng))
    return body


def row(answer: Piece, source: str | list[str], question: str | None, group: str, origin: str) -> Row:
    wrong = any(span["label"] not in ("no_claim", "unknown") for span in answer.spans)
    return {
        "question": question or None,
        "source": source if isinstance(source, str) else "\n\n".join(source),
        "candidate": answer.text,
        "human": int(not wrong),
        "spans": list(answer.spans),
        "group": group,
        "set": origin,
    }
