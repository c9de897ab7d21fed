"""Short answers as the SQuAD benchmark compares them."""

import re
import string

import regex

from textgauge.core.segments import UNSPACED

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]+")
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")
_UNSPACED_LETTER = regex.compile(rf"[{UNSPACED}]\p{{M}}*")


def normalise(text: str) -> str:
    """In lower case, without ASCII punctuation or English articles, and with one space between words."""
    return " ".join(_ARTICLES.sub(" ", _PUNCTUATION.sub("", text.lower())).split())


def split(text: str) -> list[str]:
    """What lies between white space. Where a script has no spaces, each letter."""
    return (text if text.isascii() else _UNSPACED_LETTER.sub(r" \g<0> ", text)).split()


def holds(text: str, part: str, words: bool) -> bool:
    """Whether `part` is in `text`, as any substring or as whole words. No text holds a blank part."""
    if not part.strip():
        return False
    return f" {' '.join(split(part))} " in f" {' '.join(split(text))} " if words else part in text


def contains(candidate: str, reference: str, words: bool = False) -> bool:
    """Whether the candidate holds the reference, once both are normalised."""
    return holds(normalise(candidate), normalise(reference), words)
