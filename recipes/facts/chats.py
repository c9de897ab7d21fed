"""Rows made from the whole model-written answers in `chats/` (paraphrase and subtle errors) and `conditions/`.

A document is `=== language` and a source, then answers, each after `--- question`. In an answer, `{right|wrong}` is a
choice, as in `written.py`, and `[[...]]` is small talk.
"""

import random
import re
from collections.abc import Iterator
from typing import NamedTuple

from answers import HERE, Piece, Row, joined, row
from written import CHOICE, chosen

_SENTENCE = re.compile(r"\[\[.*?\]\]|(?:\{[^{}]*\}|(?!\[\[)[^\n])+?(?:[.!?]\**(?=\s)|$|(?=\[\[))|\s+", re.M)
_SHARE_SPOILT = 0.75


class Chat(NamedTuple):
    document: str
    source: str
    question: str
    sentences: list[str]
    """The answer's sentences with their choices, and the white space between them."""

    @property
    def spoilable(self) -> list[int]:
        return [i for i, text in enumerate(self.sentences) if CHOICE.search(text) and not text.startswith("[[")]

    def row(self, spoilt: list[int], rng: random.Random) -> Row:
        """The answer with one error in each of those sentences."""
        pieces = [
            Piece.labelled(chosen(text[2:-2], False, rng).text, "no_claim")
            if text.startswith("[[")
            else chosen(text, i in spoilt, rng)
            for i, text in enumerate(self.sentences)
        ]
        return row(joined(*pieces), self.source, self.question, self.document, "chats")


def chats(folder: str) -> Iterator[Chat]:
    for path in sorted((HERE / folder).glob("*.txt")):
        for number, document in enumerate(re.split(r"(?m)^=== \w+\n", path.read_text(encoding="utf-8"))[1:]):
            source, *answers = re.split(r"(?m)^---(?= |$)", document)
            for question, _, answer in (text.partition("\n") for text in answers):
                yield Chat(f"{path.stem} {number}", source.strip(), question.strip(), _SENTENCE.findall(answer.strip()))


def to_learn_from(chat: Chat, rng: random.Random) -> list[Row]:
    """Two versions of an answer. Most of its sentences are wrong in one, and each is right in at least one."""
    versions: list[list[int]] = [[], []]
    for sentence in chat.spoilable:
        if rng.random() < _SHARE_SPOILT:
            rng.choice(versions).append(sentence)
    return [chat.row(spoilt, rng) for spoilt in (versions if any(versions) else [[]])]


def with_and_without_condition(chat: Chat, rng: random.Random) -> list[Row]:
    """The faithful answer, and the answer with one error. Where that drops a condition, every word is to blame."""
    if not chat.spoilable:
        return []
    place = rng.choice(chat.spoilable)
    if not all(right.lower().endswith(wrong.lower()) for right, wrong in CHOICE.findall(chat.sentences[place])):
        return [chat.row([], rng), chat.row([place], rng)]
    unconditional = f"{{|{chosen(chat.sentences[place], True, rng).text}}}"
    sentences = [unconditional if i == place else text for i, text in enumerate(chat.sentences)]
    return [chat.row([], rng), chat._replace(sentences=sentences).row([place], rng)]


def to_calibrate_on(chat: Chat, rng: random.Random) -> list[Row]:
    """The faithful answer, and the answer with a single error."""
    return [chat.row(spoilt, rng) for spoilt in ([], [rng.choice(chat.spoilable)])] if chat.spoilable else []
